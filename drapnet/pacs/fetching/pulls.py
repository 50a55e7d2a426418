"""Start, stop and follow a pull. The worker does the fetching."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypedDict

from pydantic import BaseModel, Field
from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import Conflict, NotFound, Refused
from drapnet.jobs import job_queue
from drapnet.pacs import peers
from drapnet.pacs.fetching.accession_list import Listed
from drapnet.store.site import Site
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import insert_rows, new_id, now
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.pulls import Pull, PullState, UnwantedSeries, WantedStudy

PULL = "pull"
KEPT_DAYS = 30
"""Accessions that were not found are patient details, so an ended pull is deleted."""
MOST_SHOWN = 20


class PullPayload(TypedDict):
    pull: str


class Missed(BaseModel):
    line: int
    accession: str | None
    reason: str


class PullProgress(BaseModel):
    id: str
    peer: str
    case_id: str | None = Field(description="Set if this fetches the earlier scans of that case's patient.")
    state: PullState
    problem: str | None
    attempts: int = Field(description="How many in a row have failed.")
    created_at: datetime
    total: int
    fetched: int = Field(description="Studies that were fetched and have a case.")
    known: int = Field(description="Studies that were here already.")
    missed: int = Field(description="Studies that were not found, or gave no case.")


def start(db: Session, admin: User | None, ae_title: str, rows: Sequence[Listed]) -> Pull:
    """A list that was begun and not finished goes on from where it stopped."""
    peer = peers.named(db, ae_title)
    if peer.port is None:
        raise Refused(f"{peer.ae_title} has no port, so it can't be asked for studies. Give it one.")
    key = hashlib.sha256(
        repr((peer.ae_title, [(row.accession, row.label) for row in rows])).encode()
    ).hexdigest()
    if earlier := db.scalar(select(Pull.id).filter_by(key=key)):
        return resume(db, admin, earlier)
    pull = Pull(id=new_id(), peer=peer.ae_title, key=key)
    db.add(pull)
    queue_turn(db, pull)
    try:
        db.flush()
    except IntegrityError:
        raise Conflict("This list has just been started. Follow it under Admin, PACS.") from None
    insert_rows(db, WantedStudy, [{"pull_id": pull.id, **vars(row)} for row in rows])
    audit.record(db, admin, "pull", peer=peer.ae_title, studies=len(rows))
    return pull


def resume(db: Session, admin: User | None, pull_id: str) -> Pull:
    """At once, whatever pause it is in."""
    pull = locked(db, pull_id)
    if pull.state == "done":
        raise Conflict("This list is finished. Send it again to try the studies that were missed.")
    if pull.state != "running":
        audit.record(db, admin, "pull", peer=pull.peer, resumed=True)
    pull.state, pull.attempts, pull.problem = "running", 0, None
    if db.scalar(select(Job.state).filter_by(id=pull.job_id)) != "running":
        queue_turn(db, pull)
    return pull


def stop(db: Session, admin: User, pull_id: str) -> None:
    """The cases that it has brought stay."""
    pull = locked(db, pull_id)
    if pull.state == "running":
        end(db, pull, "stopped")
        audit.record(db, admin, "pull", peer=pull.peer, stopped=True)


def remove(db: Session, admin: User, pull_id: str) -> None:
    """Stop it, and forget its accessions."""
    stop(db, admin, pull_id)
    db.delete(locked(db, pull_id))


def queue_turn(db: Session, pull: Pull, delay: float = 0) -> None:
    """One job fetches one study, so that pulls take turns. An earlier job finds itself replaced, and ends."""
    pull.job_id = job_queue.enqueue(db, PULL, job_queue.PULLS, PullPayload(pull=pull.id), delay=delay).id


def end(db: Session, pull: Pull, state: PullState, problem: str | None = None) -> None:
    pull.state, pull.problem, pull.job_id = state, problem, None
    pull.key = None if state == "done" else pull.key
    db.execute(update(WantedStudy).filter_by(pull_id=pull.id, state="waiting").values(fetching=None))


def give_up(db: Session, payload: PullPayload, reason: str) -> None:
    """The pull's job has failed for good."""
    pull = db.get(Pull, payload["pull"], with_for_update=True)
    if pull and pull.state == "running":
        end(db, pull, "failed", reason)


def locked(db: Session, pull_id: str) -> Pull:
    if pull := db.get(Pull, pull_id, with_for_update=True, populate_existing=True):
        return pull
    raise _no_such_pull()


def progress(db: Session, pull_id: str) -> PullProgress:
    if pull := db.get(Pull, pull_id, populate_existing=True):
        return _progress_of(db, [pull])[0]
    raise _no_such_pull()


def listing(db: Session) -> list[PullProgress]:
    """The newest lists, then the fetches of earlier scans that have not finished."""
    newest = select(Pull).order_by(Pull.created_at.desc()).limit(MOST_SHOWN)
    lists = db.scalars(newest.where(Pull.case_id.is_(None))).all()
    earlier_scans = db.scalars(newest.where(Pull.case_id.is_not(None), Pull.state != "done")).all()
    return _progress_of(db, [*lists, *earlier_scans])


def missed(db: Session, pull_id: str) -> list[Missed]:
    rows = select(WantedStudy).filter_by(pull_id=pull_id, state="missed").order_by(WantedStudy.line)
    return [Missed.model_validate(vars(row)) for row in db.scalars(rows)]


def forget_old(site: Site) -> None:
    old = now() - timedelta(days=min(KEPT_DAYS, site.settings.retention_days or KEPT_DAYS))
    with site.session() as db:
        db.execute(delete(Pull).where(Pull.created_at < old, Pull.state != "running"))
        db.execute(delete(UnwantedSeries).where(UnwantedSeries.created_at < old))
        db.commit()


def _progress_of(db: Session, pulls: Sequence[Pull]) -> list[PullProgress]:
    columns = (WantedStudy.pull_id, WantedStudy.state, WantedStudy.fetched)
    found = select(*columns, func.count()).where(WantedStudy.pull_id.in_([one.id for one in pulls]))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for pull_id, state, fetched, count in db.execute(found.group_by(*columns)):
        counts[pull_id][state if state != "done" else "fetched" if fetched else "known"] += count
    return [
        PullProgress.model_validate(
            vars(pull)
            | {name: counts[pull.id][name] for name in ("fetched", "known", "missed")}
            | {"total": counts[pull.id].total()}
        )
        for pull in pulls
    ]


def _no_such_pull() -> NotFound:
    return NotFound("There is no such pull. It may have been removed.")
