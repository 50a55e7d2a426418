"""Teaching the opacity network from readers' outlines and from the site's healthy slices."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from drapnet.labelled.outlines import dice
from drapnet.model.heads import HEALTHY_INDEX
from drapnet.model.outliner import LUNG, OPACITY, TINY_NODULES, Outliner
from training.augment import choose_ways, warp
from training.batches import Batch, Pool
from training.opacity import drawn_lesions
from training.opacity.fit import opacity_loss
from training.samples import Samples, validation_slices

LEAST_PATIENTS = 10
"""With outlines, in the training set."""
STEPS = 200
LEARNING_RATE = 3e-4
CHECKED_SHARE = 0.25
BATCH = 8
CPU = torch.device("cpu")


@dataclass(frozen=True)
class TaughtOutliner:
    outliner: Outliner | None
    """None where it did no better than its parent."""
    dice: tuple[float, float]
    """The parent's and then its own, on outlined patients that were kept out of the fit."""


def teach_outliner(parent: Outliner, samples: Samples, tick: Callable[[], object]) -> TaughtOutliner:
    """`samples` are the outlined and the healthy slices, at the outliner's preprocessing."""
    healthy = samples.subset(samples.labels == HEALTHY_INDEX)
    outlined = samples.subset(samples.labels != HEALTHY_INDEX)
    held = validation_slices(outlined, CHECKED_SHARE)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        outliner = _fit(parent, _counting_what_was_outlined(parent, outlined.subset(~held)), healthy, tick)
    before, after = (mean_dice(network, outlined.subset(held)) for network in (parent, outliner))
    return TaughtOutliner(outliner if after > before else None, (round(before, 3), round(after, 3)))


def mean_dice(outliner: Outliner, samples: Samples) -> float:
    """Each patient counts once."""
    scores = np.array([*map(dice, _opacities(outliner, samples), samples.lesions > 127)])
    return float(np.mean([scores[samples.patients == one].mean() for one in np.unique(samples.patients)]))


@torch.no_grad()
def _opacities(outliner: Outliner, samples: Samples) -> np.ndarray:
    parts = torch.from_numpy(samples.inputs())[:, None].split(BATCH)
    return torch.cat([outliner(part)[:, OPACITY] > 0 for part in parts]).numpy()


def _counting_what_was_outlined(parent: Outliner, samples: Samples) -> Samples:
    """Put into `lungs` where the loss counts.

    A reader may outline one lesion of several. What the network finds elsewhere is then no error.
    """
    counted = []
    for found, drawn in zip(_opacities(parent, samples), samples.lesions > 127, strict=True):
        spots, _ = ndimage.label(found)
        elsewhere = (found & ~np.isin(spots, spots[drawn])).astype(np.uint8)
        counted.append((cv2.dilate(elsewhere, np.ones((5, 5))) == 0) | drawn)
    return replace(samples, lungs=np.array(counted) * np.uint8(255))


def _fit(parent: Outliner, outlined: Samples, healthy: Samples, tick: Callable[[], object]) -> Outliner:
    """It stays in eval mode, since a site's few slices would spoil the batch norms' statistics."""
    outliner = copy.deepcopy(parent).eval().requires_grad_().to(memory_format=torch.channels_last)
    ill, hosts = Pool(outlined, (1.0,) * 5, CPU), Pool(healthy, None, CPU) if len(healthy) else None
    optimiser = torch.optim.Adam(outliner.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS + 1)
    for step in range(STEPS):
        parts = [ill.draw(3), *(_healthy_and_painted(hosts, step) if hosts else [])]
        batch = Batch(*map(torch.cat, zip(*parts, strict=True)))
        batch = warp(batch, choose_ways(batch.images, combined=True), background=1.0)
        images = batch.images.contiguous(memory_format=torch.channels_last)
        with torch.no_grad():
            before = parent(images).sigmoid()
        optimiser.zero_grad()
        _loss(outliner(images), before, batch).backward()
        torch.nn.utils.clip_grad_norm_(outliner.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        tick()
    return outliner.requires_grad_(False).to(memory_format=torch.contiguous_format)


def _healthy_and_painted(hosts: Pool, step: int) -> list[Batch]:
    """Painted lesions keep the network seeing the kinds that the site's readers have not outlined."""
    paint = (drawn_lesions.with_patches, drawn_lesions.with_tiny_nodules)[step % 2]
    parts = [hosts.draw(1), drawn_lesions.with_nodules(hosts.draw(1)), paint(hosts.draw(1))]
    return [part._replace(lungs=torch.ones_like(part.lungs)) for part in parts]


def _loss(logits: Tensor, before: Tensor, batch: Batch) -> Tensor:
    """Readers outline neither the lungs nor tiny nodules, so there the parent's answers are the targets."""
    opacities = logits[:, OPACITY].masked_fill(batch.lungs[:, 0] < 0.5, -20)
    kept = [LUNG, TINY_NODULES]
    before[:, LUNG] = torch.maximum(before[:, LUNG], batch.lesions[:, 0])
    unchanged = functional.binary_cross_entropy_with_logits(logits[:, kept], before[:, kept])
    return opacity_loss(opacities, batch.lesions[:, 0], batch.marked) + 4 * unchanged
