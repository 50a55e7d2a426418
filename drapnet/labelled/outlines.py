"""Readers' outlines as masks, and how well a model's mask matches them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.labelled.final_labels import Polygon


def filled(outlines: Sequence[Polygon], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """(rows, columns): 255 inside any outline, and 0 elsewhere."""
    mask = np.zeros(shape, np.uint8)
    for points in outlines:  # One call for all would leave out where two readers' outlines overlap.
        cv2.fillPoly(mask, [np.array(points).astype(np.int32)], (255,))
    return mask


def dice(one: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    total = int(one.sum() + other.sum())
    return 2 * int((one & other).sum()) / total if total else 1.0
