"""Are the lungs abnormal? The outliner and the ensemble make different mistakes, so each checks the other.

The finding is `abnormal` where they agree on a lesion, `clear` where neither sees one, and else `unsure`.
"""

import numpy as np

from drapnet.diagnosis.evidence import Floats, discounted
from drapnet.diagnosis.lesions import Spot
from drapnet.diagnosis.opacities import Opacities
from drapnet.schema import Finding

NODULE_CORE_MM = 6.5
"""Guidelines ask for a work-up of solid nodules from 8 mm, and the outline of one holds this circle."""
PLAIN_ML, SMALLEST_ML = 4.5, 2.5
"""A scan is abnormal when both networks are sure of the first volume, and unsure from the second."""
SEEN = 0.8
"""The ensemble sees a lesion when it gives its slice this probability of disease."""
SCAN_PERCENT, SLICE_PERCENT = 0.5, 1.0
"""This much opacity is never clear: in a scan, and on chosen slices."""
AGREED_SLICE_PERCENT = 0.3
"""On chosen slices that the ensemble calls ill, this much is abnormal."""
FULL_OF_NODULES, PLAINLY_FULL = 0.1, 0.5
"""Shares of the lungs. Heavy noise can look like tiny nodules, so the first alone is not proof."""

OUTLINED_CM2 = 0.5
TRUST_IN_A_SCAN, TRUST_ALONE = 0.1, 0.65
"""The ensemble's odds of disease are multiplied by this on a slice where nothing is outlined. A scan has many
slices at the apex and the diaphragm, on which the ensemble often errs."""


def finding_of(ill: float, slices_ill: Floats, opacities: Opacities, healthy_bar: float) -> Finding:
    """From the ensemble's probabilities of disease: the case's, and each slice's."""
    if opacities.joined:
        finding = _of_a_scan(ill, slices_ill, opacities)
    else:
        finding = _of_slices(ill, opacities, healthy_bar)
    if opacities.tiny_nodules < FULL_OF_NODULES or finding == "abnormal":
        return finding
    return (
        "abnormal"
        if ill >= 0.5 or (opacities.joined and opacities.tiny_nodules >= PLAINLY_FULL)
        else "unsure"
    )


def _of_a_scan(ill: float, slices_ill: Floats, opacities: Opacities) -> Finding:
    seen = [spot for spot in opacities.spots if slices_ill[spot.slice] >= SEEN]
    widespread = opacities.extent.percent >= SCAN_PERCENT
    agreed_ml = sum(spot.ml * spot.sure for spot in seen)
    if agreed_ml >= PLAIN_ML or any(map(is_nodule, seen)) or (widespread and ill >= 0.5):
        return "abnormal"
    doubtful = agreed_ml >= SMALLEST_ML or any(map(is_nodule, opacities.spots))
    return "unsure" if doubtful or widespread or ill >= 0.5 else "clear"


def _of_slices(ill: float, opacities: Opacities, healthy_bar: float) -> Finding:
    percent = opacities.extent.percent
    if ill >= 0.5 and percent >= AGREED_SLICE_PERCENT:
        return "abnormal"
    if percent >= SLICE_PERCENT or any(map(is_nodule, opacities.spots)):
        return "unsure"
    trust = TRUST_ALONE if opacities.areas.max() < OUTLINED_CM2 else 1
    healthy = discounted(np.array([[ill, 1 - ill]]), np.array([trust]))[0, -1]
    return "clear" if healthy >= healthy_bar else "unsure"


def trust_in_slices(opacities: Opacities) -> Floats:
    return np.where(opacities.joined & (opacities.areas < OUTLINED_CM2), TRUST_IN_A_SCAN, 1.0)


def is_nodule(spot: Spot) -> bool:
    """Or anything larger. A vessel is long for its width, and the blur of a rib is a flat haze."""
    if spot.sure < 0.45 or (core := spot.section.core_mm) < NODULE_CORE_MM:
        return False
    is_vessel = core < 10 and max(spot.section.diameter_mm / 1.9, spot.height_mm / 3) > core
    is_ground_glass = core >= 9 and spot.height_mm >= 0.45 * core
    return not is_vessel and (spot.solid >= 0.25 or is_ground_glass)


def led_by_a_nodule(opacities: Opacities) -> bool:
    """The largest lesion of a scan is round and partly solid, and little else is there."""
    if not opacities.spots or not opacities.joined:
        return False
    first, total = opacities.spots[0], sum(spot.ml for spot in opacities.spots)
    leads = first.solid >= 0.15 and first.ml >= 0.25 * total
    return leads and is_nodule(first) and first.section.core_mm >= 0.45 * first.section.diameter_mm
