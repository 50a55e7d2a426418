"""The list of studies to read.

A study is led by its series with the most serious finding, and among equals by the one best suited to lungs.
Where a reader may not see the answers, neither the order nor the choice of series depends on them.
"""

from datetime import date
from typing import Annotated, Any, Literal, get_args

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, and_, distinct, exists, false, func, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from drapnet.accounts.roles import may
from drapnet.cases.ranking import CAUSE_BITS, SERIOUSNESS
from drapnet.labels import NOTICE, Cause
from drapnet.reading_room import case_state, permissions
from drapnet.reading_room.text_search import where_found
from drapnet.reading_room.worklist_rows import WorklistRow, study_rows, where_my_vote, where_outdated
from drapnet.schema import Finding
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import StoredFinalLabel, Vote
from drapnet.store.tables.results import Result

Filter = Literal["all", "to_read", "needs_senior", "disputed", "differs", "needs_review", "updated"]
FILTERS: tuple[Filter, ...] = get_args(Filter)
Condition = ColumnElement[bool]
Exact = Annotated[str | None, Field(max_length=200, description="Matched exactly.")]

FEW = 1000
"""So few matches are gathered and then sorted. Among more, walking the list in order fills a page sooner."""

_RIVAL = aliased(Case)
"""Another series of the same study."""


class Listing(BaseModel):
    filter: Filter = "all"
    finding: Finding | None = Field(default=None, description="The study's most serious finding.")
    disease: Cause | None = Field(default=None, description="A disease in the differential.")
    date_from: date | None = Field(default=None, description="The first `day` to list.")
    date_to: date | None = Field(default=None, description="The last `day` to list.")
    limit: int = Field(default=50, ge=1, le=500)
    offset: int = Field(default=0, ge=0, le=10**9)


class Search(Listing):
    text: str = Field(
        default="",
        max_length=300,
        description="Parts of a name, patient id, accession, series, file name or reference; a date; an id.",
    )
    accession: Exact = None
    study_uid: Exact = None
    patient_id: Exact = None


class Worklist(BaseModel):
    cases: list[WorklistRow]
    total: int
    limit: int
    offset: int
    updated: int = Field(description="How many studies the `updated` filter holds for the caller.")
    notice: str = NOTICE


def page(db: Session, user: User, settings: Settings, query: Listing) -> Worklist:
    """The greatest extent first, then the longest wait. For a blind reader, the longest wait alone."""
    hidden = permissions.some_answers_hidden(db, user, settings)
    studies = _Studies(user, settings, hidden, Search(**dict(query)))
    total = studies.count(db)
    listed = studies.ids(few=total <= FEW).offset(query.offset).limit(query.limit)
    ids = list(db.scalars(listed)) if total > query.offset else []
    return Worklist(
        cases=study_rows(db, user, settings, ids),
        total=total,
        limit=query.limit,
        offset=query.offset,
        updated=_Studies(user, settings, hidden, Search(filter="updated")).count(db),
    )


def next_unread(db: Session, user: User, settings: Settings, after: str | None = None) -> str | None:
    """The case to read that follows `after` in the list, or else the first of the list."""
    hidden = permissions.some_answers_hidden(db, user, settings)
    studies = _Studies(user, settings, hidden, Search(filter="to_read"))
    unread = studies.ids().limit(1)
    if after and (current := db.get(Case, after)):
        position = tuple(getattr(current, column.key) for column in studies.order)
        unread = unread.where(Case.id != current.id)
        if following := db.scalar(unread.where(tuple_(*studies.order) > position)):
            return following
    return db.scalar(unread)


class _Studies:
    """One person's list, under one search. `hidden` says that some answers are hidden from that person."""

    def __init__(self, user: User, settings: Settings, hidden: bool, query: Search) -> None:
        self._user, self._settings, self._hidden, self._query = user, settings, hidden, query
        self._to_read = query.filter == "to_read"
        self.order: tuple[InstrumentedAttribute[Any], ...] = (Case.created_at, Case.id)
        if not hidden:
            self.order = (Case.priority, *self.order)

    def ids(self, few: bool = False) -> Select[str]:
        listed = select(Case.id).where(self._listed()).order_by(*self.order)
        if few and not self._to_read:
            matching = aliased(Case)
            return listed.where(Case.id.in_(select(matching.id).where(self._matches(matching))))
        return listed

    def count(self, db: Session) -> int:
        narrowed = self._query.model_dump(exclude={"limit", "offset"}, exclude_defaults=True)
        if not (narrowed or self._hidden) and permissions.sees_every_case(self._user):
            # In this form SQLite walks the index of studies, and need not sort.
            keys = select(Case.study_key).distinct().subquery()
            return db.scalar(select(func.count()).select_from(keys)) or 0
        # Any study with a matching series has a row, so only `to_read` has to find the leading one.
        counted = self._listed() if self._to_read else self._matches(Case)
        return db.scalar(select(func.count(distinct(Case.study_key))).where(counted)) or 0

    def _listed(self) -> Condition:
        """A study is read once, on its leading series. Other filters find whichever series they concern."""
        rival = _RIVAL
        better = tuple_(*self._merits(rival), Case.id) > tuple_(*self._merits(Case), rival.id)
        beaten = exists().where(
            rival.study_key == Case.study_key, rival.id != Case.id, better, self._matches(rival)
        )
        leads = self._matches(Case) & ~beaten
        return self._unread() & leads if self._to_read else leads

    def _merits(self, case: type[Case]) -> list[Any]:
        suited = [case.lung_rank, case.slice_count]
        if permissions.reads_blind(self._user, self._settings):
            return suited
        if self._hidden:
            return [sa.case((self._model_seen(case), case.seriousness), else_=0), *suited]
        return [case.seriousness, *suited]

    def _model_seen(self, case: type[Case]) -> Condition:
        return permissions.where_model_seen(self._user, case, self._settings) if self._hidden else sa.true()

    def _unread(self) -> Condition:
        if not may(self._user, "vote"):
            return false()
        waiting = ["pending", "needs_senior"] if may(self._user, "settle") else ["pending"]
        answered = exists().where(Vote.case_id == Case.id, Vote.reader_id == self._user.id)
        return Case.state.in_(waiting) & ~answered

    def _matches(self, case: type[Case]) -> Condition:
        known = permissions.where_known(self._user, case)
        return and_(known, *self._identity(case), *self._answer(case), *self._filter(case))

    def _identity(self, case: type[Case]) -> list[Condition]:
        query = self._query
        conditions = [where_found(query.text, case)]
        for name in ("accession", "study_uid", "patient_id"):
            if (wanted := getattr(query, name)) is not None:
                # A rival must be looked up by its study: thousands of cases may share an ID such as ANON.
                column = getattr(case, name)
                conditions.append((column.concat("") if case is _RIVAL else column) == wanted)
        if query.date_from:
            conditions.append(case.day >= query.date_from.isoformat().replace("-", ""))
        if query.date_to:
            conditions.append(case.day <= query.date_to.isoformat().replace("-", ""))
        return conditions

    def _answer(self, case: type[Case]) -> list[Condition]:
        """An older result counts by its label, but is never listed as clear, which it did not say."""
        finding, disease = self._query.finding, self._query.disease
        conditions = []
        if disease:
            conditions.append(case.causes.bitwise_and(CAUSE_BITS[disease]) != 0)
        if finding:
            conditions.append(case.seriousness == SERIOUSNESS[finding])
        if finding == "clear":
            conditions.append(case.finding == finding)
        if finding in ("clear", "unsure"):
            other = aliased(Case)
            graver = (other.study_key == case.study_key) & (other.seriousness > case.seriousness)
            seen = permissions.where_known(self._user, other) & self._model_seen(other)
            conditions.append(~exists().where(graver, seen))
        return [*conditions, self._model_seen(case)] if conditions else []

    def _filter(self, case: type[Case]) -> list[Condition]:
        user = self._user
        match self._query.filter:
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
                return [case.needs_review.is_(True), self._model_seen(case)]
            case "updated":
                renewed = select(Result.case_id).group_by(Result.case_id).having(func.count() > 1)
                return [case.id.in_(renewed), exists().where(where_my_vote(user, case), where_outdated(case))]
        return []
