"""The scores of a group of cases."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from drapnet import metrics
from drapnet.labels import CLEAR, HEALTHY, LABELS, OTHER
from drapnet.metrics import NO_ANSWER, Rows, share
from training.evaluation.cases import Case
from training.evaluation.report import REFUSED, Figures, Score

TRUTHS = (*LABELS, OTHER, CLEAR)
ANSWERS = (*LABELS, REFUSED)
CLASS_SCORES = ("sensitivity", "precision", "f1", "auc")
HC, COVID = LABELS.index(HEALTHY), LABELS.index("COVID-19")

SCORES = {
    "ill_missed_unflagged": "Ill cases, other diseases included, answered HC with no review flag",
    "micro_f1": "Micro-F1 (accuracy)",
    "balanced_accuracy": "Balanced accuracy",
    "auc_ill": "AUC of ill against HC",
    "calibration_error": "Calibration error (ECE)",
    "unflagged_share": "Cases answered with no review flag",
    "unflagged_accuracy": "Accuracy of those",
    "unflagged_accuracy_all_labels": "The same, with other and clear cases counted",
    "other_flagged": "Other diseases sent to review",
    "clear_called_covid": "Clear slices called COVID-19",
    "hottest_in_mask": "Hottest point inside the lesion mask",
    "heat_in_mask": "Share of the heat inside the mask",
    "mask_share": "Share of the lung crop that the mask covers (chance)",
}


class Columns:
    """Cases as arrays, which can be resampled quickly. NaN stands where a case has no such value."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.truth = np.array([TRUTHS.index(case.truth) for case in cases])
        self.answer = np.array([ANSWERS.index(case.answer) for case in cases])
        self.probabilities = np.array(
            [[case.probabilities.get(label, np.nan) for label in LABELS] for case in cases]
        )
        self.confidence = np.array([case.confidence for case in cases])
        self.unflagged = np.array([case.unflagged for case in cases])
        self.correct = np.array([case.correct for case in cases])
        self.masks = np.array([case.heat or (np.nan,) * 3 for case in cases])
        self.classed = self.truth < len(LABELS)
        self.answered = self.classed & (self.answer != NO_ANSWER)

    def measure(self, rows: Rows) -> dict[str, float]:
        classed, answered = rows[self.classed[rows]], rows[self.answered[rows]]
        other, clear = (rows[self.truth[rows] == TRUTHS.index(label)] for label in (OTHER, CLEAR))
        ill = np.concatenate([classed[self.truth[classed] != HC], other])
        matrix = metrics.confusion(self.truth[classed], self.answer[classed])
        truth, probabilities = self.truth[answered], self.probabilities[answered]
        hottest, heat, area = (share(column[~np.isnan(column)]) for column in self.masks[rows].T)
        aucs = np.array([metrics.auc(truth == index, column) for index, column in enumerate(probabilities.T)])
        return {
            "ill_missed_unflagged": share((self.answer[ill] == HC) & self.unflagged[ill]),
            "micro_f1": metrics.micro_f1(matrix),
            "balanced_accuracy": metrics.balanced_accuracy(matrix),
            "auc_ill": aucs[HC],
            "calibration_error": metrics.calibration_error(self.confidence[answered], self.correct[answered]),
            "unflagged_share": share(self.unflagged[classed]),
            "unflagged_accuracy": share(self.correct[classed[self.unflagged[classed]]]),
            "unflagged_accuracy_all_labels": share(self.correct[rows[self.unflagged[rows]]]),
            "other_flagged": share(~self.unflagged[other]),
            "clear_called_covid": share(self.answer[clear] == COVID),
            "hottest_in_mask": hottest,
            "heat_in_mask": heat,
            "mask_share": area,
        } | {
            f"{label} {name}": values[index]
            for name, values in zip(CLASS_SCORES, (*metrics.class_scores(matrix), aucs), strict=True)
            for index, label in enumerate(LABELS)
        }


def figures_of(cases: Sequence[Case], resamples: int) -> Figures:
    patients = [case.patient for case in cases]
    found = metrics.estimates(Columns(cases).measure, patients, resamples)
    counts = Counter((case.truth, case.answer) for case in cases)
    present = [truth for truth in TRUTHS if any(counts[truth, answer] for answer in ANSWERS)]
    return Figures(
        cases=len(cases),
        patients=len(set(patients)),
        refused=sum(case.answer == REFUSED for case in cases),
        masks=sum(case.heat is not None for case in cases),
        confusion={truth: {answer: counts[truth, answer] for answer in ANSWERS} for truth in present},
        scores={name: Score.of(found[name]) for name in SCORES},
        classes={
            label: {name: Score.of(found[f"{label} {name}"]) for name in CLASS_SCORES}
            for label in LABELS
            if label in present
        },
    )
