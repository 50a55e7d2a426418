"""A case in one line, as the worklist and the list of uploads show it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Row, false, func, select
from sqlalchemy.orm import Session

from drapnet import wording
from drapnet.labels import Cause, Label
from drapnet.reading_room import blind, case_state, permissions
from drapnet.reading_room.ballots import Diagnosis
from drapnet.reading_room.views import ConsensusView
from drapnet.schema import Finding, ReviewReason
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, StoredFinalLabel, Vote
from drapnet.store.tables.results import Result


class CaseLine(BaseModel):
    id: str
    patient_name: str | None
    patient_id: str | None
    file_name: str | None = Field(description="Of a picture, a volume, or DICOM that names no patient.")
    reference: str | None
    accession: str | None
    study_uid: str | None
    study_date: str | None
    day: str = Field(description="YYYYMMDD: the study date, or else the day of arrival. Filters use it.")
    series_description: str | None
    slice_count: int
    created_at: datetime
    synthetic: bool
    model_hidden: bool = False
    finding: Finding | None
    headline: str | None
    impression: str | None
    opacity_percent: float | None
    opacity_ml: float | None
    differential: list[Cause] | None
    label: Label | None
    needs_review: bool | None
    review_reasons: list[ReviewReason]
    consensus: ConsensusView
    my_vote: Diagnosis | Literal["pass"] | None
    updated: bool = Field(description="The case has a newer result than the caller voted on.")


class WorklistRow(CaseLine):
    """A study. The model's answer is the most serious one among its series."""

    other_series: list[str] = Field(description="The ids of the study's other cases.")
    answer_from: str | None = Field(
        default=None, description="The id of the series with that answer, where it is not `id`."
    )


_COPIED = [name for name in CaseLine.model_fields if name in Case.__table__.columns]
_ANSWER = CaseLine.model_fields.keys() - blind.SHOWN - blind.SAID_BY_PEOPLE


def where_my_vote(user: User, case: type[Case]) -> ColumnElement[bool]:
    return (Vote.case_id == case.id) & (Vote.reader_id == user.id) & Vote.standing.is_(True)


def where_outdated(case: type[Case]) -> ColumnElement[bool]:
    return (Vote.result_id != case.result_id) & (Vote.label != PASS)


def case_lines(db: Session, user: User, settings: Settings, ids: Sequence[str]) -> dict[str, CaseLine]:
    """By id, for cases that this person knows of. One that was just deleted is left out."""
    allowed = permissions.for_cases(db, user, ids, settings)
    return {row.id: _line(row, allowed[row.id]) for row in _stored(db, user, Case.id.in_(ids))}


def study_rows(db: Session, user: User, settings: Settings, ids: Sequence[str]) -> list[WorklistRow]:
    """A row for each of these leading series, in their order."""
    keys = list(db.scalars(select(Case.study_key).where(Case.id.in_(ids))))
    siblings = select(Case.id, Case.study_key, Case.seriousness).order_by(Case.lung_rank.desc(), Case.id)
    series = db.execute(siblings.where(Case.study_key.in_(keys), permissions.where_known(user, Case))).all()
    studies = defaultdict(list)
    for one in series:
        studies[one.study_key].append(one)
    leaders, wanted = {one.id: one for one in series}, set(ids)
    graver = {
        lead.id: [one for one in studies[lead.study_key] if one.seriousness > lead.seriousness]
        for lead in series
        if lead.id in wanted
    }
    lines = case_lines(db, user, settings, [*ids, *(one.id for some in graver.values() for one in some)])
    rows = []
    for line in (lines[one] for one in ids if one in lines and one in graver):
        body = dict(line)
        shown = [one for one in graver[line.id] if one.id in lines and not lines[one.id].model_hidden]
        if shown and not line.model_hidden:
            gravest = lines[max(shown, key=lambda one: one.seriousness).id]
            body |= {name: getattr(gravest, name) for name in _ANSWER} | {"answer_from": gravest.id}
        others = [one.id for one in studies[leaders[line.id].study_key] if one.id != line.id]
        rows.append(WorklistRow(**body, other_series=others))
    return rows


def _stored(db: Session, user: User, wanted: ColumnElement[bool]) -> Sequence[Row[Any]]:
    found = (
        select(*(getattr(Case, name) for name in _COPIED), Result.review_reasons)
        .add_columns(case_state.state_now(Case).label("state"), StoredFinalLabel.label.label("final_label"))
        .add_columns(
            Vote.label.label("my_vote"), func.coalesce(where_outdated(Case), false()).label("updated")
        )
        .select_from(Case)
        .join(Result, Result.id == Case.result_id)
        .outerjoin(StoredFinalLabel, StoredFinalLabel.case_id == Case.id)
        .outerjoin(Vote, where_my_vote(user, Case))
    )
    return db.execute(found.where(wanted)).all()


def _line(row: Row[Any], seen: permissions.Permissions) -> CaseLine:
    line = CaseLine(
        **row._asdict(),
        headline=wording.headline(row.finding, row.opacity_percent, row.opacity_ml),
        impression=wording.impression(row.differential, row.label),
        consensus=ConsensusView(state=row.state, label=row.final_label if seen.label else None),
    )
    return line if seen.model else blind.without_model(line)
