"""Run a stored case again with the serving model."""

from typing import TypedDict

from sqlalchemy.orm import Session

from drapnet.jobs import job_queue
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job

RERUN = "rerun"


class RerunPayload(TypedDict):
    case: str


def request_and_commit(db: Session, case: Case) -> Job:
    """The earlier results stay as they are."""
    return job_queue.ensure_and_commit(
        db, RERUN, job_queue.SCANS, RerunPayload(case=case.id), key=f"rerun {case.id}"
    )
