"""Fitting the outliner. It also learns from its own masks on ill slices that nobody outlined."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from drapnet.model.heads import HEALTHY_INDEX
from drapnet.model.outliner import LUNG, OPACITY, TINY_NODULES, Outliner
from training.augment import choose_ways, disturb, warp
from training.batches import Batch, Pool
from training.opacity import drawn_lesions, labels
from training.paste import pasted
from training.samples import Samples
from training.scanners import Scanners

STEPS = 14_000
RELABEL_AT = (0.2, 0.55)
"""The shares of the steps at which the model-made masks are renewed."""
WINDOW = 128
WHOLE_FROM = 0.85
"""Until this share of the steps the network sees a window of each slice, which is twice as quick."""
CLASS_SHARES = (0.6, 0.1, 0.12, 0.3, 0.1)
CPU = torch.device("cpu")


class Batches:
    """Each batch mixes outlined, healthy, pasted and drawn slices. Its last slice has tiny nodules."""

    def __init__(self, known: Samples, model_made: Samples | None = None) -> None:
        self._outlined = Pool(known.subset(known.labels != HEALTHY_INDEX), CLASS_SHARES, CPU)
        self._model_made = Pool(model_made, CLASS_SHARES, CPU) if model_made else self._outlined
        self._all = Pool(_joined(known, model_made) if model_made else known, CLASS_SHARES, CPU)
        self._scanners = {side: Scanners(side, CPU) for side in (WINDOW, known.images.shape[-1])}

    def draw(self, whole: bool) -> Batch:
        parts = [
            self._outlined.draw(4),
            self._model_made.draw(2),
            self._all.draw(2, "healthy"),
            pasted(self._all, 2),
            drawn_lesions.with_nodules(self._all.draw(2, "healthy")),
            drawn_lesions.with_faint_spots(self._all.draw(1, "healthy")),
            drawn_lesions.with_patches(self._all.draw(1, "healthy")),
            drawn_lesions.with_tiny_nodules(self._all.draw(1, "healthy")),
        ]
        batch = Batch(*map(torch.cat, zip(*parts, strict=True)))
        ways = choose_ways(batch.images, combined=True)
        ways["salt and pepper"] *= 0  # It looks like tiny nodules.
        batch = warp(batch, ways, background=1.0)
        batch = batch if whole else _windows(batch)
        return batch._replace(images=disturb(self._scanners[batch.images.shape[-1]](batch), ways))


def _windows(batch: Batch) -> Batch:
    """A square of each slice, near a lesion if it has one."""
    size, step = batch.images.shape[-1], 3
    wanted = (batch.lungs + 3 * (batch.lesions > 0.5))[..., ::step, ::step]
    centres = (wanted * torch.rand_like(wanted)).flatten(1).argmax(1)
    corners = torch.stack([centres // wanted.shape[-1], centres % wanted.shape[-1]], 1) * step - WINDOW // 2
    corners = (corners + torch.randint_like(corners, -WINDOW // 3, WINDOW // 3)).clamp(0, size - WINDOW)
    pictures = torch.cat([batch.images, batch.lungs, batch.lesions], 1)
    cut = torch.stack(
        [
            one[:, y : y + WINDOW, x : x + WINDOW]
            for one, (y, x) in zip(pictures, corners.tolist(), strict=True)
        ]
    )
    return batch._replace(images=cut[:, :1], lungs=cut[:, 1:2], lesions=cut[:, 2:])


def opacity_loss(logits: Tensor, lesions: Tensor, trust: Tensor) -> Tensor:
    """For (batch, rows, columns) logits and masks, and (batch,) trust.

    Dice is taken for each slice, so that a small lesion counts as much as a large one.
    """
    pixels = functional.binary_cross_entropy_with_logits(logits, lesions, reduction="none").mean((1, 2))
    found = logits.sigmoid()
    dice = (2 * (found * lesions).sum((1, 2)) + 20) / ((found + lesions).sum((1, 2)) + 20)
    ill = lesions.amax((1, 2)) > 0.5
    return (trust * (6 * pixels + (1 - dice) * (0.25 + 0.75 * ill))).mean()


def _loss(logits: Tensor, batch: Batch) -> Tensor:
    lesions, lungs = batch.lesions[:, 0], torch.maximum(batch.lungs, batch.lesions)[:, 0]
    full_of_nodules = torch.zeros_like(lungs)
    full_of_nodules[-1] = lungs[-1]
    return (
        opacity_loss(logits[:, OPACITY], lesions, batch.marked)
        + 2 * functional.binary_cross_entropy_with_logits(logits[:, LUNG], lungs)
        + 2 * functional.binary_cross_entropy_with_logits(logits[:, TINY_NODULES], full_of_nodules)
    )


def fit_outliner(
    samples: Samples, steps: int = STEPS, progress: Callable[[range], Iterable[int]] = iter
) -> Outliner:
    """`samples` must hold healthy slices and outlined ones, at the outliner's preprocessing."""
    torch.manual_seed(0)
    known, unmarked = (
        labels.with_exact_lungs(samples.subset(samples.marked > 0)),
        samples.subset(samples.marked == 0),
    )
    evidence = labels.ensemble_evidence(unmarked) if len(unmarked) else None
    batches = Batches(known)
    outliner = Outliner().to(memory_format=torch.channels_last)
    torch.nn.init.constant_(outliner.out.bias.data[4 * OPACITY :], -4)  # type: ignore[union-attr]
    optimiser = torch.optim.AdamW(outliner.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, total_steps=steps, pct_start=0.06)
    for step in progress(range(steps)):
        if evidence is not None and step in [int(share * steps) for share in RELABEL_AT]:
            batches = Batches(known, labels.with_model_made_lesions(unmarked, evidence, outliner))
        batch = batches.draw(whole=step >= WHOLE_FROM * steps)
        loss = _loss(outliner.train()(batch.images.contiguous(memory_format=torch.channels_last)), batch)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(outliner.parameters(), 2.0)
        optimiser.step()
        schedule.step()
    return outliner.eval()


def _joined(first: Samples, second: Samples) -> Samples:
    more = second.arrays()
    return Samples(**{name: np.concatenate([array, more[name]]) for name, array in first.arrays().items()})
