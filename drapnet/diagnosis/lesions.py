"""Follow opacities through the lungs as lesions, and drop those that are only the lung's own edge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drapnet.diagnosis.lung_volume import LungVolume
from drapnet.diagnosis.outline import AERATED, GAS, OPACITY, SOLID, SURE, has
from drapnet.diagnosis.pieces import Opaque, opaque_pieces
from drapnet.diagnosis.section import Section
from drapnet.diagnosis.voxels import Voxels

EDGE_MM = 5.0
"""Within this of the lung's top or bottom, a slice blends the lung with the diaphragm, a rib or the aorta."""
LEAST_INNER = 0.3
"""A lesion must have this share of itself away from those edges, unless it is tall."""
TALL_MM, TALL_BEHIND_MM = 40.0, 15.0
"""The dome of the diaphragm looks like a mass, but for less than the first. It never lies at the lungs' back,
where consolidation rests on the diaphragm, so there the second is enough."""
SMALLEST_AT_AN_EDGE_ML = 12.0
SMALLEST_MM = 3.5
MOST_MEASURED = 30


@dataclass(frozen=True)
class Spot:
    """One connected opacity."""

    slice: int
    section: Section
    """Its shape on that slice, where it is widest."""
    ml: float
    height_mm: float
    """From the middle of its first slice to that of its last."""
    sure: float
    solid: float
    """The shares of it that are SURE and SOLID."""


def find_lesions(volume: LungVolume, voxels: Voxels) -> list[Spot]:
    """The largest, biggest first. What is no lesion is taken out of `volume`."""
    cells = volume.cells
    every, count = opaque_pieces(cells, volume.joined)
    if not count:
        return []
    edges = _Edges(volume, voxels)
    totals = np.zeros((6, count))
    widest, widest_at = np.zeros(count), np.zeros(count, int)
    opaque = {index: one for index, one in enumerate(every) if len(one.places)}
    for index, (inside, own) in opaque.items():
        bits = cells[index].take(inside)
        parts = ..., has(bits, SURE), has(bits, SOLID), edges.inner(index, inside), edges.behind.take(inside)
        counts = [np.bincount(own[part], minlength=count) for part in parts]
        totals += np.array([*counts, counts[0] > 0]) * voxels.widths[index]
        widest_at[counts[0] > widest] = index
        widest = np.maximum(widest, counts[0])
    whole, sure, solid, inner, behind, height = totals
    at_the_back = (behind >= whole / 2) & (sure >= whole / 3)
    tall = height >= np.where(at_the_back, TALL_BEHIND_MM, TALL_MM)
    tall &= whole * voxels.cell_area >= SMALLEST_AT_AN_EDGE_ML * 1000
    large = widest * voxels.cell_area >= np.pi * (SMALLEST_MM / 2) ** 2
    kept = large & ((inner >= LEAST_INNER * whole) | tall)
    for index, (inside, own) in opaque.items():
        dropped = inside[~kept.take(own)]
        bits = cells[index].take(dropped) & ~(OPACITY | SURE)
        bits[has(bits, SOLID) & (index > edges.floor.take(dropped))] = 0
        cells[index].put(dropped, bits)
    largest = [label for label in np.argsort(-whole * kept, kind="stable")[:MOST_MEASURED] if kept[label]]
    return [
        Spot(
            int(widest_at[label]),
            Section(_shape(every[widest_at[label]], label, cells.shape[1:]), voxels.cell),
            whole[label] * voxels.cell_area / 1000,
            max(height[label] - voxels.step, 0),
            sure[label] / whole[label],
            solid[label] / whole[label],
        )
        for label in largest
    ]


def _shape(opaque: Opaque, piece: int, sides: tuple[int, ...]) -> NDArray[np.bool_]:
    shape = np.zeros(sides, bool)
    shape.put(opaque.places[opaque.pieces == piece], True)
    return shape


class _Edges:
    """The lungs' top and bottom. Beyond the scan's ends, and between chosen slices, nothing is known."""

    def __init__(self, volume: LungVolume, voxels: Voxels) -> None:
        self._cells, count = volume.cells, len(volume.cells)
        self._reach = max(round(EDGE_MM / voxels.step), 1) if volume.joined else 0
        self.floor = np.full(volume.cells.shape[1:], -1 if volume.joined else count)
        """The last slice in which each place holds air. Under it lies the diaphragm."""
        seen = volume.cells.max(0) > 0
        rows = np.flatnonzero(seen.any(1))
        self.behind = seen & (np.arange(len(seen))[:, None] > 0.25 * rows[0] + 0.75 * rows[-1])
        if volume.joined:
            for index, one in enumerate(volume.cells):
                self.floor[(one & (AERATED | GAS)) == AERATED] = index
            self.floor[volume.cells[-1] > 0] = count + self._reach

    def inner(self, index: int, places: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Which of this slice's cells, counted row by row, have lung both above and below them."""
        inner = self.floor.take(places) >= index + self._reach
        for other in (index - self._reach, index + self._reach):
            if 0 <= other < len(self._cells):
                inner &= self._cells[other].take(places) > 0
        return inner
