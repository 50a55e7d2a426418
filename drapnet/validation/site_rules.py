"""Keep each case's answer true to the site's earned names and its threshold for tuberculosis.

The model's own result is always stored as it is. Where the rules change it, a second result restates it.
Whatever follows a case's results, such as the feed of changes and the PACS, then follows these too.
"""

from dataclasses import dataclass
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, and_, or_, select, update
from sqlalchemy.orm import Session

from drapnet.cases import results
from drapnet.cases.locking import lock_if_present
from drapnet.diagnosis.differential import SiteRules, with_site_rules
from drapnet.diagnosis.finding import CaseFinding
from drapnet.jobs import job_queue
from drapnet.schema import Extent, Lesion, MemberVote, ReviewReason
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.registry import ModelChange
from drapnet.store.tables.results import Result
from drapnet.store.tables.validation import EarnedName, ThresholdChange

RESTATE = "restate"

# Every upload runs these, so they are built once. The row that is locked is one that every site has.
_SHARED_LOCK = select(ModelChange.number).filter_by(number=1).with_for_update(read=True)
_EARNED = select(EarnedName.model, EarnedName.name).filter_by(standing=True)
_LAST_CHANGE = select(ThresholdChange).order_by(ThresholdChange.number.desc()).limit(1)
_THRESHOLD = _LAST_CHANGE.with_only_columns(ThresholdChange.threshold)


class RestatePayload(TypedDict):
    before: str | None
    """The case at which the job has arrived. It goes from the newest to the oldest."""


@dataclass(frozen=True)
class Decisions:
    earned: frozenset[tuple[str, Any]]
    """(model version, name)"""
    threshold: float | None

    def rules_for(self, version: str) -> SiteRules:
        """The threshold outlives a model, since dropping it would drop tuberculosis from answers unseen."""
        return SiteRules(frozenset(name for model, name in self.earned if model == version), self.threshold)


def decisions(db: Session) -> Decisions:
    """They hold until the caller's transaction ends: `lock_for_change` waits for it."""
    connection = db.connection()
    connection.execute(_SHARED_LOCK)
    earned = frozenset((model, name) for model, name in connection.execute(_EARNED))
    return Decisions(earned, connection.scalar(_THRESHOLD))


def lock_for_change(db: Session) -> None:
    """Wait for the results that are being stored under the old rules, so that restating finds them."""
    first = ModelChange.number == 1
    db.execute(update(ModelChange).where(first).values(action=ModelChange.action))


def last_threshold_change(db: Session) -> ThresholdChange | None:
    return db.scalar(_LAST_CHANGE)


def own_result_id(db: Session, result_id: str) -> str:
    """The model's own result behind this one. It stays the same when only the site's rules change."""
    return db.get_one(Result, result_id).restates or result_id


def queue_restating(db: Session) -> None:
    job_queue.enqueue(db, RESTATE, job_queue.SLICES, RestatePayload(before=None))


def is_restating(db: Session) -> bool:
    active = select(Job.id).where(Job.state.in_(job_queue.ACTIVE), Job.task == RESTATE)
    return db.scalar(active.limit(1)) is not None


def apply_to_new_result(db: Session, case_id: str) -> None:
    """Call this in the transaction that stores a model's result, before anything is sent on."""
    decided = decisions(db)
    if decided.earned or decided.threshold is not None:
        restate(db, case_id, decided)


def restate(db: Session, case_id: str, decided: Decisions) -> bool:
    """Whether the case's answer had to change. A result with no finding has no differential to change."""
    case = lock_if_present(db, case_id)
    current = db.get(Result, case.result_id) if case else None
    if current is None or current.finding is None:
        return False
    own = db.get_one(Result, current.restates or current.id)
    wanted = with_site_rules(_finding_of(own), decided.rules_for(own.model))
    if wanted == _finding_of(current):
        return False
    results.add_restatement(db, current, wanted)
    return True


def concerned(db: Session, decided: Decisions, before: str | None, most: int) -> list[str]:
    """The newest cases that the rules have changed or may change."""
    kinds: list[ColumnElement[bool]] = [Result.restates.is_not(None)]
    kinds += [and_(Result.model == model, Result.label == name) for model, name in decided.earned]
    if decided.threshold is not None:
        kinds.append(Result.probabilities["SPT"].as_float() >= decided.threshold)
    found = select(Case.id).join(Result, Result.id == Case.result_id).where(or_(*kinds))
    if before:
        found = found.where(Case.id < before)
    return list(db.scalars(found.order_by(Case.id.desc()).limit(most)))


def _finding_of(result: Result) -> CaseFinding:
    """A stored result without its slices, which the rules do not look at."""
    assert result.finding and result.extent
    return CaseFinding(
        model=result.model,
        label=result.label,
        probabilities=result.probabilities,  # type: ignore[arg-type]
        majority_vote=result.majority_vote,
        members=[MemberVote(**member) for member in result.members],
        review_reasons=[ReviewReason(**reason) for reason in result.review_reasons],
        slices=[],
        keys=[],
        skipped=[],
        finding=result.finding,
        differential=result.differential or [],
        extent=Extent(**result.extent),
        lesions=[Lesion(**lesion) for lesion in result.lesions or []],
    )
