"""A candidate and the serving model, side by side on the holdout's whole cases."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal

import numpy as np
from pydantic import BaseModel

from drapnet import metrics
from drapnet.labels import CLASSES, HEALTHY, OTHER, Label

Z = NormalDist().inv_cdf(0.975)


class Said(BaseModel):
    """One model's answer on a case. A case that it refused has no label."""

    label: Label | None
    needs_review: bool

    def is_right(self, truth: str) -> bool:
        """The right answer to a disease that is none of ours is to ask for review."""
        return self.needs_review if truth == OTHER else self.label == truth

    def misses(self, truth: str) -> bool:
        """The worst answer: an ill patient is called healthy, and no one is asked to look."""
        return truth != HEALTHY and self.label == HEALTHY and not self.needs_review


class Judged(BaseModel):
    case_id: str
    patient: str
    """The same for all of one patient's cases. It is one of their case ids."""
    truth: str
    serving: Said
    candidate: Said


class Score(BaseModel):
    """A share with its 95% interval."""

    value: float
    low: float
    high: float


class ScorePair(BaseModel):
    serving: Score
    candidate: Score


class CountPair(BaseModel):
    serving: int
    candidate: int


class ClassRow(BaseModel):
    label: str
    cases: int
    patients: int
    right: CountPair
    sensitivity: ScorePair | None
    """None where the holdout has no case of the class, which is then unchecked."""


class Recall(BaseModel):
    """How many remembered slices of one class a retrained model and its parent get right."""

    label: str
    slices: int
    parent: int
    candidate: int


class Comparison(BaseModel):
    format: Literal[1] = 1
    candidate: str
    serving: str
    cases: int
    patients: int
    classes: list[ClassRow]
    balanced_accuracy: ScorePair | None
    """The mean sensitivity of the checked classes."""
    gain: Score | None
    """The candidate's balanced accuracy less the serving model's."""
    missed: CountPair
    reviewed: CountPair
    differences: list[Judged]
    recall: list[Recall]


def compare(
    candidate: str, serving: str, judged: Sequence[Judged], recall: Sequence[Recall] = ()
) -> Comparison:
    overall = _overall(judged)
    return Comparison(
        candidate=candidate,
        serving=serving,
        cases=len(judged),
        patients=len({case.patient for case in judged}),
        classes=[_class_row(label, [case for case in judged if case.truth == label]) for label in CLASSES],
        balanced_accuracy=ScorePair(serving=overall["serving"], candidate=overall["candidate"])
        if judged
        else None,
        gain=overall.get("gain"),
        missed=CountPair(
            serving=sum(case.serving.misses(case.truth) for case in judged),
            candidate=sum(case.candidate.misses(case.truth) for case in judged),
        ),
        reviewed=CountPair(
            serving=sum(case.serving.needs_review for case in judged),
            candidate=sum(case.candidate.needs_review for case in judged),
        ),
        differences=[case for case in judged if case.serving != case.candidate],
        recall=list(recall),
    )


def _class_row(label: str, cases: list[Judged]) -> ClassRow:
    patients = len({case.patient for case in cases})
    right = CountPair(
        serving=sum(case.serving.is_right(label) for case in cases),
        candidate=sum(case.candidate.is_right(label) for case in cases),
    )
    row = ClassRow(label=label, cases=len(cases), patients=patients, right=right, sensitivity=None)
    if cases:
        row.sensitivity = ScorePair(
            serving=_wilson(right.serving / len(cases), patients),
            candidate=_wilson(right.candidate / len(cases), patients),
        )
    return row


def _wilson(share: float, patients: int) -> Score:
    """Resampling would call three right of three a certainty. One patient's cases count as one trial."""
    widening = Z**2 / patients
    middle = (share + widening / 2) / (1 + widening)
    reach = Z * ((share * (1 - share) + widening / 4) / patients) ** 0.5 / (1 + widening)
    return Score(value=share, low=max(middle - reach, 0), high=min(middle + reach, 1))


def _overall(judged: Sequence[Judged]) -> dict[str, Score]:
    if not judged:
        return {}
    truth = np.array([CLASSES.index(case.truth) for case in judged])
    serving = np.array([case.serving.is_right(case.truth) for case in judged])
    candidate = np.array([case.candidate.is_right(case.truth) for case in judged])

    def measure(rows: metrics.Rows) -> dict[str, float]:
        sizes = np.bincount(truth[rows])
        old, new = (
            metrics.share(np.bincount(truth[rows], right[rows])[sizes > 0] / sizes[sizes > 0])
            for right in (serving, candidate)
        )
        return {"serving": old, "candidate": new, "gain": new - old}

    found = metrics.estimates(measure, [case.patient for case in judged])
    return {
        # One patient gives no interval, so it is the whole range.
        name: Score(
            value=value, low=np.nan_to_num(low, nan=-(name == "gain")), high=np.nan_to_num(high, nan=1)
        )
        for name, (value, low, high) in found.items()
    }
