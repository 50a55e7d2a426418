"""The shape of an evaluation's JSON. A score that the data can't give is null."""

from pydantic import BaseModel

from drapnet.labels import NOTICE
from drapnet.schema import Finding, Probabilities, SkippedFile
from drapnet.validation.figures import Figures, Step
from drapnet.validation.scored import Per
from drapnet.validation.scores import Score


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
    counted_as: int
    """The number of the case that answers for this patient or study."""
    slices: int
    source: str
    truth: str
    answer: str
    probabilities: Probabilities
    finding: Finding | None
    differential: list[str]
    percent: float | None
    review_reasons: list[str]
    in_training: bool
    dice: float | None
    hottest_in_mask: float | None


class Report(BaseModel):
    format: int = 1
    notice: str = NOTICE
    model: str
    split: str | None
    per: Per
    """What gives one answer."""
    warnings: list[str]
    flow: list[Step]
    overlap: Overlap
    overall: Figures
    every_case: Figures | None
    """With each series and picture as an answer of its own, where that differs from `overall`."""
    unseen: Figures | None
    """Without the cases that overlap the training set, where some do and some don't."""
    by_split: dict[str, Figures]
    by_source: dict[str, Figures]
    by: dict[str, dict[str, Figures]]
    """For each column that was asked for, and each of its values."""
    controls: dict[str, Control] | None
    files: Files
    worst_mistakes: list[int]
    cases: list[CaseRow]
