"""What the outliner and the grey values say of one slice, before its neighbours are known."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drapnet.imaging.crop import Crop
from drapnet.imaging.masks import unpack_mask
from drapnet.imaging.resampling import blurred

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


def cells_of(logits: Tensor, density: Tensor) -> Tensor:
    """(N, side, side) cells, from the outliner's (N, 3, side, side) logits and the Hounsfield units."""
    lung, opacity, tiny_nodules = logits.unbind(1)
    # The outliner works at half size. Near its outline, what is denser than the lung around it is opacity.
    around = blurred(density.clamp(max=-620), density.shape[-1] // 7)
    opaque = (density - around).div_(100).clamp_(-1, 1).add_(opacity) > 0
    cells = torch.full_like(opaque, int(LUNG), dtype=torch.uint8)
    for bit, holds in (
        (OPACITY, opaque),
        (SURE, opacity > SURE_LOGIT),
        (TINY_NODULES, tiny_nodules > 0),
        (SOLID, density >= SOLID_HU),
        (AERATED, density < AERATED_HU),
        (GAS, density < GAS_HU),
    ):
        cells.add_(holds.view(torch.uint8), alpha=int(bit))
    return cells.mul_(((lung > 0) | opaque).view(torch.uint8))


def has(cells: Cells, bits: np.uint8) -> NDArray[np.bool_]:
    return (cells & bits) == bits
