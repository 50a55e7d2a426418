"""Finding the lungs. A small U-Net does it, because a threshold loses consolidated lung."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

from drapnet.imaging.convolutions import as_batch, fold_batch_norms
from drapnet.imaging.fused import fuse_for_cpu
from drapnet.imaging.resampling import Pictures
from drapnet.imaging.unet import UNet

WEIGHTS = Path(__file__).parent / "lungs-1.safetensors"
"""Bundles name their lung finder, so new weights need a new name and these must stay."""

SIDE = 96


class LungFinder(UNet):
    """Maps (batch, 1, SIDE, SIDE) thumbnails to logits of lung, of the same shape."""

    def __init__(self) -> None:
        super().__init__(widths=(8, 16, 32, 64), counts=(1, 2, 2, 3), outputs=1)

    @classmethod
    def load(cls) -> "LungFinder":
        finder = cls()
        finder.load_state_dict(load_file(WEIGHTS))
        return finder.eval()


def thumbnails(pictures: Pictures, wanted: Iterable[int]) -> Tensor:
    """Whole pictures at SIDE×SIDE, each with its 2nd and 98th percentiles at 0 and 1."""
    small = pictures.cut({index: pictures.whole(index) for index in wanted}, SIDE)
    rank = SIDE**2 // 50
    low, high = (small.flatten(1).kthvalue(k).values[:, None, None] for k in (rank + 1, SIDE**2 - rank))
    return ((small - low) / (high - low).clamp(min=1e-6)).clamp(0, 1)


def thumbnail(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return thumbnails(Pictures([picture]), [0])[0].numpy()


@cache
def _finder() -> LungFinder:
    finder = fold_batch_norms(LungFinder.load())
    fuse_for_cpu(finder)
    return finder


@torch.inference_mode()
def find_lungs(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    """(SIDE, SIDE) logits of lung across an upright slice of any size and grey scale."""
    return _finder()(as_batch(torch.from_numpy(thumbnail(picture))[None]))[0, 0].numpy()
