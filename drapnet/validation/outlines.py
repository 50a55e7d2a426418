"""Scores of the outline, the percent and the heatmap against what radiologists drew or estimated."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from drapnet import metrics
from drapnet.validation import scores
from drapnet.validation.scored import Outline, Scored
from drapnet.validation.scores import Score


def dice(outline: Outline) -> float:
    """NaN for a slice with no lesion, on which an empty outline would score 1 for nothing."""
    return 2 * outline.overlap / (outline.opacity + outline.true_opacity) if outline.true_opacity else np.nan


def percent_error(outlines: Sequence[Outline]) -> float:
    """How many points the percent of these slices together lies from that of their masks."""
    lung, opacity, true_lung, true_opacity, _ = np.sum(outlines, axis=0)
    return float(100 * abs(opacity / max(lung, 1) - true_opacity / true_lung)) if true_lung else np.nan


def outline_scores(cases: Sequence[Scored], resamples: int) -> dict[str, Score]:
    def mean(pairs: Iterable[tuple[str, float]]) -> Score:
        listed = list(pairs)
        return scores.mean([value for _, value in listed], [patient for patient, _ in listed], resamples)

    slices = [(case.patient, outline) for case in cases for outline in case.outlines]
    by_patient = defaultdict(list)
    for patient, outline in slices:
        by_patient[patient].append(outline)
    heats = [(case.patient, case.heat) for case in cases if case.heat]
    hottest = metrics.proportion([heat.hottest_in_mask for _, heat in heats], [one for one, _ in heats])
    return {
        "dice": mean((patient, dice(outline)) for patient, outline in slices),
        "percent_error": mean((case.patient, abs(error)) for case in cases for error in case.percent_errors),
        "slice_percent_error": mean((patient, percent_error([outline])) for patient, outline in slices),
        "patient_percent_error": mean((patient, percent_error(own)) for patient, own in by_patient.items()),
        "hottest_in_mask": Score.of(hottest, total=len(heats)),
        "heat_in_mask": mean((patient, heat.heat_in_mask) for patient, heat in heats),
        "mask_share": mean((patient, heat.mask_share) for patient, heat in heats),
    }
