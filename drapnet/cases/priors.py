"""A patient's other studies, and how the extent changed between each of them and this case.

The caller says which cases the person knows of, and whose answers they may see.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from drapnet import wording
from drapnet.cases import header_values
from drapnet.cases.scans import details_of
from drapnet.diagnosis.review import TECHNICAL
from drapnet.files.patients import same_patient
from drapnet.schema import Finding
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result

MOST_CASES = 200
"""Of one patient, the newest. Each series is a case."""

Order = Literal["earlier", "later", "unknown"]
_SERIOUSNESS: dict[Finding | None, int] = {None: 0, "clear": 1, "unsure": 2, "abnormal": 3}


class Change(BaseModel):
    """The later scan minus the earlier. Where their order is unknown, this case minus the other."""

    percent: float = Field(description="In percentage points of the lungs.")
    ml: float
    text: str = Field(examples=["+7.5 points, +300 mL"])


class Prior(BaseModel):
    """Another study of the same patient, by its series with the most serious finding."""

    id: str
    study_date: str | None
    series_description: str | None
    slice_count: int
    order: Order = Field(description="Whether it was scanned before or after this case.")
    model_hidden: bool = False
    finding: Finding | None = None
    headline: str | None = None
    opacity_percent: float | None = None
    opacity_ml: float | None = None
    change: Change | None = Field(default=None, description="Null unless both scans measure the whole lungs.")


@dataclass(frozen=True)
class History:
    priors: list[Prior]
    """Oldest first, and those without a date before them."""
    comparison: str | None
    """A sentence on the change since the latest earlier scan that can be compared."""


@dataclass(frozen=True)
class Visit:
    """A case, with what a comparison needs to know of it."""

    case: Case
    reasons: frozenset[str]

    @property
    def day(self) -> date | None:
        return header_values.day(self.case.study_date)

    @property
    def time(self) -> str:
        return details_of(self.case).study_time.strip().replace(":", "")

    @property
    def extent(self) -> tuple[float, float] | None:
        """Percent and millilitres of the whole lungs. A part of them says nothing about a change."""
        percent, millilitres = self.case.opacity_percent, self.case.opacity_ml
        if percent is None or millilitres is None or "partial_lungs" in self.reasons:
            return None
        return percent, millilitres


def other_visits(db: Session, case: Case, known: ColumnElement[bool]) -> list[Visit]:
    """The patient's cases from other studies. A placeholder ID has no `patient_key`, and so has none."""
    if case.patient_key is None:
        return []
    query = (
        select(Case, Result.review_reasons)
        .join(Result, Result.id == Case.result_id)
        .where(Case.patient_key == case.patient_key, Case.synthetic == case.synthetic, known)
        .order_by(Case.created_at.desc())
        .limit(MOST_CASES)
    )
    return [
        Visit(other, frozenset(reason["code"] for reason in reasons))
        for other, reasons in db.execute(query)
        if other.study_key != case.study_key
        and _study(other) != _study(case)
        and same_patient(details_of(case), details_of(other))
    ]


def history(now: Visit, others: Sequence[Visit], answered: Collection[str]) -> History:
    """Only the answers of the cases in `answered` are read, even to choose a study's series."""

    def rank(visit: Visit) -> tuple[object, ...]:
        case = visit.case
        answer = (_SERIOUSNESS[case.finding], bool(visit.extent)) if case.id in answered else ()
        return answer, case.lung_rank, case.slice_count, case.id

    leading = {_study(visit.case): visit for visit in sorted(others, key=rank)}
    visits = sorted(leading.values(), key=lambda visit: (visit.day or date.min, visit.time, visit.case.id))
    priors = [_prior(now, visit, visit.case.id in answered) for visit in visits]
    seen = [visit for visit in reversed(visits) if visit.case.id in answered]
    sentences = (
        _comparison(now, visit)
        for order in ("earlier", "unknown")
        for visit in seen
        if _order(now, visit) == order
    )
    return History(priors, next(filter(None, sentences), None))


def _study(case: Case) -> tuple[str, str | None]:
    """The UID also joins the series whose headers spell the patient's name differently."""
    return case.study_uid or case.study_key, case.study_date


def _order(now: Visit, other: Visit) -> Order:
    if now.day and other.day and now.day != other.day:
        return "earlier" if other.day < now.day else "later"
    if now.day and other.day and now.time and other.time and now.time != other.time:
        return "earlier" if other.time < now.time else "later"
    return "unknown"


def _prior(now: Visit, other: Visit, answered: bool) -> Prior:
    case = other.case
    prior = Prior(
        id=case.id,
        study_date=case.study_date,
        series_description=case.series_description,
        slice_count=case.slice_count,
        order=_order(now, other),
        model_hidden=not answered,
    )
    if not answered:
        return prior
    prior.finding, prior.opacity_percent, prior.opacity_ml = (
        case.finding,
        case.opacity_percent,
        case.opacity_ml,
    )
    prior.headline = wording.headline(case.finding, case.opacity_percent, case.opacity_ml)
    if other.extent and now.extent:
        before, after = (now.extent, other.extent) if prior.order == "later" else (other.extent, now.extent)
        points, millilitres = round(after[0] - before[0], 2), round(after[1] - before[1], 1)
        prior.change = Change(percent=points, ml=millilitres, text=wording.change_text(points, millilitres))
    return prior


def _comparison(now: Visit, other: Visit) -> str | None:
    if not (other.extent and now.extent):
        return None
    return wording.comparison(
        other.day if _order(now, other) == "earlier" else None,
        other.extent,
        now.extent,
        both_clear=now.case.finding == other.case.finding == "clear",
        doubtful=bool(TECHNICAL & (now.reasons | other.reasons)),
    )
