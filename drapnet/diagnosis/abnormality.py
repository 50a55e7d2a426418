"""Are the lungs abnormal? The outliner and the ensemble make different mistakes, so each checks the other.

The finding is `abnormal` where they agree on a lesion, `clear` where neither sees one, and else `unsure`.
"""

import numpy as np

from drapnet.diagnosis.evidence import Floats
from drapnet.diagnosis.lesions import Spot
from drapnet.diagnosis.opacities import Opacities
from drapnet.schema import Finding

NODULE_CORE_MM = 6.5
"""Guidelines ask for a work-up of solid nodules from 8 mm, and the outline of one holds this circle."""
PLAIN_ML, SMALLEST_ML = 5.0, 1.5
"""In a scan, a lesion that the ensemble sees too is abnormal from the first, and doubtful from the second."""
SEEN = 0.8
"""The ensemble sees a lesion when it gives its slice this probability of disease."""
SCAN_PERCENT, SLICE_PERCENT = 0.5, 1.0
"""This much opacity is never clear: in a scan, and on chosen slices."""
AGREED_SLICE_PERCENT = 0.3
"""On chosen slices that the ensemble calls ill, this much is abnormal."""
FULL_OF_NODULES = 0.15
"""The share of the lungs."""

OUTLINED_CM2 = 0.5
TRUST_IN_A_SCAN, TRUST_ALONE = 0.1, 0.4
"""The ensemble's odds of disease are multiplied by this on a slice where nothing is outlined. A scan has many
slices at the apex and the diaphragm, on which the ensemble often errs."""


def finding_of(ill: float, slices_ill: Floats, opacities: Opacities, healthy_bar: float) -> Finding:
    """From the ensemble's probabilities of disease: the case's, and each slice's."""
    if opacities.tiny_nodules >= FULL_OF_NODULES:
        return "abnormal"
    return (
        _of_a_scan(ill, slices_ill, opacities)
        if opacities.joined
        else _of_slices(ill, opacities, healthy_bar)
    )


def _of_a_scan(ill: float, slices_ill: Floats, opacities: Opacities) -> Finding:
    seen = [spot for spot in opacities.spots if slices_ill[spot.slice] >= SEEN]
    widespread = opacities.extent.percent >= SCAN_PERCENT
    if any(spot.ml >= PLAIN_ML or is_nodule(spot) for spot in seen) or (widespread and ill >= 0.5):
        return "abnormal"
    doubtful = any(spot.ml >= SMALLEST_ML for spot in seen) or any(map(is_nodule, opacities.spots))
    return "unsure" if doubtful or widespread or ill >= 0.5 else "clear"


def _of_slices(ill: float, opacities: Opacities, healthy_bar: float) -> Finding:
    percent = opacities.extent.percent
    if ill >= 0.5 and percent >= AGREED_SLICE_PERCENT:
        return "abnormal"
    if percent >= SLICE_PERCENT or any(map(is_nodule, opacities.spots)):
        return "unsure"
    odds = ill * (TRUST_ALONE if opacities.areas.max() < OUTLINED_CM2 else 1)
    return "clear" if (1 - ill) / (1 - ill + odds) >= healthy_bar else "unsure"


def trust_in_slices(opacities: Opacities) -> Floats:
    return np.where(opacities.joined & (opacities.areas < OUTLINED_CM2), TRUST_IN_A_SCAN, 1.0)


def is_nodule(spot: Spot) -> bool:
    """Or anything larger, that has a core and is not only a haze."""
    return spot.core_mm >= NODULE_CORE_MM and spot.sure >= 0.5 and (spot.solid >= 0.25 or spot.core_mm >= 9)


def led_by_a_nodule(opacities: Opacities) -> bool:
    """The largest lesion is round and largely solid, and little else is there."""
    if not opacities.spots:
        return False
    first, total = opacities.spots[0], sum(spot.ml for spot in opacities.spots)
    is_round = first.core_mm >= first.diameter_mm / 2
    return (
        opacities.joined and is_nodule(first) and is_round and first.solid >= 0.25 and first.ml >= 0.3 * total
    )
