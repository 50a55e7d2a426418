"""The connected pieces of a volume's opacities. They fill little of it, so only their cells are listed."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from drapnet.diagnosis.outline import OPACITY, Cells
from drapnet.model.cores import on_cores


class Opaque(NamedTuple):
    """One slice's opaque cells."""

    places: NDArray[np.int32]
    """Counted row by row, in rising order."""
    pieces: NDArray[np.int32]
    """The number of each one's piece."""


def opaque_pieces(cells: Cells, across_slices: bool) -> tuple[list[Opaque], int]:
    """For each slice, and the number of pieces. Cells join at corners within a slice, and by faces across."""
    alone, counts = zip(*on_cores(_on_one_slice, cells), strict=True)
    *firsts, total = accumulate(counts, initial=0)
    numbered = [Opaque(one.places, one.pieces + first) for one, first in zip(alone, firsts, strict=True)]
    if not (across_slices and total):
        return numbered, total
    links = np.concatenate(on_cores(_links, *zip(*pairwise(numbered), strict=True)), axis=1)
    count, joined = connected_components(coo_array((np.ones(links.shape[1]), links), (total, total)), False)
    return [Opaque(one.places, joined.take(one.pieces)) for one in numbered], count


def _on_one_slice(cells: Cells) -> tuple[Opaque, int]:
    opaque = cells & OPACITY
    places = np.flatnonzero(opaque > 0).astype(np.int32)
    if not len(places):
        return Opaque(places, places), 0
    count, numbers = cv2.connectedComponents(opaque)
    return Opaque(places, np.asarray(numbers, np.int32).take(places) - 1), count - 1


def _links(upper: Opaque, lower: Opaque) -> NDArray[np.int32]:
    """(2, links): pieces that touch."""
    _, above, below = np.intersect1d(upper.places, lower.places, assume_unique=True, return_indices=True)
    pairs = np.stack([upper.pieces[above], lower.pieces[below]])
    return pairs[:, np.diff(pairs, prepend=-1).any(0)]
