"""The dashboard's figures. Synthetic cases never count."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, extract, func, select
from sqlalchemy.orm import Session, aliased

from drapnet.labels import HEALTHY, LABELS, OTHER
from drapnet.reading_room import case_state, independence, permissions
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now, seconds_between
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import Feedback, StoredFinalLabel, Vote
from drapnet.store.tables.results import Result
from drapnet.store.tables.uploads import Upload
from drapnet.store.tables.validation import StudyLabel

DIAGNOSES = (*LABELS, OTHER)
Counted = ColumnElement[bool]


class Comparison(BaseModel):
    cases: int
    agreed: int = Field(description="The model gave the final label, or flagged a case of another disease.")
    missed: int = Field(description="Ill, and answered HC with no review flag.")
    confusion: list[list[int]] = Field(description="Rows are the final `labels`, columns the `model_labels`.")


class ByEvidence(Comparison):
    """All final labels together, and the two kinds apart."""

    independent: Comparison = Field(description="From a laboratory, an import, or reads made blind.")
    model_in_view: Comparison = Field(description="Given with the model's answer in view, which favours it.")


class Month(ByEvidence):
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
    p90_seconds: float | None = Field(description="At least 90% of the cases waited no longer.")
    not_reached: int = Field(
        description="The cases that have not reached this step. They are in neither figure."
    )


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
    independent: Comparison
    model_in_view: Comparison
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
    overall = _by_evidence(sum(months.values(), _answers()))
    pairs = _pairs(db, seen)
    pooled = sum(pairs.values(), _table())
    return Dashboard(
        cases=sum(states.values()),
        states=states,
        final=overall.cases,
        agreed=overall.agreed,
        confusion=overall.confusion,
        independent=overall.independent,
        model_in_view=overall.model_in_view,
        months=[Month(month=month, **dict(_by_evidence(counts))) for month, counts in sorted(months.items())],
        agreement=Agreement(**_observed(pooled), kappa=kappa(pooled + pooled.T)),
        readers=[
            ReaderPair(first=first, second=second, **_observed(counts), kappa=kappa(counts))
            for (first, second), counts in sorted(pairs.items())
        ],
        turnaround=_turnaround(db, counted),
        feedback=_feedback(db, seen),
    )


def _table() -> NDArray[np.int64]:
    return np.zeros((len(DIAGNOSES), len(DIAGNOSES)), np.int64)


def _answers() -> NDArray[np.int64]:
    """Counts by (independent, flagged, final label, the model's label)."""
    return np.zeros((2, 2, len(DIAGNOSES), len(LABELS)), np.int64)


def _by_evidence(counts: NDArray[np.int64]) -> ByEvidence:
    in_view, independent = map(_comparison, counts)
    return ByEvidence(**dict(_comparison(counts.sum(0))), independent=independent, model_in_view=in_view)


def _comparison(counts: NDArray[np.int64]) -> Comparison:
    """The model has no label for a cancer, so flagging one is the right answer."""
    unflagged, flagged = counts
    both, healthy = unflagged + flagged, LABELS.index(HEALTHY)
    return Comparison(
        cases=both.sum(),
        agreed=both.trace() + flagged[DIAGNOSES.index(OTHER)].sum(),
        missed=unflagged[:, healthy].sum() - unflagged[healthy, healthy],
        confusion=both.tolist(),
    )


def _observed(counts: NDArray[np.int64]) -> dict[str, Any]:
    return {"pairs": counts.sum(), "observed": counts.trace() / counts.sum() if counts.any() else None}


def _months(db: Session, counted: Counted) -> dict[str, NDArray[np.int64]]:
    final = StoredFinalLabel
    backed_by_study = select(StudyLabel).filter_by(case_id=final.case_id, label=final.label).correlate(final)
    independent = (
        independence.source_of_final_label() != independence.MODEL_IN_VIEW
    ) | backed_by_study.exists()
    each = (
        select(
            extract("year", Case.created_at).label("year"), extract("month", Case.created_at).label("month")
        )
        .add_columns(independent.label("independent"), Result.needs_review, final.label, final.model_label)
        .join_from(Case, final)
        .join(Result, Result.id == final.result_id)
        .where(counted)
        .subquery()
    )
    months: dict[str, NDArray[np.int64]] = defaultdict(_answers)
    for year, month, own, flagged, label, answer, count in db.execute(
        select(each, func.count()).group_by(*each.c)
    ):
        cell = int(own), int(flagged), DIAGNOSES.index(label), DIAGNOSES.index(answer)
        months[f"{int(year)}-{int(month):02}"][cell] = count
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
    pairs: dict[tuple[str, str], NDArray[np.int64]] = defaultdict(_table)
    for one, its_label, other, their_label, count in db.execute(found):
        votes = sorted(
            [(names[one], DIAGNOSES.index(its_label)), (names[other], DIAGNOSES.index(their_label))]
        )
        pairs[votes[0][0], votes[1][0]][votes[0][1], votes[1][1]] += count
    return pairs


def _turnaround(db: Session, counted: Counted) -> Turnaround:
    first_vote = select(func.min(Vote.at)).where(Vote.case_id == Case.id, Vote.place == 1).scalar_subquery()
    steps = Case.created_at, first_vote, StoredFinalLabel.at
    waits = (
        select(*(seconds_between(db, Upload.created_at, reached) for reached in steps))
        .join_from(Case, Upload)
        .outerjoin(StoredFinalLabel, StoredFinalLabel.case_id == Case.id)
        .where(counted, Upload.origin != "import")
    )
    rows = db.connection().execute(waits).all()
    answered, voted, final = (
        _wait(np.array([row[step] for row in rows], float)) for step in range(len(steps))
    )
    return Turnaround(to_answer=answered, to_first_vote=voted, to_final=final)


def _wait(waits: NDArray[np.float64]) -> Wait:
    """NaN stands for a step that was not reached."""
    seconds = waits[~np.isnan(waits)].round(3)
    # Interpolation would give a time that fewer than 90% of the cases met.
    median, p90 = (
        (np.median(seconds), np.percentile(seconds, 90, method="inverted_cdf"))
        if len(seconds)
        else (None, None)
    )
    return Wait(
        cases=len(seconds), median_seconds=median, p90_seconds=p90, not_reached=len(waits) - len(seconds)
    )


def _feedback(db: Session, counted: Counted) -> FeedbackCounts:
    kinds = {
        "right": Feedback.answer_right.is_(True),
        "wrong": Feedback.answer_right.is_(False),
        "helped": Feedback.heatmap == "helped",
        "misled": Feedback.heatmap == "misled",
    }
    counts = select(*(func.count().filter(kind).label(name) for name, kind in kinds.items()))
    return FeedbackCounts(**db.execute(counts.join_from(Feedback, Case).where(counted)).one()._asdict())
