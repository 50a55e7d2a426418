"""How well heat falls on a lesion that someone outlined."""

import numpy as np
from numpy.typing import NDArray

from drapnet.diagnosis.finding import CaseFinding, SliceFinding, explained_disease
from drapnet.imaging.crop import Crop
from drapnet.imaging.heatmap import heat_picture
from drapnet.labels import DISEASES
from training.evaluation.cases import HeatScore

MISSED = HeatScore(0.0, 0.0, np.nan)
"""For a masked slice that was refused, or in which no lung was found."""


def served_heat(case: CaseFinding, one: SliceFinding) -> NDArray[np.uint8]:
    """The heatmap that a reader is shown first, which explains the model's answer and not the true label."""
    if one.lung is None:
        return np.zeros(one.shape, np.uint8)
    disease = DISEASES.index(explained_disease(case.label, case.probabilities))
    return heat_picture(one.lung.heat[disease], one.lung.crop, one.shape)


def heat_score(heat: NDArray[np.uint8], mask: NDArray[np.bool_], crop: Crop) -> HeatScore:
    """Pixels that tie for hottest share the point. A dark heatmap points nowhere, and scores nothing."""
    chance = float(mask[crop.region].mean())
    if not heat.any():
        return HeatScore(0.0, 0.0, chance)
    return HeatScore(float(mask[heat == heat.max()].mean()), float(heat[mask].sum() / heat.sum()), chance)
