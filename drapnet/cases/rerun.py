"""Run a stored case again with the serving model."""

from sqlalchemy.orm import Session

from drapnet.jobs import job_queue
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job

RERUN = "rerun"


def request(db: Session, case: Case) -> Job:
    """The earlier results stay as they are. Commits."""
    return job_queue.ensure(db, RERUN, job_queue.SCANS, {"case": case.id}, key=f"rerun {case.id}")
