"""When one slice's answer should not be taken without review."""

from typing import Literal

from drapnet.model.ensemble import Prediction
from drapnet.model.heads import HEALTHY_INDEX
from drapnet.model.manifest import Thresholds

ReviewCode = Literal["low_confidence", "possible_lesion", "members_disagree", "other_disease", "unfamiliar"]


def review_codes(prediction: Prediction, index: int, thresholds: Thresholds) -> list[ReviewCode]:
    """HC has a bar of its own, set by how many ill slices may pass it."""
    label = prediction.labels[index]
    confidence = prediction.probabilities[index, label]
    agreement = (prediction.members[index].argmax(-1) == label).mean()
    found: dict[ReviewCode, bool] = {
        "low_confidence": label != HEALTHY_INDEX and confidence < thresholds.confidence,
        "possible_lesion": label == HEALTHY_INDEX and confidence < thresholds.healthy,
        "members_disagree": agreement < thresholds.agreement,
        "other_disease": prediction.other[index] > thresholds.other,
        "unfamiliar": prediction.novelty[index] > thresholds.novelty,
    }
    return [doubt for doubt, holds in found.items() if holds]
