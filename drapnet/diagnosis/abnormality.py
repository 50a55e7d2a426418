"""Are the lungs abnormal? The outlines and the ensemble make different mistakes, so each checks the other."""

import numpy as np

from drapnet.diagnosis.evidence import Floats
from drapnet.diagnosis.lesions import Spot
from drapnet.diagnosis.opacities import Opacities
from drapnet.schema import Finding

NODULE_MM = 7.5
"""Guidelines ask for a work-up of solid nodules from 8 mm."""
FULL_OF_NODULES = 0.15


def is_nodule(spot: Spot) -> bool:
    return spot.core_mm >= 6 and spot.diameter_mm >= NODULE_MM and spot.sure >= 0.5


def finding_of(ill: float, opacities: Opacities, healthy_bar: float) -> Finding:
    percent = opacities.extent.percent
    focus = any(map(is_nodule, opacities.spots))
    if opacities.tiny_nodules >= FULL_OF_NODULES or (ill >= 0.5 and (percent >= 1 or focus)):
        return "abnormal"
    if focus or percent >= 1 or 1 - ill < (0.5 if opacities.joined else healthy_bar):
        return "unsure"
    return "clear"


def led_by_a_nodule(opacities: Opacities) -> bool:
    first = opacities.spots[0] if opacities.spots else None
    return bool(
        first
        and is_nodule(first)
        and first.core_mm >= 0.45 * first.diameter_mm
        and first.solid >= 0.3
        and opacities.extent.percent < 3
    )


def trust_in_slices(opacities: Opacities) -> Floats:
    return np.where(opacities.joined & (opacities.areas < 0.5), 0.05, 1.0)
