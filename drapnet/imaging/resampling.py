"""Crop, resize and blur many pictures at once, on any device.

Along one axis, each new row is a weighted sum of a few old ones. `embedding_bag` takes such sums for a whole
batch in one call, although each picture has its own crop.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from drapnet.imaging.crop import Crop

CPU = torch.device("cpu")


class _Taps(NamedTuple):
    """(new rows, taps): the old rows that each new row is made of, and their weights."""

    sources: NDArray[np.int64]
    weights: NDArray[np.float32]

    def moved(self, start: int, stride: int = 1) -> "_Taps":
        return _Taps(start + stride * self.sources, self.weights)


class Pictures:
    """(rows, columns) pictures of any sizes, as float32 on a device."""

    def __init__(self, pictures: Sequence[NDArray[Any]], device: torch.device = CPU) -> None:
        self.shapes = [picture.shape for picture in pictures]
        self._stacks = [
            torch.from_numpy(np.stack(list(alike))).to(device).float()
            for _, alike in groupby(pictures, np.shape)
        ]

    def whole(self, index: int) -> Crop:
        return Crop(0, 0, *self.shapes[index])

    def extremes(self, index: int) -> tuple[float, float]:
        picture = [one for stack in self._stacks for one in stack][index]
        return float(picture.min()), float(picture.max())

    def cut(self, crops: Mapping[int, Crop], side: int) -> Tensor:
        """(crops, side, side), in the pictures' order. `crops` has a box for each picture that is wanted.

        An axis that shrinks is averaged, and one that grows is interpolated.
        """
        parts, first = [], 0
        for stack in self._stacks:
            taps = {
                place: (
                    _resizing(crop.height, side).moved(crop.top),
                    _resizing(crop.width, side).moved(crop.left),
                )
                for place in range(len(stack))
                if (crop := crops.get(first + place))
            }
            parts += [_filtered(stack, taps)] if taps else []
            first += len(stack)
        return torch.cat(parts).contiguous()


def resized(picture: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """One whole picture, squashed to a square."""
    pictures = Pictures([picture])
    return pictures.cut({0: pictures.whole(0)}, side)[0].numpy()


def blurred(squares: Tensor, width: int) -> Tensor:
    """The mean of the width×width box around each pixel of (N, side, side). The border is mirrored."""
    box = _box(squares.shape[-1], width)
    return _filtered(squares, dict.fromkeys(range(len(squares)), (box, box)))


def _filtered(stack: Tensor, taps: Mapping[int, tuple[_Taps, _Taps]]) -> Tensor:
    """`taps` has those down and those across, for each picture of `stack` that is wanted."""
    count, height = len(taps), stack.shape[1]
    rows = _sums(stack.flatten(0, 1), [down.moved(place * height) for place, (down, _) in taps.items()])
    side = len(rows) // count
    # torch transposes a matrix several times faster than a stack of them.
    columns = rows.T.contiguous().view(-1, side)
    columns = _sums(columns, [across.moved(place, count) for place, (_, across) in enumerate(taps.values())])
    return columns.T.contiguous().view(side, count, -1).transpose(0, 1)


def _sums(rows: Tensor, taps: Sequence[_Taps]) -> Tensor:
    sources, weights = (np.concatenate(parts, axis=None) for parts in zip(*taps, strict=True))
    sizes = np.repeat([one.sources.shape[1] for one in taps], len(taps[0].sources))
    wanted, starts, shares = (
        torch.from_numpy(part).to(rows.device) for part in (sources, sizes.cumsum() - sizes, weights)
    )
    return functional.embedding_bag(wanted, rows, starts, mode="sum", per_sample_weights=shares)


@lru_cache(maxsize=512)
def _resizing(length: int, side: int) -> _Taps:
    step = length / side
    starts = np.arange(side)[:, None] * step
    if length >= side:
        sources = starts.astype(np.int64) + np.arange(math.ceil(step) + 1)
        weights = (np.minimum(sources + 1, starts + step) - np.maximum(sources, starts)).clip(0) / step
    else:
        centres = starts + (step - 1) / 2
        sources = np.floor(centres).astype(np.int64) + np.arange(-1, 3)
        away = np.abs(sources - centres)
        # Keys' cubic kernel with a = -0.75, as in OpenCV.
        weights = np.where(away < 1, (1.25 * away - 2.25) * away**2 + 1, -0.75 * (away - 1) * (away - 2) ** 2)
    return _Taps(sources.clip(0, length - 1), weights.astype(np.float32))


@lru_cache
def _box(side: int, width: int) -> _Taps:
    mirrored = np.pad(np.arange(side), (width // 2, (width - 1) // 2), mode="reflect")
    sources = np.lib.stride_tricks.sliding_window_view(mirrored, width)
    return _Taps(sources, np.full(sources.shape, 1 / width, np.float32))
