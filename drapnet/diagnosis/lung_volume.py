"""Join the slices' outlines into a pair of lungs, and leave out what only looks like lung on one slice."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from drapnet.diagnosis.outline import AERATED, GAS, LUNG, OPACITY, Cells, Outline, has
from drapnet.imaging import masks
from drapnet.imaging.crop import Crop
from drapnet.model.cores import on_cores

Box = tuple[float, float, float, float]

LEAST_AERATED = 0.001
"""With Hounsfield units, a slice holds lung only if this share of it is aerated lung: about 1 cm²."""
GAS_POCKET = 0.2
"""A pocket of pure gas is the trachea or the bowel, if it is under this share of the widest slice of lung."""
AIRWAY_OFFSET, AIRWAY_LENGTH = 0.06, 0.12
"""A separate part this near the middle and this short, as shares of the lungs' width, is an airway."""
SMALLEST_LUNG = 0.08
"""A separate piece is lung if it holds this share of the largest piece's air. One lung may have collapsed."""
NEIGHBOURS_OVERLAP = 0.75
"""Slices form a volume when neighbours' lungs usually overlap this much. Chosen pictures don't."""


@dataclass(frozen=True)
class LungVolume:
    cells: Cells
    """(slices, side, side), from head to feet. A slice with no lung is all 0."""
    box: Box
    """What each grid covers, as (top, left, height, width) shares of a slice."""
    outlines: Sequence[Outline | None]
    joined: bool
    """Neighbouring slices continue each other, so a lesion can be followed from one to the next."""

    @property
    def areas(self) -> NDArray[np.intp]:
        """Cells of lung in each slice."""
        return np.array([np.count_nonzero(one) for one in self.cells])

    def is_left(self) -> NDArray[np.bool_]:
        """(side, side): true on the patient's left of the mediastinum, where the slices are upright.

        The border follows the least lung from front to back, so it bends where one lung crosses the middle.
        """
        side = self.cells.shape[-1]
        middle = (np.median([one.middle for one in self.outlines if one]) - self.box[1]) / self.box[3] * side
        sample = self.cells[:: max(len(self.cells) // 60, 1)]
        cost = (sample > 0).mean(0) + 0.3 * ((np.arange(side) - middle) / side * 2) ** 2
        cost = np.hstack([edge := np.full((side, 1), np.inf), cost, edge])
        inner = cost[:, 1:-1]
        for left, above, right, row in zip(cost[:, :-2], inner, cost[:, 2:], inner[1:], strict=False):
            row += np.minimum(np.minimum(left, right), above)
        border = [int(inner[-1].argmin())]
        for costs in cost[-2::-1]:
            near = costs[border[-1] : border[-1] + 3].tolist()
            border.append(border[-1] - 1 + near.index(min(near)))
        return np.arange(side) > np.array(border[::-1])[:, None]

    def packed_mask(self, index: int, crop: Crop) -> bytes:
        """A slice's final mask, over `crop`."""
        outline = self.outlines[index]
        assert outline
        own, kept = outline.cells, self.cells[index]
        # The slice's own grid is the finer one, so the volume gives only its changes.
        if (changed := (masks.regrid(own, outline.box, self.box) ^ kept) & (LUNG | OPACITY)).any():
            near, now = (masks.regrid(one, self.box, outline.box) for one in (_grown(changed), kept))
            own = np.where(near > 0, now, own)
        mask = has(own, LUNG) * np.uint8(masks.LUNG)
        mask[has(own, LUNG | OPACITY)] = masks.OPACITY
        return masks.pack_mask(mask if crop == outline.crop else masks.regrid(mask, outline.crop, crop))


def join_lungs(outlines: Sequence[Outline | None]) -> LungVolume:
    """At least one slice must have an outline."""
    boxes = np.array([one.box for one in outlines if one])
    (top, left), (bottom, right) = boxes[:, :2].min(0), (boxes[:, :2] + boxes[:, 2:]).max(0)
    box = (float(top), float(left), float(bottom - top), float(right - left))
    side = len(next(one for one in outlines if one).cells)
    cells = np.zeros((len(outlines), side, side), np.uint8)
    present = {index: one for index, one in enumerate(outlines) if one}

    def place(index: int, outline: Outline) -> int:
        cells[index] = masks.regrid(outline.cells, outline.box, box)
        return int(np.count_nonzero(cells[index]))

    widest = max(on_cores(place, present, present.values()))
    least = LEAST_AERATED * side**2 / (box[2] * box[3])

    def check(index: int, outline: Outline) -> None:
        middle = (outline.middle - box[1]) / box[3] * side
        _keep_true_lung(cells[index], outline.hounsfield, middle, widest, least)

    on_cores(check, present, present.values())
    joined = _neighbours_overlap(cells)
    if joined:
        _keep_large_pieces(cells)
    return LungVolume(cells, box, outlines, joined)


def around_lung(cells: Cells, margin: int = 1) -> tuple[slice, slice]:
    """The rows and columns of one slice that are worth searching."""
    left, top, width, height = cv2.boundingRect(cells)
    return slice(max(top - margin, 0), top + height + margin), slice(
        max(left - margin, 0), left + width + margin
    )


def _keep_true_lung(cells: Cells, hounsfield: bool, middle: float, widest: int, least_aerated: float) -> None:
    """Clear airways, pockets of gas and airless scraps, and all of it if no aerated lung is left."""
    side, (rows, columns) = len(cells), around_lung(cells)
    cells, middle = cells[rows, columns], middle - columns.start
    count, parts, stats, centres = cv2.connectedComponentsWithStats(cells & LUNG, connectivity=4)
    gas, aerated = (np.bincount(parts[has(cells, bit)], minlength=count) for bit in (GAS, AERATED))
    areas, lengths = stats[:, cv2.CC_STAT_AREA], stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1)
    central = np.abs(centres[:, 0] - middle) < AIRWAY_OFFSET * side
    foreign = central & (lengths < AIRWAY_LENGTH * side) & (areas < areas[1:].sum())
    foreign |= (aerated < 0.05 * areas) & (areas < 0.1 * areas[1:].sum())
    if hounsfield:
        foreign |= (gas > 0.5 * aerated) & (areas < GAS_POCKET * widest)
    if hounsfield and aerated[~foreign].sum() < least_aerated:
        cells[:] = 0
    elif foreign[1:].any():
        cells[foreign[parts]] = 0


def _neighbours_overlap(cells: Cells) -> bool:
    lungs = cells[cells[:, ::4, ::4].any((1, 2)), ::4, ::4] > 0
    if len(lungs) < 3:
        return False
    both, either = (lungs[1:] & lungs[:-1]).sum((1, 2)), (lungs[1:] | lungs[:-1]).sum((1, 2))
    return bool(np.quantile(both / either, 0.6) >= NEIGHBOURS_OVERLAP)


def _keep_large_pieces(cells: Cells) -> None:
    coarse = cells[:, ::2, ::2]
    pieces, count = ndimage.label(coarse)
    # Slice by slice, since `bincount` would copy the whole volume at 64 bits.
    air = np.zeros(count + 1, int)
    for one, own_pieces in zip(coarse, pieces, strict=True):
        air += np.bincount(own_pieces[has(one, AERATED)], minlength=count + 1)
    kept = air >= SMALLEST_LUNG * air.max()
    kept[0] = False

    def clear_others(one: Cells, own_pieces: NDArray[np.int32]) -> None:
        near = cv2.resize(_grown(kept[own_pieces].view(np.uint8)), one.shape, interpolation=cv2.INTER_NEAREST)
        one[near == 0] = 0

    on_cores(clear_others, cells, pieces)


def _grown(grid: Cells) -> Cells:
    return np.asarray(cv2.dilate(grid, np.ones((3, 3), np.uint8)), np.uint8)
