"""A slice's outline of lungs and opacities: a square grid over its crop, kept compressed."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from imagecodecs import zstd_decode, zstd_encode
from numpy.typing import NDArray

from drapnet.imaging.crop import Crop

OUTSIDE, LUNG, OPACITY = 0, 100, 255


def pack_mask(grid: NDArray[np.uint8]) -> bytes:
    """`grid` is square."""
    return bytes(zstd_encode(grid.tobytes(), level=3))


def unpack_mask(packed: bytes) -> NDArray[np.uint8]:
    cells = np.frombuffer(zstd_decode(packed), np.uint8)
    return cells.reshape(math.isqrt(len(cells)), -1)


def regrid(grid: NDArray[np.uint8], source: Sequence[float], target: Sequence[float]) -> NDArray[np.uint8]:
    """A square grid over one (top, left, height, width) box as a grid over another. Beyond it is 0."""
    side = len(grid)
    down, across = target[2] / source[2], target[3] / source[3]
    top, left = ((target[axis] - source[axis]) / source[axis + 2] * side for axis in (0, 1))
    matrix = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(grid, matrix, (side, side), flags=flags), np.uint8)


def mask_picture(packed: bytes | None, crop: Crop | None, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The mask at the slice's own (rows, columns). A slice with no lung has no mask, and is all OUTSIDE."""
    picture = np.full(shape, OUTSIDE, np.uint8)
    if packed and crop:
        grid = unpack_mask(packed)
        for value in (LUNG, OPACITY):
            smooth = cv2.resize((grid >= value) * np.uint8(255), (crop.width, crop.height))
            np.maximum(picture[crop.region], (smooth > 127) * np.uint8(value), out=picture[crop.region])
    return picture
