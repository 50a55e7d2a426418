"""Why a case needs review, in a radiologist's words."""

from collections.abc import Iterable

from drapnet.schema import ReviewReason

REASONS = {
    "low_confidence": "The model is not sure of this answer: another class is also likely.",
    "possible_lesion": "Healthy is the likeliest answer, but something in the lungs may be a lesion.",
    "small_focus": (
        "A few slices look abnormal, too few to set the label. Early tuberculosis can be this small: "
        "look at the key slices."
    ),
    "members_disagree": "The networks of the ensemble gave different answers.",
    "other_disease": "This may be a disease that is none of the three, such as a tumour or aspergillosis.",
    "unfamiliar": "This is unlike the slices that the model was trained on, so its answer may mean little.",
    "missing_slices": "Lung slices are missing, unreadable or far apart. A lesion could lie in a gap.",
    "partial_lungs": "These slices do not cover the lungs from apex to base. The rest was not judged.",
    "repeated_slices": "Many different slices lie at the same places. This series may mix two acquisitions.",
    "unsure_orientation": "It is not clear which way up this picture is. The model needs it upright.",
}

TECHNICAL = frozenset(
    {"unfamiliar", "missing_slices", "partial_lungs", "repeated_slices", "unsure_orientation"}
)
"""These doubt the scan, or the model's fitness for it. The others are about what the lungs show."""


def review_reasons(codes: Iterable[str]) -> list[ReviewReason]:
    return [ReviewReason(code=code, reason=REASONS[code]) for code in codes]
