"""Queue background work by name, and look after it. `leases` is the worker's side."""

from datetime import timedelta
from typing import Any

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from drapnet.store.site import after_commit, site_of
from drapnet.store.tables.base import new_id, now
from drapnet.store.tables.jobs import Job, Worker

SLICES = "slices"
"""Work of a moment, which someone waits for. It never stands behind the other queues."""
SCANS = "scans"
REPORTS = "reports"
RETRAIN = "retrain"
QUEUES = (SLICES, SCANS, REPORTS, RETRAIN)

ACTIVE = ("queued", "running")
KEPT_FOR = timedelta(days=30)


def enqueue(
    db: Session, task: str, queue: str, payload: dict[str, Any], key: str | None = None, delay: float = 0
) -> Job:
    """Add a job to the caller's transaction. The workers are rung when that commits.

    While a job with the same `key` is queued or running, the commit raises IntegrityError.
    """
    due = now() + timedelta(seconds=delay)
    job = Job(id=new_id(), task=task, queue=queue, payload=payload, key=key, run_after=due)
    db.add(job)
    if not delay:
        after_commit(db, site_of(db).doorbell.ring, queue)
    return job


def active(db: Session, key: str) -> Job | None:
    """The queued or running job with this key."""
    return db.scalar(select(Job).where(Job.key == key))


def cancel(db: Session, job_id: str) -> bool:
    """End a job in the caller's transaction. If it runs, it loses its lease and can commit nothing."""
    ended = update(Job).values(state="cancelled", key=None, lease=None, finished_at=now())
    return db.scalar(ended.where(Job.id == job_id, Job.state.in_(ACTIVE)).returning(Job.id)) is not None


def waiting(db: Session, queue: str) -> int:
    return db.scalar(select(func.count()).where(Job.state == "queued", Job.queue == queue)) or 0


def due_queues(db: Session) -> set[str]:
    return set(db.scalars(select(Job.queue).where(Job.state == "queued", Job.run_after <= now()).distinct()))


def served_queues(db: Session) -> set[str]:
    """The queues that have a live worker."""
    return set(db.scalars(select(Worker.queue).where(Worker.alive_until > now())))


def requeue_lost(db: Session) -> None:
    """Queue again every job whose worker has gone silent. Commits."""
    lost = (Job.state == "running") & (Job.lease_until < now())
    if db.scalar(select(Job.id).where(lost).limit(1)):
        db.execute(update(Job).where(lost).values(state="queued", lease=None, setbacks=Job.setbacks + 1))
        db.commit()


def forget_old(db: Session) -> None:
    """Drop long-ended jobs and dead workers. Commits."""
    db.execute(delete(Job).where(Job.state.not_in(ACTIVE), Job.finished_at < now() - KEPT_FOR))
    db.execute(delete(Worker).where(Worker.alive_until < now()))
    db.commit()
