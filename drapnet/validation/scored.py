"""One labelled case with the model's answer, and the rule that leaves one answer for each patient."""

import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from drapnet.labels import CLEAR, HEALTHY, OTHER
from drapnet.schema import Finding

REFUSED = "refused"

Per = Literal["patient", "study", "case"]

_NOTHING: Mapping[Any, Any] = MappingProxyType({})
_MOST_SERIOUS_FIRST = {"abnormal": 0, "unsure": 1, None: 2, "clear": 3}


class HeatScore(NamedTuple):
    hottest_in_mask: float
    heat_in_mask: float
    mask_share: float


class Outline(NamedTuple):
    """Pixels of one slice: the model's outline against a reference mask."""

    lung: int
    opacity: int
    true_lung: int
    true_opacity: int
    overlap: int


class Scored(NamedTuple):
    name: str
    """The case's first file, or its id."""
    truth: str
    patient: str
    study: str = ""
    date: str = ""
    """Of the study, as YYYYMMDD."""
    suitability: float = 0.0
    slices: int = 0
    answer: str = REFUSED
    probabilities: Mapping[Any, float] = _NOTHING
    finding: Finding | None = None
    differential: tuple[str, ...] = ()
    percent: float | None = None
    review_reasons: tuple[str, ...] = ()
    in_training: bool = False
    columns: Mapping[str, str] = _NOTHING
    """What the cases can be grouped by."""
    heat: HeatScore | None = None
    outlines: tuple[Outline, ...] = ()
    percent_errors: tuple[float, ...] = ()
    """The model's percent less a radiologist's estimate, in points."""

    @property
    def unflagged(self) -> bool:
        """The model answered, and asked no one to check."""
        return self.answer != REFUSED and not self.review_reasons

    @property
    def correct(self) -> bool:
        """A clear slice should read HC. No label is right for another disease."""
        return self.answer == (HEALTHY if self.truth == CLEAR else self.truth)

    @property
    def confidence(self) -> float:
        """The probability of the answer, which a refused case does not have."""
        return self.probabilities.get(self.answer, math.nan)

    @property
    def harm(self) -> tuple[bool, bool, float] | None:
        """Orders mistakes: unflagged first, then missed disease, then by confidence. None for no mistake.

        The right answer to another disease, such as a cancer, is to ask for review.
        """
        if self.correct or self.answer == REFUSED or (self.truth == OTHER and not self.unflagged):
            return None
        return self.unflagged, self.answer == HEALTHY, self.confidence


def unit_of(case: Scored, per: Per) -> tuple[object, ...]:
    """Equal for the cases that give one answer together. A patient counts once under each of their labels."""
    if per == "case":
        return (id(case),)
    return case.truth, case.patient, case.study if per == "study" else ""


def one_each(cases: Iterable[Scored], per: Per = "patient") -> list[Scored]:
    """The case that answers for each patient or study, in the order given. The truth plays no part."""
    chosen: dict[tuple[object, ...], Scored] = {}
    for case in cases:
        unit = unit_of(case, per)
        if (rival := chosen.get(unit)) is None or _rank(case) < _rank(rival):
            chosen[unit] = case
    return list(chosen.values())


def _rank(case: Scored) -> tuple[Any, ...]:
    """The first study, and in it the most serious finding, as the worklist shows a study."""
    return (
        case.answer == REFUSED,
        (not case.date, case.date),
        _MOST_SERIOUS_FIRST[case.finding],
        -case.suitability,
        -case.slices,
        -(case.percent or 0),
        case.probabilities.get(HEALTHY, 1),
        case.name,
    )
