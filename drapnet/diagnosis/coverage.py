"""Where a scan's lungs lie, and whether all of them was sent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drapnet.diagnosis.depths import Depths
from drapnet.diagnosis.evidence import Floats

WIDEST_STEP_MM = 12.0
"""Chest protocols put slices at most 10 mm apart. Between slices further apart a lesion can hide."""
MISSING_SHARE = 0.1
STRAY_MM = 20.0
"""Something that looks like lung for less than this, and this far from the lungs, is gas or a sinus."""
CUT_SHARE = 0.35
"""Lungs taper at both ends, so a first or last slice with this share of the widest lung cuts them short."""
ABRUPT_SHARE = 0.6
"""Lungs that end at this share in mid-scan go on in slices that the gate could not read."""
TIP_SHARE = 0.25
"""Under this share, the tips of the lungs blend with the ribs above and the diaphragm below."""
FEWEST_PICTURES = 20


@dataclass(frozen=True)
class Coverage:
    lung: NDArray[np.intp]
    """The indices of the slices that hold lung."""
    widths: Floats
    """The millimetres that each of those stands for."""
    tips: NDArray[np.bool_]
    """Which of those hold only the tip of a lung."""
    incidental: bool = False
    """The scan is of something else, and catches an edge of the lungs at most."""
    missing: bool = False
    partial: bool = False
    repeated: bool = False
    """Many different slices claim the same places."""


def coverage(
    positions: Sequence[float | None], areas: Sequence[float | None], lost: int = 0, loose: bool = True
) -> Coverage:
    """Judge a scan from each slice's position in mm and its area of lung, in any unit, from head to feet.

    An area is None where the gate saw no lung; at least one is not. `lost` files could not be decoded.
    Slices without positions are `loose` pictures, unless they came in one volume.
    """
    count = len(areas)
    lung = np.flatnonzero([area is not None for area in areas])
    if count == 1:
        return Coverage(lung, np.ones(1), np.zeros(1, bool), missing=lost > 0)
    depths = Depths(positions)
    placed, step = depths.placed, depths.step
    # A slice beside a gap does not speak for what is missing.
    widths = depths.widths(widest_gap=1.5 * step)
    if placed:
        lung = _without_strays(lung, widths)

    area = np.array(areas, np.float64)[lung]
    share = area / max(np.quantile(area, 0.9), 1e-9)
    body = np.flatnonzero(share >= min(TIP_SHARE, share.max()))
    # A few pictures were chosen by someone, who may have chosen one for its apex.
    is_scan = placed or not loose or count >= FEWEST_PICTURES
    tips = np.full(len(lung), is_scan)
    tips[body[0] : body[-1] + 1] = False

    at_top, at_bottom = lung[0] == 0, lung[-1] == count - 1
    ends = (at_top, share[0]), (at_bottom, share[-1])
    partial = any(end > (CUT_SHARE if outermost else ABRUPT_SHARE) for outermost, end in ends)
    length = widths[lung].sum()
    if placed:
        # The stretch ends a slice beyond the lungs' body, since a gap there could hide the rest of them.
        first, last = max(lung[body[0]] - 1, 0), min(lung[body[-1]] + 1, count - 1)
        read = np.unique(depths.mm[[first, *lung[~tips], last]])
        holes = np.diff(read)[np.diff(read) > 1.5 * step]
        unread = (holes - step).sum() / max(read[-1] - read[0], step)
        missing = step > WIDEST_STEP_MM or unread > MISSING_SHARE or (holes > WIDEST_STEP_MM).any()
    else:
        missing = False
        partial = partial or (loose and len(lung) < FEWEST_PICTURES)
    # Files that are lost at regular steps leave no gap, and would pass for thick slices.
    missing = missing or lost > MISSING_SHARE * count
    # A chest scan is mostly lung, and a whole-body scan holds the lungs whole.
    little = length < widths.sum() / 3 and length < (100 if at_top or at_bottom else 40)
    incidental = little and is_scan
    repeated = depths.repeated > MISSING_SHARE * count
    return Coverage(lung, widths[lung], tips, bool(incidental), bool(missing), bool(partial), repeated)


def _without_strays(lung: NDArray[np.intp], widths: Floats) -> NDArray[np.intp]:
    # Distance counts only slices that were seen to hold no lung: a gap in the files separates nothing.
    between = np.cumsum(widths)[lung[1:] - 1] - np.cumsum(widths)[lung[:-1]]
    runs = np.split(lung, np.flatnonzero(between >= STRAY_MM) + 1)
    enough = min(STRAY_MM, max(widths[run].sum() for run in runs))
    return np.concatenate([run for run in runs if widths[run].sum() >= enough])
