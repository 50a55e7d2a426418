"""A new model has no evidence until it has read the labelled cases. It reads them when no scan waits."""

from typing import TypedDict

from sqlalchemy.orm import Session

from drapnet.jobs import job_queue
from drapnet.validation import evidence
from drapnet.validation.evidence import Model

READ_UNANSWERED = "read_unanswered"
MOST_AT_ONCE = 2000


class UnansweredPayload(TypedDict):
    cases: list[str]


def queue_and_commit(db: Session, model: Model) -> int:
    """How many cases wait to be read. The newest go first."""
    cases = sorted(evidence.gather(db, model).unanswered, reverse=True)[:MOST_AT_ONCE]
    payload = UnansweredPayload(cases=cases)
    job = job_queue.ensure_and_commit(db, READ_UNANSWERED, job_queue.SLICES, payload, key=READ_UNANSWERED)
    return len(job.payload["cases"])
