"""A received series, from its quiet period to its reading, or to its removal if it gave no case."""

from datetime import timedelta

from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.orm import Session

from drapnet.cases import originals, parts
from drapnet.errors import Conflict, NotFound
from drapnet.store.site import Site
from drapnet.store.tables.base import now
from drapnet.store.tables.pacs import ReceivedSeries
from drapnet.store.tables.pulls import WantedStudy
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import intake

SKIPPED_KEPT_FOR = timedelta(days=7)
"""A series that starts at the neck has no lung until its late slices come."""


def queue_complete(site: Site) -> None:
    """Have every series read that has been quiet for long enough."""
    quiet = ReceivedSeries.quiet_since <= now() - timedelta(seconds=site.settings.dicom_quiet_seconds)
    # A pull knows when its series is whole, and a break in it would pass for the end.
    being_fetched = ReceivedSeries.pulled & exists().where(WantedStudy.fetching == ReceivedSeries.study_uid)
    with site.session() as db:
        queue_now(db, quiet & ~being_fetched)
        db.commit()


def queue_now(db: Session, which: ColumnElement[bool]) -> None:
    """Have these series read, if they have instances that have not been."""
    due = which & ReceivedSeries.quiet_since.is_not(None)
    for upload_id in db.scalars(
        select(ReceivedSeries.upload_id).where(due).order_by(ReceivedSeries.upload_id)
    ).all():
        upload = db.get(Upload, upload_id, with_for_update=True)
        complete = update(ReceivedSeries).where(ReceivedSeries.upload_id == upload_id, due)
        if upload and db.connection().execute(complete.values(quiet_since=None)).rowcount:
            intake.queue_reading(db, upload)


def restart_quiet_periods(db: Session) -> None:
    """Silence says nothing while no one listens, so a listener that starts gives senders their time again."""
    db.execute(
        update(ReceivedSeries).where(ReceivedSeries.quiet_since.is_not(None)).values(quiet_since=now())
    )


def has_failed(upload: Upload) -> bool:
    """Whether the worker broke on it, as against reading it and finding nothing to diagnose."""
    return upload.status == "failed" and any(file["code"] == "failed" for file in upload.skipped[:1])


def read_again(db: Session, upload_id: str) -> None:
    intake.queue_reading(db, _ended(db, upload_id))


def discard(db: Session, upload_id: str) -> None:
    """Delete a series that gave no case, with its files."""
    _ended(db, upload_id)
    if parts.has_a_case(db, upload_id):
        raise Conflict("This series has a case. Delete the case, and its files go with it.")
    originals.forget_if_empty(db, upload_id)


def forget_skipped(site: Site) -> None:
    """Delete old series that held nothing to diagnose. One that the worker broke on waits for an admin."""
    old = select(Upload).where(
        Upload.id == ReceivedSeries.upload_id,
        ReceivedSeries.last_at < now() - SKIPPED_KEPT_FOR,
        Upload.status == "failed",
        ~parts.where_upload_has_a_case(),
    )
    with site.session() as db:
        for upload_id in db.scalars(old.with_only_columns(Upload.id)).all():
            upload = db.scalar(old.where(Upload.id == upload_id).with_for_update(of=Upload))
            if upload and not has_failed(upload):
                originals.forget_if_empty(db, upload_id)
            db.commit()


def _ended(db: Session, upload_id: str) -> Upload:
    upload = db.get(Upload, upload_id, with_for_update=True)
    if upload is None or upload.origin != "dicom":
        raise NotFound("There is no such series. It may have been deleted.")
    if upload.status not in ("done", "failed"):
        raise Conflict("This series is still arriving or being read. Wait until it has been read.")
    return upload
