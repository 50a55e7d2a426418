"""The scores of a group of cases, for `drapnet evaluate` and for the site's own evidence alike.

Other diseases are negatives for every label: a mimic that is called tuberculosis lowers its PPV.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from drapnet import metrics
from drapnet.labels import CLEAR, HEALTHY, LABELS, OTHER
from drapnet.validation import scores
from drapnet.validation.outlines import outline_scores
from drapnet.validation.scored import REFUSED, Per, Scored, one_each
from drapnet.validation.scores import Accuracy, Flags, Score

TRUTHS = (*LABELS, OTHER, CLEAR)
ANSWERS = (*LABELS, REFUSED)
NOT_GIVEN = "unnamed"

SCORES = {
    "ill_called_clear": "Ill, and found clear",
    "healthy_called_clear": "Healthy, and found clear",
    "ill_missed_unflagged": "Ill, and answered HC with no review flag",
    "differential_coverage": "Ill and not found clear: the differential holds the disease",
    "differential_size": "Mean number of names in those differentials",
    "auc_ill": "AUC of ill against healthy",
    "micro_f1": "Accuracy of the label on the four classes (micro-F1)",
    "balanced_accuracy": "Balanced accuracy on the four classes",
    "calibration_error": "Calibration error (ECE) on the four classes",
    "unflagged_share": "Of the four classes, answered with no review flag",
    "unflagged_accuracy": "Accuracy of those",
    "unflagged_accuracy_all_labels": "Accuracy of all answers with no review flag",
    "other_flagged": "Other diseases sent to review",
    "clear_called_covid": "Lesion-free slices of ill patients called COVID-19",
    "dice": "Mean Dice of the outline against the lesion mask",
    "percent_error": "Mean error of percent against the percent column, in points",
    "slice_percent_error": "Mean error of a slice's percent against its mask, in points",
    "patient_percent_error": "Mean error of a patient's percent against the masks, in points",
    "hottest_in_mask": "Hottest point inside the lesion mask",
    "heat_in_mask": "Share of the heat inside the mask",
    "mask_share": "Share of the lung crop that the mask covers (chance)",
}


class Figures(BaseModel):
    """Everything measured on one group of cases."""

    cases: int = Field(description="The answers that count: by default one for each patient.")
    patients: int
    refused: int
    masks: int
    confusion: dict[str, dict[str, int]] = Field(description="By true label, then by answer or `refused`.")
    scores: dict[str, Score]
    finding: Accuracy = Field(description="A finding other than `clear`, as a test for any disease.")
    classes: dict[str, dict[str, Score]] = Field(description="`precision` is the same as `ppv`.")


class Step(BaseModel):
    """A line of the flow table."""

    what: str
    count: int
    left_out: bool = False


class Columns:
    """Cases as arrays. NaN stands where a case has no such value."""

    def __init__(self, cases: Sequence[Scored]) -> None:
        numbers: dict[str, int] = {}
        self.patients = np.array([numbers.setdefault(case.patient, len(numbers)) for case in cases], np.intp)
        self.truth = np.array([TRUTHS.index(case.truth) for case in cases], np.intp)
        self.answer = np.array([ANSWERS.index(case.answer) for case in cases], np.intp)
        self.probabilities = np.array(
            [[case.probabilities.get(label, np.nan) for case in cases] for label in LABELS], np.float64
        ).T
        self.unflagged = np.array([case.unflagged for case in cases], bool)
        self.clear = np.array([case.finding == "clear" for case in cases], bool)
        self.refused = self.said(REFUSED)
        self.classed = self.truth < len(LABELS)
        self.ill = ~self.has(HEALTHY) & ~self.has(CLEAR)
        self.correct = (self.classed & (self.answer == self.truth)) | (self.has(CLEAR) & self.said(HEALTHY))
        answered = self.probabilities[np.arange(len(cases)), self.answer % len(LABELS)]
        self.confidence = np.where(self.refused, np.nan, answered)

    def has(self, truth: str) -> Flags:
        return self.truth == TRUTHS.index(truth)

    def lacks(self, label: str) -> Flags:
        """A label's negatives. A lesion-free slice of an ill patient is neither for nor against HC."""
        return self.ill if label == HEALTHY else ~self.has(label)

    def said(self, answer: str) -> Flags:
        return self.answer == ANSWERS.index(answer)

    def probability(self, label: str) -> NDArray[np.float64]:
        return self.probabilities[:, ANSWERS.index(label)]

    def share(self, hits: Flags, among: Flags) -> Score:
        return scores.share(hits, among, self.patients)

    def accuracy(self, label: str, yes: Flags) -> Accuracy:
        return scores.accuracy(self.has(label), self.lacks(label), yes, ~yes & ~self.refused, self.patients)

    def auc(self, label: str) -> Score:
        return scores.area_under_curve(
            self.has(label), self.lacks(label), self.probability(label), self.patients
        )


def figures_of(cases: Sequence[Scored], per: Per = "patient", resamples: int = 0) -> Figures:
    """Outlines and heatmaps are scored on every slice that has a mask, and the rest on `one_each`."""
    counted = one_each(cases, per)
    columns = Columns(counted)
    matrix = np.zeros((len(TRUTHS), len(ANSWERS)), np.int64)
    np.add.at(matrix, (columns.truth, columns.answer), 1)
    measured = np.array([case.finding is not None for case in counted], bool) | columns.refused
    ill, healthy = columns.ill & measured, columns.has(HEALTHY) & measured
    found = (
        _label_scores(columns, resamples)
        | _differential_scores(counted, columns, ill & ~columns.clear, resamples)
        | outline_scores(cases, resamples)
        | {
            "ill_called_clear": columns.share(columns.clear, ill),
            "healthy_called_clear": columns.share(columns.clear, healthy),
        }
    )
    return Figures(
        cases=len(counted),
        patients=len({case.patient for case in counted}),
        refused=int(columns.refused.sum()),
        masks=sum(case.heat is not None for case in cases),
        confusion={
            truth: dict(zip(ANSWERS, row.tolist(), strict=True))
            for truth, row in zip(TRUTHS, matrix, strict=True)
            if row.any()
        },
        scores={name: found[name] for name in SCORES},
        finding=scores.accuracy(
            ill, healthy, ~columns.clear & ~columns.refused, columns.clear, columns.patients
        ),
        classes={
            label: _class_scores(columns, label)
            for label in LABELS
            if columns.has(label).any() or columns.said(label).any()
        },
    )


def grouped(cases: Sequence[Scored], column: str) -> dict[str, list[Scored]]:
    """By the value of a column. Values that differ only in case are one, under their first spelling."""
    groups: dict[str, list[Scored]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for case in cases:
        value = case.columns.get(column) or NOT_GIVEN
        groups[spellings.setdefault(value.casefold(), value)].append(case)
    return dict(sorted(groups.items()))


def _label_scores(columns: Columns, resamples: int) -> dict[str, Score]:
    classed, correct, unflagged = columns.classed, columns.correct, columns.unflagged
    present = [rows for rows in map(columns.has, LABELS) if rows.any()]
    sensitivities = [metrics.proportion(correct[rows], columns.patients[rows]) for rows in present]
    answered = classed & ~columns.refused
    confidence, right = columns.confidence[answered], correct[answered]
    return {
        "ill_missed_unflagged": columns.share(columns.said(HEALTHY) & unflagged, columns.ill),
        "micro_f1": columns.share(correct, classed),
        "balanced_accuracy": Score.of(metrics.mean_of(sensitivities), total=int(classed.sum())),
        "auc_ill": columns.auc(HEALTHY),
        "calibration_error": scores.resampled(
            lambda rows: metrics.calibration_error(confidence[rows], right[rows]),
            columns.patients[answered],
            resamples,
        ),
        "unflagged_share": columns.share(unflagged, classed),
        "unflagged_accuracy": columns.share(correct, classed & unflagged),
        "unflagged_accuracy_all_labels": columns.share(correct, unflagged),
        "other_flagged": columns.share(~unflagged, columns.has(OTHER)),
        "clear_called_covid": columns.share(columns.said("COVID-19"), columns.has(CLEAR)),
    }


def _differential_scores(
    cases: Sequence[Scored], columns: Columns, among: Flags, resamples: int
) -> dict[str, Score]:
    covered = np.array([case.truth in case.differential for case in cases], bool)
    sizes = np.array([len(case.differential) for case in cases])
    answered = among & ~columns.refused
    return {
        "differential_coverage": columns.share(covered, among),
        "differential_size": scores.mean(sizes[answered], columns.patients[answered], resamples),
    }


def _class_scores(columns: Columns, label: str) -> dict[str, Score]:
    sick, said = columns.has(label), columns.said(label)
    accuracy = columns.accuracy(label, said)
    # F1 is 2J / (1 + J), where J is a share: the hits among the cases that have the label or were given it.
    either = sick | (said & columns.lacks(label))
    overlap = metrics.proportion((sick & said)[either], columns.patients[either])
    f1 = Score.of(metrics.Estimate(*(2 * end / (1 + end) for end in overlap)))
    return dict(accuracy) | {"precision": accuracy.ppv, "f1": f1, "auc": columns.auc(label)}
