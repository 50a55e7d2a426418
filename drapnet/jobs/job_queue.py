"""Queue background work by name, and look after it. `leases` is the worker's side."""

import socket
from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet.errors import Conflict
from drapnet.jobs.broker import broker_of
from drapnet.store.site import Site, after_commit, site_of
from drapnet.store.tables.base import insert_rows, new_id, now
from drapnet.store.tables.jobs import Job, Worker

SLICES = "slices"
"""Work of a moment, which someone waits for. It never stands behind the other queues."""
SCANS = "scans"
HEATMAPS = "heatmaps"
REPORTS = "reports"
PULLS = "pulls"
RETRAIN = "retrain"
QUEUES = (SLICES, SCANS, HEATMAPS, REPORTS, PULLS, RETRAIN)

ACTIVE = ("queued", "running")
ENDED = ("done", "failed", "cancelled")
KEPT_FOR = timedelta(days=30)

_WAITING = select(Job.queue, func.count()).where(Job.state == "queued").group_by(Job.queue)


def enqueue(
    db: Session,
    task: str,
    queue: str,
    payload: Mapping[str, object],
    key: str | None = None,
    delay: float = 0,
) -> Job:
    """Add a job to the caller's transaction. The workers are woken when that commits.

    While a job with the same `key` is queued or running, this raises IntegrityError.
    """
    due = now() + timedelta(seconds=delay)
    row = {"id": new_id(), "task": task, "queue": queue, "payload": payload, "key": key, "run_after": due}
    insert_rows(db, Job, [row])
    if not delay:
        after_commit(db, broker_of(site_of(db)).wake, queue)
    return Job(**row, state="queued")


def ensure_and_commit(db: Session, task: str, queue: str, payload: Mapping[str, object], key: str) -> Job:
    """The active job with this key, queued now if there is none."""
    while (job := active(db, key)) is None:
        try:
            job = enqueue(db, task, queue, payload, key)
            db.commit()
            break
        except IntegrityError:
            db.rollback()
    return job


def is_done(db: Session, job_id: str) -> bool:
    """Raises with the job's own reason if it has failed."""
    state, error = db.execute(select(Job.state, Job.error).where(Job.id == job_id)).one()
    if state not in (*ACTIVE, "done"):
        raise Conflict(error or "The job was cancelled.")
    return state == "done"


def active(db: Session, key: str) -> Job | None:
    """The queued or running job with this key."""
    return db.scalar(select(Job).where(Job.key == key))


def cancel(db: Session, job_id: str) -> bool:
    """End a job in the caller's transaction. If it runs, it loses its lease and can commit nothing."""
    ended = update(Job).values(state="cancelled", key=None, lease=None, finished_at=now())
    return db.scalar(ended.where(Job.id == job_id, Job.state.in_(ACTIVE)).returning(Job.id)) is not None


def waiting(db: Session, *queues: str) -> int:
    return sum(count for queue, count in db.connection().execute(_WAITING) if queue in queues)


def due_queues(db: Session) -> set[str]:
    return set(db.scalars(select(Job.queue).where(Job.state == "queued", Job.run_after <= now()).distinct()))


def host_prefix() -> str:
    """How the ids of this machine's workers start."""
    return f"{socket.gethostname()} "


def served_queues(db: Session, worker_prefix: str = "") -> set[str]:
    """The queues that have a live worker."""
    alive = select(Worker.id, Worker.queue).where(Worker.alive_until > now())
    return {queue for worker_id, queue in db.execute(alive) if worker_id.startswith(worker_prefix)}


def report_alive_and_commit(db: Session, worker_id: str, queues: list[str], seconds: float) -> None:
    """A worker's heartbeat, good for `seconds`."""
    until = now() + timedelta(seconds=seconds)
    db.execute(delete(Worker).where(Worker.id == worker_id))
    insert_rows(db, Worker, [{"id": worker_id, "queue": queue, "alive_until": until} for queue in queues])
    db.commit()


def requeue_lost_and_commit(db: Session) -> None:
    """Queue again every job whose worker has gone silent."""
    lost = (Job.state == "running") & (Job.lease_until < now())
    if db.scalar(select(Job.id).where(lost).limit(1)):
        db.execute(update(Job).where(lost).values(state="queued", lease=None, setbacks=Job.setbacks + 1))
        db.commit()


def forget_old(site: Site) -> None:
    """Drop long-ended jobs and dead workers."""
    with site.session() as db:
        db.execute(delete(Job).where(Job.state.in_(ENDED), Job.finished_at < now() - KEPT_FOR))
        db.execute(delete(Worker).where(Worker.alive_until < now()))
        db.commit()
