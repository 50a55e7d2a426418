"""Finding a slice again after it was saved as a picture, shrunk or compressed, which changes its hash."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.cases.pixels import load_pixels
from drapnet.imaging.windows import LUNG_WINDOW
from drapnet.labelled.final_labels import FinalLabel
from drapnet.store.blobs import Blobs

SIDE = 32
SAME = 0.98
"""In public data, shrunk JPEG copies correlate above 0.99, and different patients below 0.95."""
BLOCK = 1024


def sketch(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[np.float32]:
    """A unit vector of a slice's finer structure. The outline of a chest is much the same in everyone."""
    grey = (pixels.clip(*LUNG_WINDOW.limits) if hounsfield else pixels).astype(np.float32)
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 2)).ravel()
    detail -= detail.mean()
    return (detail / max(float(np.linalg.norm(detail)), 1e-6)).astype(np.float32)


def lookalikes(blobs: Blobs, finals: Sequence[FinalLabel], tick: Callable[[], object]) -> dict[str, set[str]]:
    """By case, the hashes of other slices that its pictures are copies of. Exact copies need none of this."""
    found: dict[str, set[str]] = defaultdict(set)
    if all(one.units == "hounsfield" for final in finals for one in final.slices):
        return found
    slices, sketches = [], []
    for one in (one for final in finals for one in final.slices):
        with suppress(FileNotFoundError):  # Its case has just been deleted.
            sketches.append(sketch(load_pixels(blobs, one), one.units == "hounsfield"))
            slices.append(one)
        tick()
    table = np.array(sketches)
    pictures = [index for index, one in enumerate(slices) if one.units == "grey"]
    for start in range(0, len(pictures), BLOCK):
        block = pictures[start : start + BLOCK]
        for row, other in np.argwhere(table[block] @ table.T > SAME):
            found[slices[block[row]].case_id].add(slices[other].hash)
    return found
