"""A candidate and the serving model, side by side on the holdout's whole cases."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from drapnet import metrics
from drapnet.labels import CLASSES, HEALTHY, OTHER, Cause, Label
from drapnet.schema import Finding


class Said(BaseModel):
    """One model's answer on a case. A case that it refused has no label."""

    label: Label | None
    needs_review: bool
    finding: Finding | None = Field(None, description="Null for a refusal, and in older comparisons.")
    differential: list[Cause] = []

    @property
    def clear(self) -> bool:
        return self.finding == "clear" if self.finding else self.label == HEALTHY and not self.needs_review

    def is_right(self, truth: str) -> bool:
        """The model can't name a disease that is none of ours, so it is right if it flags the case."""
        return self.needs_review and not self.clear if truth == OTHER else self.label == truth

    def misses(self, truth: str) -> bool:
        """The worst answer: an ill patient's lungs are called clear."""
        return truth != HEALTHY and self.clear

    def raises_false_alarm(self, truth: str) -> bool:
        return truth == HEALTHY and not self.clear

    def rules_out(self, truth: str) -> bool:
        """It sees disease, and leaves the true one out of the differential."""
        return truth != HEALTHY and bool(self.differential) and truth not in self.differential


class Answers(BaseModel):
    case_id: str
    truth: str
    serving: Said
    candidate: Said


class Judged(Answers):
    patient: str
    """The same for all of one patient's cases."""
    independent: bool = False
    """Whether the label was reached without the model's answer in view."""
    dice: tuple[float, float] | None = None
    """How well the serving model's outlines, and then the candidate's, overlap the readers'."""


class Score(BaseModel):
    """A share with its 95% interval."""

    value: float
    low: float
    high: float


class ScorePair(BaseModel):
    serving: Score
    candidate: Score


class CountPair(BaseModel):
    serving: int = 0
    candidate: int = 0


class ClassRow(BaseModel):
    label: str
    cases: int
    patients: int
    right: CountPair
    sensitivity: ScorePair | None
    """None where the holdout has no case of the class, which is then unchecked."""


class Outlines(BaseModel):
    """The mean Dice against readers' outlines, with each patient counted once."""

    patients: int
    serving: float
    candidate: float


class Recall(BaseModel):
    """How many remembered slices of one class a retrained model and its parent get right."""

    label: str
    slices: int
    parent: int
    candidate: int


class Figures(BaseModel):
    cases: int
    patients: int
    classes: list[ClassRow]
    balanced_accuracy: ScorePair | None = Field(description="The mean sensitivity of the checked classes.")
    gain: Score | None = Field(description="The candidate's balanced accuracy less the serving model's.")
    chance: float = Field(0, description="What the candidate's answers would score on shuffled labels.")
    missed: CountPair = Field(description="Ill cases that were called clear.")
    false_alarms: CountPair = Field(CountPair(), description="Healthy cases that were not called clear.")
    ruled_out: CountPair = Field(CountPair(), description="Ill cases whose differential lacks their disease.")
    reviewed: CountPair


class Comparison(Figures):
    format: Literal[1] = 1
    candidate: str
    serving: str
    independent: Figures | None = Field(None, description="On laboratory, imported and blind labels alone.")
    model_in_view: Figures | None = Field(None, description="On the rest, which flatter the serving model.")
    outlines: Outlines | None = None
    recall: list[Recall]
    deleted: int = Field(0, description="Cases that the serving model learnt from, and that are now deleted.")
    differences: list[Answers] = Field([], description="Of the cases that have not been deleted since.")


def compare(
    candidate: str, serving: str, judged: Sequence[Judged], recall: Sequence[Recall] = (), deleted: int = 0
) -> Comparison:
    whole = _figures(judged)

    def part(independent: bool) -> Figures | None:
        cases = [case for case in judged if case.independent == independent]
        return None if not cases else whole if len(cases) == len(judged) else _figures(cases)

    return Comparison(
        **dict(whole),
        candidate=candidate,
        serving=serving,
        independent=part(True),
        model_in_view=part(False),
        outlines=_outlines(judged),
        recall=list(recall),
        deleted=deleted,
        differences=[Answers(**dict(case)) for case in judged if case.serving != case.candidate],
    )


def _figures(judged: Sequence[Judged]) -> Figures:
    overall = _overall(judged)
    checked = {case.truth for case in judged}
    by_luck = [case.candidate.is_right(label) for label in checked for case in judged]
    return Figures(
        cases=len(judged),
        patients=len({case.patient for case in judged}),
        classes=[_class_row(label, [case for case in judged if case.truth == label]) for label in CLASSES],
        balanced_accuracy=ScorePair(**overall) if judged else None,
        gain=overall.get("gain"),
        chance=max(fmean(by_luck), 1 / len(checked)) if judged else 0,
        missed=_count(judged, Said.misses),
        false_alarms=_count(judged, Said.raises_false_alarm),
        ruled_out=_count(judged, Said.rules_out),
        reviewed=_count(judged, lambda said, _: said.needs_review),
    )


def _count(cases: Sequence[Judged], holds: Callable[[Said, str], bool]) -> CountPair:
    return CountPair(
        serving=sum(holds(case.serving, case.truth) for case in cases),
        candidate=sum(holds(case.candidate, case.truth) for case in cases),
    )


def _class_row(label: str, cases: list[Judged]) -> ClassRow:
    patients = [case.patient for case in cases]

    def score(answers: list[Said]) -> Score:
        return Score(**metrics.proportion([said.is_right(label) for said in answers], patients)._asdict())

    sensitivity = None
    if cases:
        serving, candidate = [case.serving for case in cases], [case.candidate for case in cases]
        sensitivity = ScorePair(serving=score(serving), candidate=score(candidate))
    right = _count(cases, Said.is_right)
    return ClassRow(
        label=label, cases=len(cases), patients=len(set(patients)), right=right, sensitivity=sensitivity
    )


def _outlines(judged: Sequence[Judged]) -> Outlines | None:
    by_patient = defaultdict(list)
    for case in judged:
        if case.dice:
            by_patient[case.patient].append(case.dice)
    if not by_patient:
        return None
    serving, candidate = np.mean([np.mean(own, axis=0) for own in by_patient.values()], axis=0)
    return Outlines(patients=len(by_patient), serving=serving, candidate=candidate)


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
