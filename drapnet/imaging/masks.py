"""A slice's outline of lungs and opacities: a square grid over its crop, kept compressed."""

import math

import cv2
import numpy as np
from imagecodecs import zstd_decode, zstd_encode
from numpy.typing import NDArray

from drapnet.imaging.crop import Crop

OUTSIDE, LUNG, OPACITY = 0, 100, 255


def pack_mask(grid: NDArray[np.uint8]) -> bytes:
    """`grid` is square, and holds OUTSIDE, LUNG and OPACITY."""
    return bytes(zstd_encode(grid.tobytes(), level=3))


def unpack_mask(packed: bytes) -> NDArray[np.uint8]:
    cells = np.frombuffer(zstd_decode(packed), np.uint8)
    return cells.reshape(math.isqrt(len(cells)), -1)


def mask_picture(packed: bytes | None, crop: Crop | None, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The mask at the slice's own (rows, columns). A slice with no lung has no mask, and is all OUTSIDE."""
    picture = np.full(shape, OUTSIDE, np.uint8)
    if packed and crop:
        grid = unpack_mask(packed)
        for value in (LUNG, OPACITY):
            smooth = cv2.resize((grid >= value) * np.uint8(255), (crop.width, crop.height))
            picture[crop.region][smooth > 127] = value
    return picture
