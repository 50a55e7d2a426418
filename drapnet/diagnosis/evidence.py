"""From slices to a case: evidence is weighed in millimetres along the body, never in slices.

Everything here takes the slices that hold lung, from head to feet. `widths` is the millimetres that each
stands for, and probabilities are in the order of LABELS, with HC last.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

RUN_MM = 20.0
"""A case is as ill as its worst stretch of this length: a lesion must fill over half of it to set the label.

That is a centimetre, the size from which a finding shows on more than one slice of the thickest scans.
"""
FOCUS_MM = 5.0
"""A shorter stretch, which can send a case to review. Follow-up of a nodule starts at about this size."""
KEY_GAP_MM = 15.0
MAX_KEYS = 4


def worst_stretch(values: Floats, widths: Floats, length: float) -> Floats:
    """Weights, summing to 1, of the slices in the stretch of `length` mm where `values` is highest."""
    edges = np.concatenate([[0.0], np.cumsum(widths)])
    area = np.concatenate([[0.0], np.cumsum(values * widths)])
    length = min(length, edges[-1])
    # The mean over a sliding stretch peaks where one of its ends meets a slice's edge.
    starts = np.clip(np.concatenate([edges, edges - length]), 0, edges[-1] - length)
    start = starts[np.argmax(np.interp(starts + length, edges, area) - np.interp(starts, edges, area))]
    return np.diff(np.clip(edges, start, start + length)) / length


def peak(values: Floats, widths: Floats, length: float) -> float:
    """The highest mean of `values` over any stretch of `length` mm."""
    return float(worst_stretch(values, widths, length) @ values)


def around(values: Floats, widths: Floats, length: float) -> Floats:
    """The mean of `values` over `length` mm centred on each slice."""
    edges = np.concatenate([[0.0], np.cumsum(widths)])
    area = np.concatenate([[0.0], np.cumsum(values * widths)])
    centres = edges[1:] - widths / 2
    low, high = np.maximum(centres - length / 2, 0), np.minimum(centres + length / 2, edges[-1])
    return (np.interp(high, edges, area) - np.interp(low, edges, area)) / (high - low)


def say(ill: Floats, widths: Floats) -> Floats:
    """Each slice's share in naming the disease: much for an ill slice among ill neighbours."""
    weights = widths * (ill * around(ill, widths, RUN_MM)) ** 2 + 1e-30
    return weights / weights.sum()


def case_probabilities(probabilities: Floats, widths: Floats) -> Floats:
    """(N, 4) -> (4,). The worst stretch says how ill the case is, and all ill slices say with what."""
    diseases = probabilities[:, :-1].astype(np.float64) + 1e-12
    ill = diseases.sum(1)
    total = min(peak(ill, widths, RUN_MM), 1.0)
    return np.append(total * (say(ill, widths) @ (diseases / ill[:, None])), 1 - total)


def key_slices(scores: Floats, ill: NDArray[np.bool_], widths: Floats) -> list[int]:
    """The best slice by `scores`, then up to three more that are `ill`, each well apart from the others."""
    centres = np.cumsum(widths) - widths / 2
    # Wide disease spreads its key slices further, so that they show more than one lesion.
    gap = max(KEY_GAP_MM, widths[ill].sum() / (2 * MAX_KEYS))
    keys: list[int] = []
    for index in np.argsort(-scores, kind="stable"):
        if not keys or (ill[index] and np.abs(centres[keys] - centres[index]).min() >= gap):
            keys.append(int(index))
        if len(keys) == MAX_KEYS:
            break
    return keys
