"""Why a case needs review, in a radiologist's words."""

from collections.abc import Iterable

from drapnet.schema import ReviewReason

STALE = "stale"

REASONS = {
    "possible_lesion": "The signs of disease are weak, or the outline and the classifier disagree.",
    "small_focus": "The opacity is small. It may be a nodule or early tuberculosis: look at the key slices.",
    "tiny_nodules": "The lungs look full of tiny nodules, as in miliary tuberculosis.",
    "cause_unclear": "CT alone does not establish the cause. Use the history and laboratory tests.",
    "low_confidence": "The model is not sure which disease this is.",
    "members_disagree": "The networks of the ensemble gave different answers.",
    "other_disease": "This may be a disease that is none of the three, such as a tumour or aspergillosis.",
    "unfamiliar": "This is unlike the slices that the model was trained on, so its answer may mean little.",
    "missing_slices": "Lung slices are missing, unreadable or far apart. A lesion could lie in a gap.",
    "partial_lungs": "These slices do not cover the lungs from apex to base. The rest was not judged.",
    "repeated_slices": "Many different slices lie at the same places. This series may mix two acquisitions.",
    STALE: "More images arrived, and the series can't be read now. This answer is for the earlier ones.",
    "unsure_orientation": "It is not clear which way up this picture is. The model needs it upright.",
}

ABOUT_THE_NAME = frozenset({"cause_unclear", "low_confidence", "members_disagree", "other_disease"})

TECHNICAL = frozenset(
    {"unfamiliar", "missing_slices", "partial_lungs", "repeated_slices", "unsure_orientation", STALE}
)
"""These doubt the scan, or the model's fitness for it. The others are about what the lungs show."""


def review_reasons(codes: Iterable[str]) -> list[ReviewReason]:
    return [ReviewReason(code=code, reason=REASONS[code]) for code in codes]
