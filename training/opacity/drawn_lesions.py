"""Lesions drawn into real lungs. Public masks hold little but COVID-19, and these stand in for the rest."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.augment import blurred, sometimes, uniform
from training.batches import Batch

SMALLEST_RADIUS = 1.5
"""In pixels of the prepared slice, which are about 1.6 mm."""


def with_nodules(batch: Batch) -> Batch:
    """One to three nodules or masses in each slice. Some are part solid, and some have a cavity."""
    for chance, largest in ((1.0, 24.0), (0.5, 8.0), (0.3, 5.0)):
        images = batch.images
        radius = _log_uniform(images, SMALLEST_RADIUS, largest)
        depth = _depth(batch.lungs, radius, ragged=sometimes(images, 0.7) * uniform(images, 0, 0.25))
        shape = (depth / uniform(images, 0.5, 1.6) + 0.5).clamp(0, 1) * sometimes(images, chance)
        hazy = sometimes(images, 0.25) * (radius > 2.5)
        density = uniform(images, 0.88, 1.05) - hazy * (uniform(images, 0.1, 0.6) + 0.06 * _noise(images, 48))
        wall = (radius * uniform(images, 0.15, 0.6)).clamp(min=1.3)
        cavity = (depth - wall + 0.5).clamp(0, 1) * sometimes(images, 0.35) * (radius > 5)
        batch = _painted(batch, shape, density)
        batch = batch._replace(images=batch.images.lerp(images * 0.3, cavity * shape * batch.lungs))
    return batch


def with_patches(batch: Batch) -> Batch:
    """Ragged patches, from ground glass to the consolidation of a lobe."""
    for chance in (1.0, 0.5):
        batch = _with_patch(batch, chance, radii=(7, 60), strengths=(0.15, 1.6))
    return batch


def with_faint_spots(batch: Batch) -> Batch:
    """The small spots of ground glass of a mild pneumonia, of which public masks hold few."""
    for chance in (1.0, 0.7, 0.5):
        batch = _with_patch(batch, chance, radii=(2.5, 10), strengths=(0.09, 0.4))
    return batch


def _with_patch(
    batch: Batch, chance: float, radii: tuple[float, float], strengths: tuple[float, float]
) -> Batch:
    images = batch.images
    radius = _log_uniform(images, *radii)
    depth = _depth(batch.lungs, radius, ragged=uniform(images, 0.15, 0.4)) + 0.8 * _noise(images, 56)
    shape = (depth / (uniform(images, 1.5, 3.5) + radius / 12) + 0.5).clamp(0, 1) * sometimes(images, chance)
    texture = 1 + 0.16 * _noise(images, 20) + uniform(images, 0.05, 0.25) * _noise(images, 96)
    strength = (_log_uniform(images, *strengths) * texture).clamp(0, 1)
    return _painted(batch, shape, images + strength * (1 - images))


def with_tiny_nodules(batch: Batch) -> Batch:
    """Nodules of 1 to 4 mm all through the lungs, as in miliary tuberculosis."""
    images = batch.images
    sigma = uniform(images, 0.35, 1.0)
    spread = _log_uniform(images, 0.005, 0.05) / (2 * sigma).clamp(min=1)
    seeds = (torch.rand_like(images) < spread) * (0.55 + 0.6 * torch.rand_like(images))
    dots = blurred(seeds, sigma) * (2 * math.pi * sigma**2).clamp(min=1) * uniform(images, 0.25, 1.1)
    dots = dots.clamp(max=1) * batch.lungs
    outlined = (blurred(dots, 0.7) > 0.16) * batch.lungs
    return batch._replace(images=images + dots * (1 - images), lesions=outlined)


def _painted(batch: Batch, shape: Tensor, density: Tensor) -> Batch:
    # The lung's edge is already grey. Painting stops beyond it, or a dark rim would give the lesion away.
    reach = (2.5 * blurred(batch.lungs, 1.2)).clamp(max=1)
    images = batch.images + shape * reach * (density.clamp(max=1) - batch.images).clamp(min=0)
    return batch._replace(images=images, lesions=torch.maximum(batch.lesions, (shape > 0.4) * batch.lungs))


def _depth(lungs: Tensor, radius: Tensor, ragged: Tensor) -> Tensor:
    """How many pixels each point lies inside a lump that is centred somewhere in the lungs."""
    size, step = lungs.shape[-1], 3
    places = lungs[..., ::step, ::step]
    centre = (torch.rand_like(places) * (places > 0.5)).flatten(1).argmax(1).view(-1, 1, 1, 1)
    positions = torch.arange(size, device=lungs.device)
    down = positions[:, None] - (centre // places.shape[-1] * step + uniform(lungs, -1, 1))
    across = positions - (centre % places.shape[-1] * step + uniform(lungs, -1, 1))
    stretch = uniform(lungs, 0.72, 1.15)
    distance = torch.hypot(down * stretch, across / stretch + down * uniform(lungs, -0.25, 0.25))
    outline = _noise(lungs, 28).lerp(_noise(lungs, 9), (radius / 25).clamp(max=0.8))
    return radius * (1 + ragged * outline) - distance


def _log_uniform(like: Tensor, low: float, high: float) -> Tensor:
    return uniform(like, math.log(low), math.log(high)).exp()


def _noise(like: Tensor, cells: int) -> Tensor:
    coarse = torch.randn(len(like), 1, cells, cells, device=like.device)
    return 1.4 * functional.interpolate(coarse, like.shape[-2:], mode="bilinear")
