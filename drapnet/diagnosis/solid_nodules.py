"""Find solid nodules by their shape in three dimensions.

On one slice, a nodule near the hilum looks like a vessel, and the outliner passes it. A vessel that thick
goes on to the heart, and a nodule ends.
"""

from itertools import chain

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from drapnet.diagnosis.lung_volume import LungVolume, around_lung
from drapnet.diagnosis.outline import AERATED, LUNG, OPACITY, SOLID, SURE, Cells
from drapnet.diagnosis.voxels import Voxels
from drapnet.model.cores import on_cores

THICK_MM = 5.5
"""Tissue thinner than this is a small vessel, which may touch a nodule."""
SMALLEST_MM = 6.8
LARGEST_MM = 16.0
"""The outliner finds larger nodules itself."""
THICKEST_SLICE_MM = 6.0
"""On thicker slices a vessel breaks up into separate pieces."""


def outline_solid_nodules(volume: LungVolume, voxels: Voxels) -> None:
    """Mark them in `volume` as opacities."""
    if not volume.joined or voxels.step > THICKEST_SLICE_MM:
        return
    disc = _disc(THICK_MM, voxels)
    longest = LARGEST_MM / np.array([voxels.step, *voxels.cell])

    def thick(cells: Cells) -> NDArray[np.uint8]:
        cores = cv2.erode(((cells & (LUNG | SOLID)) != LUNG).view(np.uint8), disc)
        # A disc of an even width has no middle cell, and must grow back from the other side.
        anchor = ((disc.shape[1] - 1) // 2, (disc.shape[0] - 1) // 2)
        return np.asarray(cv2.dilate(cores, disc, anchor=anchor), np.uint8)

    def candidates(cells: Cells) -> list[tuple[int, int]]:
        if not cells.any():
            return []
        rows, columns = around_lung(cells, margin=max(disc.shape))
        _, _, stats, centres = cv2.connectedComponentsWithStats(thick(cells[rows, columns]), connectivity=4)
        centres += columns.start, rows.start
        sides = stats[:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]] * voxels.cell
        large = stats[:, cv2.CC_STAT_AREA] * voxels.cell_area >= np.pi * (SMALLEST_MM / 2) ** 2
        compact = sides.max(1) <= np.minimum(1.4 * sides.min(1), LARGEST_MM)
        return [(round(row), round(column)) for column, row in centres[large & compact]]

    reach = np.ceil(longest).astype(int)

    def nodules(index: int) -> list[tuple[Cells, NDArray[np.bool_]]]:
        """Each as a view of the volume around it, and its own cells in that."""
        found = []
        for place in candidates(volume.cells[index]):
            first = np.maximum((index, *place) - reach, 0)
            around = volume.cells[tuple(map(slice, first, (index, *place) + reach + 1))]
            pieces, _ = ndimage.label([thick(one) for one in around])
            own = (pieces == pieces[tuple((index, *place) - first)]) & (pieces > 0)
            if own.any() and _is_ball(own, voxels) and _stands_free(own, around, voxels):
                found.append((around, own))
        return found

    for around, own in chain.from_iterable(on_cores(nodules, range(len(volume.cells)))):
        around[own] |= LUNG | OPACITY | SURE | SOLID


def _is_ball(piece: NDArray[np.bool_], voxels: Voxels) -> bool:
    cells = np.argwhere(piece)
    first, last = cells.min(0), cells.max(0)
    enclosed = (first > 0).all() and (last < np.array(piece.shape) - 1).all()
    height, *across = (last - first + 1) * (voxels.step, *voxels.cell)
    return bool(enclosed and max(across) <= LARGEST_MM and height <= max(across) + 1.2 * voxels.step)


def _stands_free(piece: NDArray[np.bool_], cells: Cells, voxels: Voxels) -> bool:
    """Air surrounds a nodule, and branches surround a vessel. The larger the ball, the more may touch it."""
    distance = ndimage.distance_transform_edt(~piece, (min(voxels.step, 3), *voxels.cell))
    touching = np.mean((cells[(distance > 2) & (distance <= 5.5)] & AERATED) == 0)
    diameter = 2 * np.sqrt(piece.sum((1, 2)).max() * voxels.cell_area / np.pi)
    return bool(touching <= np.interp(diameter, (SMALLEST_MM, 11), (0.025, 0.2)))


def _disc(diameter: float, voxels: Voxels) -> NDArray[np.uint8]:
    rows, columns = (max(round(diameter / size), 1) for size in voxels.cell)
    down, across = (np.arange(count) - (count - 1) / 2 for count in (rows, columns))
    return (np.hypot(down[:, None] / rows, across / columns) <= 0.5).astype(np.uint8)
