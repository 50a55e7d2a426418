"""What an upload would meet now. Like an upload, the checks write to the storage and the database."""

from sqlalchemy import update
from sqlalchemy.orm import Session

from drapnet.errors import Unavailable
from drapnet.jobs import job_queue
from drapnet.jobs.broker import broker_of
from drapnet.store.site import Site, site_of
from drapnet.store.tables.base import now
from drapnet.store.tables.storage import StorageMark
from drapnet.uploads import intake

BROKER_AWAY = (
    "The broker is not answering, so each upload waits for a worker's next sweep. Check DRAPNET_BROKER_URL."
)


def check_ready_and_commit(db: Session) -> None:
    """Raise the first error that an upload would meet.

    Workers come last, since they also fall silent when the disk or the database fails.
    """
    intake.check_queue(db)
    intake.check_disk(site_of(db))
    site_of(db).blobs.check()
    check_database_and_commit(db)
    check_workers(db)


def check_database_and_commit(db: Session) -> None:
    """A database that is full or read-only still answers reads."""
    db.execute(update(StorageMark).values(checked_at=now()))
    db.commit()


def check_workers(db: Session) -> None:
    if not {job_queue.SLICES, job_queue.SCANS} <= job_queue.served_queues(db):
        raise Unavailable("No worker is ready. Wait for it to load the model, or start `drapnet worker`.", 2)


def broker_warning(site: Site) -> str | None:
    """An upload is still diagnosed without the broker."""
    try:
        broker_of(site).check()
    except Exception:
        return BROKER_AWAY
    return None
