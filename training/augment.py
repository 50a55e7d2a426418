"""The 18-way augmentation: nine transforms, on an image or its mirror, a batch at a time on the device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.batches import Batch

TRANSFORMS = {
    "rotation": 0.6,
    "horizontal shear": 0.3,
    "vertical shear": 0.3,
    "scaling": 0.7,
    "translation": 0.7,
    "gamma": 0.6,
    "gaussian noise": 0.15,
    "salt and pepper": 0.02,
    "speckle": 0.02,
}
"""Each with its chance when they are combined."""

COPIES = 30
"""The papers make 30 images by each of the 18 ways. With the image and its mirror, that is 542."""
SALT_AND_PEPPER = 0.05
SPECKLE_VARIANCE = 0.05


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One number for each image of a batch, shaped to broadcast over it."""
    return torch.rand(len(like), 1, 1, 1, device=like.device) * (high - low) + low


def sometimes(like: Tensor, chance: float) -> Tensor:
    return (uniform(like, 0, 1) < chance).float()


def blurred(images: Tensor, sigma: Tensor | float) -> Tensor:
    """A Gaussian blur, whose sigma in pixels may differ from image to image."""
    positions = torch.arange(images.shape[-1], device=images.device)
    kernel = (-0.5 * ((positions[:, None] - positions) / sigma).square()).clamp(min=-30).softmax(-1)
    return kernel @ images @ kernel.mT


def choose_ways(images: Tensor, combined: bool) -> dict[str, Tensor]:
    """For each transform, 1 for the images that get it and 0 for the rest."""
    if combined:
        return {name: sometimes(images, chance) for name, chance in TRANSFORMS.items()}
    way = uniform(images, 0, len(TRANSFORMS) + 1 / COPIES).floor()
    return {name: (way == index).float() for index, name in enumerate(TRANSFORMS)}


def warp(batch: Batch, ways: dict[str, Tensor], background: float) -> Batch:
    """Mirror half of the images, and apply the geometric transforms to them and their masks."""
    images = batch.images
    mirror = 1 - 2 * sometimes(images, 0.5)
    angle = ways["rotation"] * uniform(images, -1, 1) * math.radians(15)
    across = ways["horizontal shear"] * uniform(images, -0.12, 0.12)
    down = ways["vertical shear"] * uniform(images, -0.12, 0.12)
    zoom = uniform(images, -0.12, 0.15)
    wide, tall = ((ways["scaling"] * (zoom + uniform(images, -0.05, 0.05))).exp() for _ in range(2))
    right, below = (ways["translation"] * uniform(images, -0.12, 0.12) for _ in range(2))
    cos, sin = angle.cos(), angle.sin()
    rows = [
        cos * wide * mirror,
        (across - sin) * tall,
        right,
        (down + sin) * wide * mirror,
        cos * tall,
        below,
    ]
    grid = functional.affine_grid(torch.cat(rows, 1).view(-1, 2, 3), list(images.shape), align_corners=False)
    # Bilinear sampling would blur the image, and sharpness would then differ between training and serving.
    images = functional.grid_sample(images - background, grid, "bicubic", align_corners=False) + background
    masks = functional.grid_sample(torch.cat([batch.lungs, batch.lesions], 1), grid, align_corners=False)
    return batch._replace(images=images.clamp(0, 1), lungs=masks[:, :1], lesions=masks[:, 1:])


def disturb(images: Tensor, ways: dict[str, Tensor]) -> Tensor:
    """Apply gamma and the three kinds of noise."""
    images = images ** (ways["gamma"] * uniform(images, -0.3, 0.3)).exp()
    images = images + ways["gaussian noise"] * uniform(images, 0.01, 0.06) * torch.randn_like(images)
    chance = torch.rand_like(images)
    images = images * (1 + ways["speckle"] * (chance - 0.5) * math.sqrt(12 * SPECKLE_VARIANCE))
    chance = torch.rand_like(images)
    hit = chance < ways["salt and pepper"] * SALT_AND_PEPPER
    return torch.where(hit, (chance < SALT_AND_PEPPER / 2).float(), images).clamp(0, 1)
