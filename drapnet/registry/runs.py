"""Starting, watching and cancelling the jobs of the retraining queue. Only one is ever under way."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypedDict

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import Conflict, NotFound, Refused
from drapnet.jobs import job_queue
from drapnet.labelled.label_counts import supply
from drapnet.registry import versions
from drapnet.store.site import Site
from drapnet.store.tables.accounts import User
from drapnet.store.tables.jobs import Job, JobState

RETRAIN = "retrain"
COMPARE = "compare"
ONLY_ONE = "retraining"
CHECKPOINTS = "retraining"
"""The blobs from which a job resumes lie under `retraining/JOB/`."""


class ComparePayload(TypedDict):
    version: str


class Curve(BaseModel):
    title: str
    series: dict[str, list[tuple[float, float]]] = Field(description="(step, loss) points, by line.")


class Run(BaseModel):
    id: str
    task: Literal["retrain", "compare"]
    state: JobState
    stage: str = ""
    done: int = 0
    total: int = 0
    curves: list[Curve] = []
    version: str | None = Field(None, description="The candidate, once the job is done.")
    error: str | None
    has_worker: bool = Field(description="Whether any live worker serves the retraining queue.")
    created_at: datetime
    finished_at: datetime | None


def start_retraining_and_commit(db: Session, user: User | None) -> Run:
    if shortage := supply(db).shortage:
        raise Refused(shortage)
    return _start_and_commit(db, user, RETRAIN, {})


def start_comparison_and_commit(db: Session, user: User | None, version: str) -> Run:
    """Judge a registered version against the serving one, on today's holdout."""
    if versions.find(db, version).version == versions.serving_version(db):
        raise Conflict(f"{version} is the serving model. Name another version to compare with it.")
    return _start_and_commit(db, user, COMPARE, ComparePayload(version=version))


def _start_and_commit(db: Session, user: User | None, task: str, payload: Mapping[str, Any]) -> Run:
    try:
        job = job_queue.enqueue(db, task, job_queue.RETRAIN, dict(payload), key=ONLY_ONE)
        audit.record(db, user, f"{task}_start", job=job.id, **payload)
        db.commit()
    except IntegrityError:
        db.rollback()
        raise Conflict(
            "A retraining or comparison is already under way. Wait for it, or cancel it on the Models page "
            "or with `drapnet retrain --cancel`."
        ) from None
    return find(db, job.id)


def cancel_and_commit(db: Session, user: User | None, seen_job: str | None = None) -> Run:
    """A cancelled job leaves no candidate. `seen_job` is the one that the admin meant."""
    job = job_queue.active(db, ONLY_ONE)
    if job and seen_job not in (None, job.id):
        raise Conflict("That job has ended, and another is under way. Nothing was cancelled.")
    if job is None or not job_queue.cancel(db, job.id):
        raise Conflict("No retraining or comparison is under way, so there is nothing to cancel.")
    audit.record(db, user, f"{job.task}_cancel", job=job.id)
    db.commit()
    return find(db, job.id)


def find(db: Session, job_id: str) -> Run:
    job = db.get(Job, job_id, populate_existing=True)
    if job is None or job.queue != job_queue.RETRAIN:
        raise NotFound("There is no such retraining job. Jobs are forgotten 30 days after they end.")
    own = {name: getattr(job, name) for name in ("id", "task", "state", "error", "created_at", "finished_at")}
    return Run(**own, **job.progress, has_worker=job_queue.RETRAIN in job_queue.served_queues(db))


def latest(db: Session) -> Run | None:
    job_id = db.scalar(
        select(Job.id).where(Job.queue == job_queue.RETRAIN).order_by(Job.created_at.desc()).limit(1)
    )
    return find(db, job_id) if job_id else None


def remove_checkpoints(site: Site) -> None:
    """Delete what ended jobs left behind. It was computed from patients' slices."""
    owners = {key.split("/")[1] for key in site.blobs.keys(CHECKPOINTS)}
    with site.session() as db:
        current = job_queue.active(db, ONLY_ONE)
    for job_id in owners - {current.id if current else None}:
        site.blobs.delete_tree(f"{CHECKPOINTS}/{job_id}")
