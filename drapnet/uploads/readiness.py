"""Whether an upload would be diagnosed now."""

from collections.abc import Callable

from sqlalchemy.orm import Session

from drapnet.errors import Unavailable
from drapnet.jobs import job_queue
from drapnet.jobs.broker import broker_of
from drapnet.store.site import site_of
from drapnet.uploads import intake


def check_ready(db: Session) -> None:
    """Raise Unavailable, naming the first thing that is missing."""
    site = site_of(db)
    if not {job_queue.SLICES, job_queue.SCANS} <= job_queue.served_queues(db):
        raise Unavailable("No worker is ready. Wait for it to load the model, or start `drapnet worker`.", 2)
    intake.check_queue(db)
    intake.check_disk(site)
    _probe(site.blobs.check, "The file storage is not answering. Check DRAPNET_STORAGE_URL.")
    _probe(broker_of(site).check, "The broker is not answering. Check DRAPNET_BROKER_URL.")


def _probe(check: Callable[[], None], problem: str) -> None:
    try:
        check()
    except Exception as error:
        raise Unavailable(problem, 5) from error
