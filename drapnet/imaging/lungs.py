"""Finding the lungs. A small U-Net does it, because a threshold loses consolidated lung."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from drapnet.imaging.convolutions import as_batch, fold_batch_norms
from drapnet.imaging.fused import fuse_for_cpu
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


def resized(picture: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """Squash to a square, averaging along an axis that shrinks and interpolating along one that grows."""
    rows, columns = picture.shape
    shrunk = cv2.resize(picture, (min(columns, side), min(rows, side)), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(shrunk, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def thumbnail(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    """The whole picture at SIDE×SIDE, with its 2nd and 98th percentiles at 0 and 1."""
    small = resized(picture, SIDE)
    ordered = np.sort(small, axis=None)
    low, high = ordered[small.size // 50], ordered[-small.size // 50]
    return ((small - low) / max(high - low, 1e-6)).clip(0, 1)


@cache
def _finder() -> LungFinder:
    finder = fold_batch_norms(LungFinder.load())
    fuse_for_cpu(finder)
    return finder


@torch.inference_mode()
def find_lungs(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    """(SIDE, SIDE) logits of lung across an upright slice of any size and grey scale."""
    return _finder()(as_batch(torch.from_numpy(thumbnail(picture))[None]))[0, 0].numpy()
