"""Which way a chest lies in a volume, from its voxels alone, to check a header against.

The lungs lie to either side of a dense middle, the spine runs behind them, they narrow towards the head,
the heart takes more room from the left one, and the liver lies under the right one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]

_AIR_BELOW = -400
_BONE_ABOVE = 200
_LEAST_LUNG = 0.02
"""As a share of the body."""
_FEWEST_SLICES = 8
_TIP = 0.25
"""A slice with under this share of the largest slice's lung holds only a tip."""


class Chest(NamedTuple):
    """A sign is 1 if the index grows in that direction, -1 if it falls, and 0 if the voxels don't tell."""

    axes: tuple[int, int, int]
    """The array's axes that run from side to side, from front to back, and along the patient."""
    signs: tuple[int, int, int]
    """Towards the patient's left, back and head."""
    width: float
    """Across both lungs, in voxels."""
    height: float | None
    """From apex to base, in voxels. None if the volume cuts the lungs short."""


def find_chest(hounsfield: NDArray[np.int16], strides: tuple[int, ...]) -> Chest | None:
    """Judge a volume by every `strides`-th voxel of it. None if it shows no pair of lungs."""
    lungs = _lungs(hounsfield)
    if lungs is None:
        return None
    box = ndimage.find_objects(lungs.astype(np.int8))[0]
    dips = [_dip(lungs[box], axis) for axis in range(3)]
    side = int(np.argmax(dips))
    if dips[side] < 0.3:
        return None
    bone = hounsfield > _BONE_ABOVE
    others = [axis for axis in range(3) if axis != side]
    layouts = [(side, *pair) for pair in (others, others[::-1])]
    spines = [_spine(lungs.transpose(axes), bone.transpose(axes)) for axes in layouts]
    cuts = [_cut_off(hounsfield.transpose(axes)) for axes in layouts]
    best = int(np.argmax((np.abs(spines) + 0.02) * (np.array(cuts) + 0.1)))
    (_, front, along), spine = layouts[best], spines[best]
    back = int(np.sign(spine)) if abs(spine) > 0.02 else 0

    lungs = lungs.transpose(side, front, along)[box[side], box[front]]
    areas = lungs.sum((0, 1))
    body = np.flatnonzero(areas >= _TIP * areas.max())
    head = _towards_the_head(lungs, body)
    whole = body[0] > 0 and body[-1] < len(areas) - 1
    left = 0
    if whole and back and head:
        within = hounsfield.transpose(side, front, along)[box[side], box[front]]
        left = _towards_the_left(within[:, ::back, ::head], lungs[:, ::back, ::head])
    height = float(np.ptp(body) + 1) * strides[along] if whole else None
    return Chest((side, front, along), (left, back, head), len(lungs) * strides[side], height)


def _lungs(hounsfield: NDArray[np.int16]) -> Mask | None:
    """Air with the body on both sides of it along at least two axes, without the small pockets."""
    # The opening takes away the table and the sheets, which hold air too.
    plate = np.ones([3 if size >= 48 else 1 for size in hounsfield.shape], bool)
    body = ndimage.binary_opening(np.pad(hounsfield >= _AIR_BELOW, 1, "edge"), plate)[1:-1, 1:-1, 1:-1]
    body = _large_parts(body, 0.2)
    enclosed = np.zeros(body.shape, np.int8)
    for axis in range(3):
        before = np.maximum.accumulate(body, axis)
        enclosed += before & np.flip(np.maximum.accumulate(np.flip(body, axis), axis), axis)
    lungs = _large_parts((enclosed >= 2) & (hounsfield < _AIR_BELOW), 0.1)
    return lungs if lungs.sum() > _LEAST_LUNG * body.sum() else None


def _large_parts(mask: Mask, share: float) -> Mask:
    parts, count = ndimage.label(mask)
    sizes = np.bincount(parts.ravel())
    return mask & (sizes >= share * sizes[1:].max())[parts] if count else mask


def _dip(lungs: Mask, axis: int) -> float:
    """How much less lung there is in the middle of an axis than to both sides, from 0 to 1."""
    profile = np.moveaxis(lungs, axis, 0).sum((1, 2))
    if len(profile) < _FEWEST_SLICES:
        return 0.0
    flanks = np.minimum(np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1])
    middle = slice(len(profile) // 4, -(len(profile) // 4))
    return float(((flanks - profile) / np.maximum(flanks, 0.3 * profile.max()))[middle].max())


def _spine(lungs: Mask, bone: Mask) -> float:
    """How clearly a column of bone runs along the last axis, with the sign of its side on the second."""
    across, front, along = ndimage.find_objects(lungs.astype(np.int8))[0]
    depth, width = front.stop - front.start, across.stop - across.start
    if depth < _FEWEST_SLICES:
        return 0.0
    middle = (across.start + across.stop) // 2
    midline = bone[middle - width // 10 : middle + width // 10 + 1, :, along].any(0)
    column = midline.mean(1) ** 2
    place = (np.arange(len(column)) - (front.start + front.stop - 1) / 2) / depth
    # Contrast in the heart lies near the middle, and bone far from the lungs is no part of the chest.
    weight = np.where((abs(place) > 0.1) & (abs(place) < 0.7), np.sign(place), 0)
    return float((column * weight).sum() / depth)


def _cut_off(hounsfield: NDArray[np.int16]) -> float:
    """How much body the ends of the last axis cut through, as they do at the neck and the belly."""
    return float(min(np.mean(hounsfield[..., end] >= _AIR_BELOW) for end in (0, -1)))


def _towards_the_head(lungs: Mask, body: NDArray[Any]) -> int:
    if len(body) < _FEWEST_SLICES:
        return 0
    from_the_middle = np.abs(np.linspace(-1, 1, len(lungs)))[:, None]
    reach = (lungs[..., body].any(1) * from_the_middle).max(0)
    ends = max(1, len(body) // 8)
    narrowing = reach[:ends].mean() - reach[-ends:].mean()
    return int(np.sign(narrowing)) if abs(narrowing) > 0.12 else 0


def _towards_the_left(hounsfield: NDArray[np.int16], lungs: Mask) -> int:
    """The axes are (side to side, front to back, feet to head). Disease can push the heart aside."""
    areas = lungs.sum((0, 1))
    base, *_, apex = np.flatnonzero(areas >= _TIP * areas.max())
    height, front = apex - base, slice(lungs.shape[1] // 2)
    heart = _lopsided(lungs[:, front, base + height // 8 : base + height // 2])
    below = hounsfield[:, front, max(0, base - height // 4) : base + 1]
    liver = _lopsided((below > 0) & (below < _BONE_ABOVE))
    agreed = abs(heart + liver) > 0.2 and abs(liver) > 0.04 and heart * liver > -0.01
    return int(np.sign(liver)) if agreed else 0


def _lopsided(mask: Mask) -> float:
    """From 1, with all of it in the first half of the first axis, to -1."""
    profile = mask.sum((1, 2))
    half, edge = len(profile) // 2, len(profile) // 10
    first, second = profile[edge:half].sum(), profile[::-1][edge:half].sum()
    return float((first - second) / max(first + second, 1))
