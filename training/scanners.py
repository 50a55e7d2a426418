"""Making a slice look like another scanner's, so that sharpness and window can't tell the class."""

import torch
from torch import Tensor
from torch.nn import functional

from training.augment import blurred, sometimes, uniform
from training.batches import Batch


class Scanners:
    def __init__(self, size: int, device: torch.device) -> None:
        sides = torch.linspace(0.33 * size, 0.9 * size, 24).long().tolist()
        self._shrinking = torch.stack([_shrink_and_enlarge(size, side) for side in sides]).to(device)

    def __call__(self, batch: Batch) -> Tensor:
        images = batch.images
        size = images.shape[-1]
        # Breath and gravity change how dense a healthy lung is, most of all at the back.
        depth = torch.linspace(0, 1, size, device=images.device)[:, None] ** 3
        haze = sometimes(images, 0.4) * (uniform(images, -0.04, 0.05) + depth * uniform(images, 0, 0.07))
        images = images + haze * blurred(batch.lungs, 2.0) * (1 - images)

        grain = blurred(torch.randn_like(images), uniform(images, 0.3, 1.0))
        images = images + sometimes(images, 0.4) * uniform(images, 0, 0.05) * grain / grain.std(
            (2, 3), keepdim=True
        )

        level = torch.randint(2, len(self._shrinking) - 2, (len(images),), device=images.device)
        down, across = (self._shrinking[level + torch.randint_like(level, -2, 3)][:, None] for _ in range(2))
        images = images.lerp(down @ images @ across.mT, sometimes(images, 0.45))

        detail = images - blurred(images, uniform(images, 0.7, 1.6))
        images = images + sometimes(images, 0.35) * uniform(images, 0.2, 1.6) * detail

        window = images * uniform(images, 0.92, 1.3) + uniform(images, -0.06, 0.03)
        return images.lerp(window, sometimes(images, 0.6)).clamp(0, 1)


def _shrink_and_enlarge(size: int, side: int) -> Tensor:
    """The (size, size) matrix that takes one axis down to `side` pixels and back."""
    shrunk = functional.interpolate(
        torch.eye(size)[None, None], (side, size), mode="bilinear", antialias=True
    )
    return functional.interpolate(shrunk, (size, size), mode="bicubic")[0, 0]
