"""From slices to a case: evidence is weighed in millimetres along the body, never in slices.

Everything here takes the slices that hold lung, from head to feet. `widths` is the millimetres that each
stands for, and probabilities are in the order of LABELS, with HC last.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

RUN_MM = 15.0
"""Evidence is pooled over runs of this length, which is more than one slice of the thickest scans."""
SUREST = 0.999
"""No slice counts as surer than this, either way, so that one alone can't outweigh its neighbours."""
CHOSEN_ODDS = 3.0
"""The ensemble is calibrated on chosen slices, of which three classes in four are ill. A scan's slices were
not chosen, so it starts from even odds."""
MOST_CHOSEN = 10
"""Up to this many slices are taken to be someone's choice, and not a scan."""
KEY_GAP_MM = 15.0
MAX_KEYS = 4


def around(values: Floats, widths: Floats, length: float) -> Floats:
    """The mean of `values` over `length` mm centred on each slice."""
    return _means(values, widths, np.cumsum(widths) - widths / 2, length)


def runs(values: Floats, widths: Floats, length: float) -> Floats:
    """The mean of `values` over `length` mm, at even steps that don't depend on how the scan was sliced."""
    return _means(values, widths, (np.arange(1000) + 0.5) / 1000 * widths.sum(), length)


def _means(values: Floats, widths: Floats, centres: Floats, length: float) -> Floats:
    edges = np.concatenate([[0.0], np.cumsum(widths)])
    area = np.concatenate([[0.0], np.cumsum(values * widths)])
    length = min(length, edges[-1])
    starts = np.clip(centres - length / 2, 0, edges[-1] - length)
    return (np.interp(starts + length, edges, area) - np.interp(starts, edges, area)) / length


def illness(ill: Floats, widths: Floats) -> float:
    """The probability that a case is ill, from each slice's.

    A lesion could lie in any run, so the case's odds are the mean of the runs' odds. One plain lesion
    then outweighs all the clear lung, while a doubtful run, of which a long scan has many chances,
    does not. A run's odds are the geometric mean of its slices', so neighbours must agree.
    """
    bounded = ill.clip(1 - SUREST, SUREST)
    odds = np.exp(runs(np.log(bounded / (1 - bounded)), widths, RUN_MM)).mean()
    return float(odds / (odds + (CHOSEN_ODDS if len(ill) > MOST_CHOSEN else 1)))


def say(ill: Floats, widths: Floats) -> Floats:
    """Each slice's share in naming the disease: much for an ill slice among ill neighbours."""
    weights = widths * (ill * around(ill, widths, RUN_MM)) ** 2 + 1e-30
    return weights / weights.sum()


def discounted(probabilities: Floats, trust: Floats) -> Floats:
    """(N, classes) probabilities, with each slice's odds of disease multiplied by its `trust`."""
    weighed = np.column_stack([probabilities[:, :-1] * trust[:, None], probabilities[:, -1]])
    return weighed / weighed.sum(1, keepdims=True)


def case_probabilities(probabilities: Floats, widths: Floats) -> Floats:
    """(N, 4) -> (4,). The worst runs say how ill the case is, and all ill slices say with what."""
    diseases = probabilities[:, :-1].astype(np.float64) + 1e-12
    ill = diseases.sum(1)
    total = illness(ill, widths)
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
