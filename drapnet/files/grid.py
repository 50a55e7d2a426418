"""What the header of a volume says, whichever format it is in."""

import math
from typing import Literal, NamedTuple

import numpy as np

from drapnet.files.scan import Unreadable

Compression = Literal["gzip", "zlib", "bzip2"]


class Grid(NamedTuple):
    shape: tuple[int, int, int]
    """The first axis varies fastest in the file."""
    dtype: str
    affine: list[list[float]] | None
    """Three rows of four, from indices to millimetres left, back and headwards. None if it gives none."""
    start: int
    """Where the voxels begin, or -1 if they end with the file."""
    slope: float = 1
    intercept: float = 0
    compression: Compression | None = None
    data_file: str | None = None
    """The file that holds the voxels, if the header's own does not."""

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def three_axes(sizes: list[int]) -> tuple[int, int, int]:
    first, second, third, *more = (*sizes, 1, 1)
    if math.prod(more) != 1:
        raise several_volumes()
    return first, second, third


def several_volumes() -> Unreadable:
    return Unreadable("unsupported", "The file holds several volumes. Save the chest CT alone, in 3D.")


def unusual_storage() -> Unreadable:
    reason = "The voxels are stored as text or over several files. Save the volume as one binary file."
    return Unreadable("unsupported", reason)
