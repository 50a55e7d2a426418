"""The shape of an evaluation's JSON. A score that the data can't give is null."""

import math
from typing import Self

from pydantic import BaseModel

from drapnet.labels import NOTICE
from drapnet.metrics import Estimate
from drapnet.schema import Probabilities, SkippedFile

REFUSED = "refused"


class Score(BaseModel):
    """A score with its 95% interval, from resampling patients."""

    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        value, low, high = (None if math.isnan(number) else round(number, 4) for number in estimate)
        return cls(value=value, low=low, high=high)


class Figures(BaseModel):
    """Everything measured on one group of cases."""

    cases: int
    patients: int
    refused: int
    masks: int
    confusion: dict[str, dict[str, int]]
    """True label -> answer or REFUSED -> cases."""
    scores: dict[str, Score]
    classes: dict[str, dict[str, Score]]


class Control(BaseModel):
    slices: int
    score: Score


class Overlap(BaseModel):
    """What the model had met in training."""

    pictures: int
    patients: int
    cases: int


class Files(BaseModel):
    total: int
    refused: list[SkippedFile]


class CaseRow(BaseModel):
    number: int
    file: str
    """The case's first file."""
    slices: int
    source: str
    truth: str
    answer: str
    probabilities: Probabilities
    review_reasons: list[str]
    in_training: bool
    hottest_in_mask: float | None


class Report(BaseModel):
    format: int = 1
    notice: str = NOTICE
    model: str
    split: str | None
    warnings: list[str]
    overlap: Overlap
    overall: Figures
    unseen: Figures | None
    """Without the cases that overlap the training set, where some do and some don't."""
    by_split: dict[str, Figures]
    by_source: dict[str, Figures]
    controls: dict[str, Control] | None
    files: Files
    worst_mistakes: list[int]
    cases: list[CaseRow]
