"""The gate's small network, and the thumbnail that it looks at."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

KINDS = ("chest", "no_lung", "soft_tissue_window", "not_axial", "not_ct")
SIZE = 96
WINDOW = (-1000.0, 400.0)
"""Hounsfield units are seen through this window, which also hides the padding around the field of view."""

LAYERS = ((16, 2), (24, 2), (32, 1), (48, 2), (48, 1), (80, 2), (80, 1), (128, 2))
"""The channels and the stride of each convolution."""


def thumbnail(pixels: NDArray, hounsfield: bool) -> NDArray[np.float32]:
    """(SIZE, SIZE) in 0..1, with the empty margins cut off. All zeros for a blank picture."""
    sample = _resized(pixels, 64, hounsfield)
    ranked = np.sort(sample, axis=None)
    low, high = ranked[20], ranked[-21]
    if high - low < 1:
        return np.zeros((SIZE, SIZE), np.float32)
    rows = _busy(np.ptp(sample, axis=1) > (high - low) / 4, pixels.shape[0])
    columns = _busy(np.ptp(sample, axis=0) > (high - low) / 4, pixels.shape[1])
    fine = _resized(pixels[rows, columns], 2 * SIZE, hounsfield)
    small = cv2.resize(fine, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    return np.clip((small - low) / (high - low), 0, 1, dtype=np.float32)


def _resized(pixels: NDArray, size: int, hounsfield: bool) -> NDArray[np.float32]:
    resized = cv2.resize(pixels, (size, size)).astype(np.float32)
    return resized.clip(*WINDOW) if hounsfield else resized


def _busy(lines: NDArray[np.bool_], length: int) -> slice:
    """The span of a picture's rows or columns that shows anything, with one sampled line to spare."""
    found = np.flatnonzero(lines)
    if not len(found):
        return slice(None)
    scale = length / len(lines)
    return slice(max(0, int((found[0] - 1) * scale)), int(np.ceil((found[-1] + 2) * scale)))


class GateNetwork(nn.Module):
    """Thumbnails (N, SIZE, SIZE) -> logits of KINDS, and of the quarter turns made from upright.

    Turns are anticlockwise, as `numpy.rot90` counts them. Batch norm is for training only: the shipped
    weights have it folded into the convolutions.
    """

    def __init__(self, batch_norm: bool = False) -> None:
        super().__init__()
        blocks, before = [], 2
        for channels, stride in LAYERS:
            convolution = nn.Conv2d(before, channels, 3, stride, 1)
            norm = [nn.BatchNorm2d(channels)] if batch_norm else []
            blocks.append(nn.Sequential(convolution, *norm, nn.ReLU(inplace=True)))
            before = channels
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Linear(before, len(KINDS) + 4)

    def forward(self, thumbnails: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        # The square root spreads out the darkest greys, where lung differs from clipped black.
        both = torch.stack([thumbnails, thumbnails.sqrt()], dim=-1).permute(0, 3, 1, 2) - 0.5
        logits = self.head(self.blocks(both).mean((2, 3)))
        return logits[:, : len(KINDS)], logits[:, len(KINDS) :]
