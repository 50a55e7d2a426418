"""Padding: the one value with which a scanner or a converter fills a slice outside its field of view."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CORNERS = [
    (rows, columns) for rows in (slice(3), slice(-3, None)) for columns in (slice(3), slice(-3, None))
]

_DENSER_THAN_AIR = -950
_WHITE = 1500
"""No tissue is this dense and flat, so such a value is padding even in one corner."""


def padding_values(stored: NDArray[Any]) -> Counter[Any]:
    """The values that fill a corner of (rows, columns), and how many corners each fills. Noise fills none."""
    patches = (set(stored[corner].ravel().tolist()) for corner in _CORNERS)
    return Counter(patch.pop() for patch in patches if len(patch) == 1)


def blank_padding(
    hounsfield: NDArray[np.int16], stored: NDArray[Any], declared: tuple[int, int] | None, air: int
) -> None:
    """Make air of padding that would pass for tissue. Inside the body the same value is a measurement."""
    ranges = [declared] if declared else []
    for corner in _CORNERS:
        value, level = stored[corner][0, 0].item(), hounsfield[corner][0, 0]
        if level > _DENSER_THAN_AIR and padding_values(stored)[value] >= (1 if level > _WHITE else 3):
            ranges.append((value, value))
    for low, high in set(ranges):
        border, levels = _border(stored), _border(hounsfield)
        if ((border >= low) & (border <= high) & (levels > -1000)).any():
            hounsfield[_reaching_the_border((stored >= low) & (stored <= high) & (hounsfield > -1000))] = air


def _border(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _reaching_the_border(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    # SciPy is slow to import, and most files need no blanking.
    from scipy import ndimage

    regions = ndimage.label(mask)[0]
    return mask & np.isin(regions, _border(regions))
