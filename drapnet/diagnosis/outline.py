"""What the outliner and the grey values say of one slice, before its neighbours are known."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.imaging.crop import Crop
from drapnet.imaging.masks import pack_mask, unpack_mask

Cells = NDArray[np.uint8]

LUNG, OPACITY, SURE, SOLID, AERATED, GAS, TINY_NODULES = (np.uint8(1 << bit) for bit in range(7))
"""The bits of a cell. A cell outside the lungs is 0. SURE is an opacity that the outliner is sure of."""

SURE_LOGIT = 2.2
"""A probability of 0.9."""
SOLID_HU, AERATED_HU, GAS_HU = -300, -500, -960
"""Consolidation lies above the first, and ground glass below it. Only pure gas lies below the last."""


@dataclass(frozen=True, slots=True)
class Outline:
    packed: bytes
    crop: Crop
    shape: tuple[int, int]
    """(rows, columns) of the upright slice."""
    spacing: tuple[float, float] | None = None
    """Millimetres between its rows, and between its columns."""
    middle: float = 0.5
    """Where the body's middle lies, as a share of the slice's width."""
    hounsfield: bool = True
    """Without Hounsfield units, densities are relative to the slice's own air and soft tissue."""

    @property
    def cells(self) -> Cells:
        """A square grid over `crop`."""
        return unpack_mask(self.packed)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The crop as shares of the slice, which pictures of different sizes have in common."""
        (top, left, height, width), (rows, columns) = self.crop, self.shape
        return top / rows, left / columns, height / rows, width / columns


def packed_cells(logits: NDArray[np.float32], density: NDArray[np.float32]) -> bytes:
    """From the outliner's (3, side, side) logits, and the Hounsfield units under them."""
    lung, opacity, tiny_nodules = logits
    # The outliner works at half size. Near its outline, what is denser than the lung around it is opacity.
    around = cv2.blur(np.minimum(density, -620), (len(density) // 7,) * 2)
    opaque = opacity + ((density - around) / 100).clip(-1, 1) > 0
    cells = LUNG + opaque * OPACITY + (opacity > SURE_LOGIT) * SURE + (tiny_nodules > 0) * TINY_NODULES
    cells += (density >= SOLID_HU) * SOLID + (density < AERATED_HU) * AERATED + (density < GAS_HU) * GAS
    return pack_mask(cells * ((lung > 0) | opaque))


def has(cells: Cells, bits: np.uint8) -> NDArray[np.bool_]:
    return (cells & bits) == bits
