"""Run a stored case again with the serving model."""

from typing import TypedDict

from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.jobs import job_queue
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job

RERUN = "rerun"


class RerunPayload(TypedDict):
    case: str


def request_and_commit(db: Session, case: Case, user: User | None = None) -> Job:
    """The earlier results stay as they are."""
    audit.record(db, user, "rerun", case.id)
    db.commit()
    return job_queue.ensure_and_commit(
        db, RERUN, job_queue.SCANS, RerunPayload(case=case.id), key=f"rerun {case.id}"
    )
