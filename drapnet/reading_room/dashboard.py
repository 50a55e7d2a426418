"""The dashboard's figures. Synthetic cases never count."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, extract, func, select
from sqlalchemy.orm import Session, aliased

from drapnet.labels import LABELS, OTHER
from drapnet.reading_room import case_state, permissions
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import Feedback, StoredFinalLabel, Vote
from drapnet.store.tables.uploads import Upload

DIAGNOSES = (*LABELS, OTHER)
Counted = ColumnElement[bool]


class Comparison(BaseModel):
    cases: int
    agreed: int
    confusion: list[list[int]] = Field(description="Rows are the final `labels`, columns the `model_labels`.")


class Month(Comparison):
    month: str = Field(examples=["2026-03"], description="When the cases arrived, in UTC.")


class Agreement(BaseModel):
    pairs: int
    observed: float | None = Field(description="The share of pairs that agree.")
    kappa: float | None = Field(description="Null where chance alone would give full agreement.")


class ReaderPair(Agreement):
    first: str
    second: str


class Wait(BaseModel):
    cases: int
    median_seconds: float | None
    p90_seconds: float | None


class Turnaround(BaseModel):
    """From the upload's arrival. Imported cases are left out."""

    to_answer: Wait
    to_first_vote: Wait
    to_final: Wait


class FeedbackCounts(BaseModel):
    right: int
    wrong: int
    helped: int
    misled: int


class Dashboard(BaseModel):
    labels: list[str] = list(DIAGNOSES)
    model_labels: list[str] = list(LABELS)
    cases: int
    states: dict[str, int]
    final: int
    agreed: int
    confusion: list[list[int]] = Field(description="The sum of the months.")
    months: list[Month]
    agreement: Agreement = Field(description="Fleiss' kappa, over each case's first two independent votes.")
    readers: list[ReaderPair] = Field(description="Cohen's kappa over the same votes, for each two readers.")
    turnaround: Turnaround
    feedback: FeedbackCounts


def kappa(counts: NDArray[Any]) -> float | None:
    """Cohen's kappa of a square table. On `table + table.T` it is Fleiss' kappa for two votes a case."""
    total = counts.sum()
    by_chance = counts.sum(0) @ counts.sum(1)
    return (
        None
        if by_chance == total**2
        else float((total * counts.trace() - by_chance) / (total**2 - by_chance))
    )


def dashboard(db: Session, user: User, days: int | None = None) -> Dashboard:
    """Over the cases that arrived in the last `days`, or over all.

    A figure that is made of labels counts only the cases whose votes `user` may see.
    """
    counted = ~Case.synthetic
    if days is not None:
        counted &= Case.created_at >= now() - timedelta(days=days)
    states = dict.fromkeys(("pending", "needs_senior", "final", "disputed"), 0)
    each = select(case_state.state_now(Case).label("state")).where(counted).subquery()
    states.update(db.execute(select(each.c.state, func.count()).group_by(each.c.state)).all())
    seen = counted & permissions.where_label_seen(user, Case)
    months = _months(db, seen)
    overall = sum(months.values(), _table(len(LABELS)))
    pairs = _pairs(db, seen)
    pooled = sum(pairs.values(), _table(len(DIAGNOSES)))
    return Dashboard(
        cases=sum(states.values()),
        states=states,
        final=overall.sum(),
        agreed=overall.trace(),
        confusion=overall.tolist(),
        months=[
            Month(month=month, cases=counts.sum(), agreed=counts.trace(), confusion=counts.tolist())
            for month, counts in sorted(months.items())
        ],
        agreement=Agreement(**_observed(pooled), kappa=kappa(pooled + pooled.T)),
        readers=[
            ReaderPair(first=first, second=second, **_observed(counts), kappa=kappa(counts))
            for (first, second), counts in sorted(pairs.items())
        ],
        turnaround=_turnaround(db, counted),
        feedback=_feedback(db, seen),
    )


def _table(columns: int) -> NDArray[np.int64]:
    return np.zeros((len(DIAGNOSES), columns), np.int64)


def _observed(counts: NDArray[np.int64]) -> dict[str, Any]:
    return {"pairs": counts.sum(), "observed": counts.trace() / counts.sum() if counts.any() else None}


def _months(db: Session, counted: Counted) -> dict[str, NDArray[np.int64]]:
    keys = (
        extract("year", Case.created_at),
        extract("month", Case.created_at),
        StoredFinalLabel.label,
        StoredFinalLabel.model_label,
    )
    found = select(*keys, func.count()).join_from(Case, StoredFinalLabel).where(counted).group_by(*keys)
    months: dict[str, NDArray[np.int64]] = defaultdict(lambda: _table(len(LABELS)))
    for year, month, label, answer, count in db.execute(found):
        months[f"{int(year)}-{int(month):02}"][DIAGNOSES.index(label), DIAGNOSES.index(answer)] = count
    return months


def _pairs(db: Session, counted: Counted) -> dict[tuple[str, str], NDArray[np.int64]]:
    """Votes as they were first cast: a change of mind, made with the others in view, would inflate kappa."""
    first, second = aliased(Vote), aliased(Vote)
    keys = first.reader_id, first.label, second.reader_id, second.label
    found = (
        select(*keys, func.count(Case.id.distinct()))
        .join_from(Case, first, (first.case_id == Case.id) & (first.place == 1) & ~first.saw_others)
        .join(second, (second.case_id == Case.id) & (second.place == 2) & ~second.saw_others)
        .where(counted)
        .group_by(*keys)
    )
    names = dict(db.execute(select(User.id, User.name)).all())
    pairs: dict[tuple[str, str], NDArray[np.int64]] = defaultdict(lambda: _table(len(DIAGNOSES)))
    for one, its_label, other, their_label, count in db.execute(found):
        votes = sorted(
            [(names[one], DIAGNOSES.index(its_label)), (names[other], DIAGNOSES.index(their_label))]
        )
        pairs[votes[0][0], votes[1][0]][votes[0][1], votes[1][1]] += count
    return pairs


def _turnaround(db: Session, counted: Counted) -> Turnaround:
    first_vote = select(func.min(Vote.at)).where(Vote.case_id == Case.id, Vote.place == 1).scalar_subquery()
    times = (
        select(Upload.created_at, Case.created_at, first_vote, StoredFinalLabel.at)
        .join_from(Case, Upload)
        .outerjoin(StoredFinalLabel, StoredFinalLabel.case_id == Case.id)
        .where(counted, Upload.origin != "import")
    )
    waits: list[list[float]] = [[], [], []]
    for arrived, *steps in db.connection().execute(times):
        for seconds, reached in zip(waits, steps, strict=True):
            if reached:
                seconds.append((reached - arrived).total_seconds())
    return Turnaround(to_answer=_wait(waits[0]), to_first_vote=_wait(waits[1]), to_final=_wait(waits[2]))


def _wait(seconds: list[float]) -> Wait:
    median, p90 = np.percentile(seconds, [50, 90]) if seconds else (None, None)
    return Wait(cases=len(seconds), median_seconds=median, p90_seconds=p90)


def _feedback(db: Session, counted: Counted) -> FeedbackCounts:
    kinds = {
        "right": Feedback.answer_right.is_(True),
        "wrong": Feedback.answer_right.is_(False),
        "helped": Feedback.heatmap == "helped",
        "misled": Feedback.heatmap == "misled",
    }
    counts = select(*(func.count().filter(kind).label(name) for name, kind in kinds.items()))
    return FeedbackCounts(**db.execute(counts.join_from(Feedback, Case).where(counted)).one()._asdict())
