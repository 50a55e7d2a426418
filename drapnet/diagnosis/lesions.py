"""Follow opacities through the lungs as lesions, and drop those that are only the lung's own edge."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import pdist

from drapnet.diagnosis.lung_volume import LungVolume
from drapnet.diagnosis.outline import AERATED, GAS, OPACITY, SOLID, SURE, Cells, has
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
    """One connected opacity. Its place and diameters are on the slice where it is widest."""

    slice: int
    row: int
    column: int
    """A cell well inside it."""
    ml: float
    diameter_mm: float
    core_mm: float
    """The diameter of the widest circle inside it. A vessel or a band is long, but has no core."""
    height_mm: float
    """From the middle of its first slice to that of its last."""
    sure: float
    solid: float
    """The shares of it that are SURE and SOLID."""


def find_lesions(volume: LungVolume, voxels: Voxels) -> list[Spot]:
    """The largest, biggest first. What is no lesion is taken out of `volume`."""
    cells = volume.cells
    labels, count = _connected(cells & OPACITY, volume.joined)
    if not count:
        return []
    opaque = [index for index, one in enumerate(labels) if one.any()]
    edges = _Edges(volume, voxels)
    totals = np.zeros((6, count + 1))
    widest, widest_at = np.zeros(count + 1), np.zeros(count + 1, int)
    for index in opaque:
        inside = labels[index] > 0
        own, bits = labels[index][inside], cells[index][inside]
        inner = edges.inner(index)[inside]
        counts = [
            np.bincount(own[part], minlength=count + 1)
            for part in (..., has(bits, SURE), has(bits, SOLID), inner, edges.behind[inside])
        ]
        totals += np.array([*counts, counts[0] > 0]) * voxels.widths[index]
        widest_at[counts[0] > widest] = index
        widest = np.maximum(widest, counts[0])
    whole, sure, solid, inner, behind, height = totals
    at_the_back = (behind >= whole / 2) & (sure >= whole / 3)
    tall = height >= np.where(at_the_back, TALL_BEHIND_MM, TALL_MM)
    tall &= whole * voxels.cell_area >= SMALLEST_AT_AN_EDGE_ML * 1000
    large = widest * voxels.cell_area >= np.pi * (SMALLEST_MM / 2) ** 2
    kept = large & ((inner >= LEAST_INNER * whole) | tall)
    for index in opaque:
        dropped = (labels[index] > 0) & ~kept[labels[index]]
        cells[index][dropped] &= ~(OPACITY | SURE)
        cells[index][dropped & has(cells[index], SOLID) & (index > edges.floor)] = 0
    largest = [label for label in np.argsort(-whole * kept, kind="stable")[:MOST_MEASURED] if kept[label]]
    return [
        Spot(
            int(widest_at[label]),
            *_middle(shape := labels[widest_at[label]] == label),
            whole[label] * voxels.cell_area / 1000,
            *_diameters(shape, voxels),
            max(height[label] - voxels.step, 0),
            sure[label] / whole[label],
            solid[label] / whole[label],
        )
        for label in largest
    ]


def _connected(opaque: Cells, across_slices: bool) -> tuple[NDArray[np.integer], int]:
    structure = ndimage.generate_binary_structure(3, 1)
    structure[1] = True
    structure[[0, 2]] &= across_slices
    labels = np.empty(opaque.shape, np.uint16)
    try:
        return labels, ndimage.label(opaque, structure, labels)
    except RuntimeError:  # Sixteen bits halve the memory of a long scan, but can't count miliary nodules.
        return ndimage.label(opaque, structure)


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

    def inner(self, index: int) -> NDArray[np.bool_]:
        """Where this slice has lung both above and below it."""
        inner = self.floor >= index + self._reach
        for other in (index - self._reach, index + self._reach):
            if 0 <= other < len(self._cells):
                inner &= self._cells[other] > 0
        return inner


def _middle(shape: NDArray[np.bool_]) -> tuple[int, int]:
    depth = cv2.distanceTransform(np.pad(shape, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), shape.shape[1])
    return row, column


def _diameters(shape: NDArray[np.bool_], voxels: Voxels) -> tuple[float, float]:
    """The longest, and the core's. A lesion can meet one slice in several parts: the largest is measured."""
    outlines, _ = cv2.findContours(shape.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(outlines, key=cv2.contourArea)
    corners = cv2.convexHull(outline)[:, 0, ::-1] * voxels.cell
    left, top, width, height = cv2.boundingRect(outline)
    # At twice the resolution, the widest circle's centre can lie between cells.
    fine = np.pad(shape[top : top + height, left : left + width], 1).repeat(2, 0).repeat(2, 1)
    depth = ndimage.distance_transform_edt(fine, np.divide(voxels.cell, 2))
    half_cell = voxels.cell_area**0.5 / 2
    return float(pdist(corners).max(initial=0)) + half_cell, float(2 * depth.max())
