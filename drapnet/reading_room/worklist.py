"""The list of studies to read. A study's row is its series best suited to lungs."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, and_, distinct, exists, false, func, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from drapnet.accounts.roles import may
from drapnet.labels import NOTICE, Label
from drapnet.reading_room import blind, case_state, permissions
from drapnet.reading_room.ballots import Diagnosis
from drapnet.reading_room.views import ConsensusView
from drapnet.schema import ReviewReason
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, StoredFinalLabel, Vote
from drapnet.store.tables.results import Result
from drapnet.store.tables.search import folded

Filter = Literal["all", "to_read", "needs_senior", "disputed", "differs", "needs_review", "updated"]
FILTERS: tuple[Filter, ...] = get_args(Filter)
Condition = ColumnElement[bool]

FEW = 1000
"""So few matches are gathered and then sorted. Among more, walking the list in order fills a page sooner."""


class Listing(BaseModel):
    filter: Filter = "all"
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=10**9)


class Search(Listing):
    text: str = Field(
        "", max_length=200, description="Parts of a name, patient id, accession, date or series."
    )


class WorklistRow(BaseModel):
    id: str
    patient_name: str | None
    patient_id: str | None
    accession: str | None
    study_date: str | None
    series_description: str | None
    slice_count: int
    created_at: datetime
    synthetic: bool
    other_series: list[str] = Field(description="The ids of the study's other cases.")
    model_hidden: bool = False
    label: Label | None
    needs_review: bool | None
    review_reasons: list[ReviewReason]
    consensus: ConsensusView
    my_vote: Diagnosis | Literal["pass"] | None
    updated: bool = Field(description="The case has a newer result than the caller voted on.")


class Worklist(BaseModel):
    cases: list[WorklistRow]
    total: int
    limit: int
    offset: int
    updated: int = Field(description="How many studies the `updated` filter holds for the caller.")
    notice: str = NOTICE


def page(db: Session, user: User, settings: Settings, query: Listing) -> Worklist:
    """Likely disease first, then the longest wait. For a blind reader, the longest wait alone."""
    studies = _Studies(user, settings, query.filter, query.text if isinstance(query, Search) else "")
    total = studies.count(db)
    listed = studies.ids(few=total <= FEW).offset(query.offset).limit(query.limit)
    ids = list(db.scalars(listed)) if total > query.offset else []
    return Worklist(
        cases=_rows(db, user, settings, ids),
        total=total,
        limit=query.limit,
        offset=query.offset,
        updated=_Studies(user, settings, "updated").count(db),
    )


def next_unread(db: Session, user: User, settings: Settings, after: str | None = None) -> str | None:
    """The case to read that follows `after` in the list, or else the first of the list."""
    studies = _Studies(user, settings, "to_read")
    unread = studies.ids().limit(1)
    if after and (current := db.get(Case, after)):
        unread = unread.where(Case.study_key != current.study_key)
        position = tuple(getattr(current, column.key) for column in studies.order)
        if following := db.scalar(unread.where(tuple_(*studies.order) > position)):
            return following
    return db.scalar(unread)


class _Studies:
    """One person's list, under one filter and search."""

    def __init__(self, user: User, settings: Settings, name: Filter, text: str = "") -> None:
        self._user, self._settings, self._name, self._text = user, settings, name, text
        self.order: tuple[InstrumentedAttribute[Any], ...] = (Case.created_at, Case.id)
        if not permissions.reads_blind(user, settings):
            self.order = (Case.priority, *self.order)

    def ids(self, few: bool = False) -> Select[str]:
        listed = select(Case.id).where(self._listed()).order_by(*self.order)
        if few and self._name != "to_read":
            matching = aliased(Case)
            return listed.where(Case.id.in_(select(matching.id).where(self._matches(matching))))
        return listed

    def count(self, db: Session) -> int:
        if self._name == "all" and not self._text and permissions.sees_every_case(self._user):
            # In this form SQLite walks the index of studies, and need not sort.
            return (
                db.scalar(select(func.count()).select_from(select(Case.study_key).distinct().subquery())) or 0
            )
        # Any study with a matching series has a row, so only `to_read` has to find the leading one.
        counted = self._listed() if self._name == "to_read" else self._matches(Case)
        return db.scalar(select(func.count(distinct(Case.study_key))).where(counted)) or 0

    def _listed(self) -> Condition:
        """A study is read once, on its best series. Other filters find whichever series they concern."""
        rival = aliased(Case)
        better = tuple_(rival.lung_rank, rival.slice_count, Case.id) > tuple_(
            Case.lung_rank, Case.slice_count, rival.id
        )
        beaten = exists().where(
            rival.study_key == Case.study_key, rival.id != Case.id, better, self._matches(rival)
        )
        leads = self._matches(Case) & ~beaten
        return self._unread() & leads if self._name == "to_read" else leads

    def _unread(self) -> Condition:
        if not may(self._user, "vote"):
            return false()
        waiting = ["pending", "needs_senior"] if may(self._user, "settle") else ["pending"]
        return Case.state.in_(waiting) & ~exists().where(
            Vote.case_id == Case.id, Vote.reader_id == self._user.id
        )

    def _matches(self, case: type[Case]) -> Condition:
        conditions = [permissions.where_known(self._user, case), *self._filter(case)]
        if self._text.strip():
            words = folded(self._text).split()
            conditions += [case.search_text.contains(word) for word in words] or [false()]
        return and_(*conditions)

    def _filter(self, case: type[Case]) -> list[Condition]:
        user = self._user
        match self._name:
            case "needs_senior":
                return [case.state == "needs_senior", case_state.where_senior_left(case)]
            case "disputed":
                return [
                    case.state.in_(["needs_senior", "disputed"]),
                    case_state.state_now(case) == "disputed",
                ]
            case "differs":
                differs = exists().where(
                    StoredFinalLabel.case_id == case.id, StoredFinalLabel.label != case.label
                )
                return [differs, permissions.where_label_seen(user, case)]
            case "needs_review":
                return [case.needs_review.is_(True), permissions.where_model_seen(user, case, self._settings)]
            case "updated":
                renewed = select(Result.case_id).group_by(Result.case_id).having(func.count() > 1)
                return [case.id.in_(renewed), exists().where(_my_vote(user, case), _outdated(case))]
        return []


def _my_vote(user: User, case: type[Case]) -> Condition:
    return (Vote.case_id == case.id) & (Vote.reader_id == user.id) & Vote.standing.is_(True)


def _outdated(case: type[Case]) -> Condition:
    return (Vote.result_id != case.result_id) & (Vote.label != PASS)


def _rows(db: Session, user: User, settings: Settings, ids: list[str]) -> list[WorklistRow]:
    found = (
        select(Case.id, Case.patient_name, Case.patient_id, Case.accession, Case.study_date, Case.study_key)
        .add_columns(Case.series_description, Case.slice_count, Case.created_at, Case.synthetic)
        .add_columns(Case.label, Case.needs_review, Result.review_reasons)
        .add_columns(case_state.state_now(Case).label("state"), StoredFinalLabel.label.label("final_label"))
        .add_columns(Vote.label.label("my_vote"), func.coalesce(_outdated(Case), false()).label("updated"))
        .select_from(Case)
        .join(Result, Result.id == Case.result_id)
        .outerjoin(StoredFinalLabel, StoredFinalLabel.case_id == Case.id)
        .outerjoin(Vote, _my_vote(user, Case))
        .where(Case.id.in_(ids))
    )
    by_id = {row.id: row for row in db.execute(found)}
    series: dict[str, list[str]] = {row.study_key: [] for row in by_id.values()}
    siblings = select(Case.study_key, Case.id).where(
        Case.study_key.in_(series), permissions.where_known(user, Case)
    )
    for study_key, case_id in db.execute(siblings.order_by(Case.lung_rank.desc())):
        series[study_key].append(case_id)
    allowed_by_case = permissions.for_cases(db, user, ids, settings)
    rows = []
    for row in (by_id[one] for one in ids if one in by_id):
        seen = allowed_by_case[row.id]
        body = row._asdict() | {
            "other_series": [one for one in series[row.study_key] if one != row.id],
            "consensus": {"state": row.state, "label": row.final_label if seen.label else None},
        }
        whole = WorklistRow.model_validate(body)
        rows.append(whole if seen.model else blind.without_model(whole))
    return rows
