"""The end of an upload: its outcome, and the removal of what the sender sent."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from drapnet.cases.originals import INCOMING
from drapnet.schema import SkippedFile
from drapnet.store.site import Site, after_commit, site_of
from drapnet.store.tables.base import id_time, now, table_of
from drapnet.store.tables.uploads import Upload, UploadFile

ABANDONED_AFTER = timedelta(days=1)

_FILES = (
    select(UploadFile.name, UploadFile.blob, UploadFile.start, UploadFile.size)
    .where(UploadFile.upload_id == bindparam("upload"))
    .order_by(UploadFile.start, UploadFile.id)
)
_UPLOAD = select(Upload).where(Upload.id == bindparam("upload"))
_DELETE_FILES = delete(UploadFile).where(UploadFile.upload_id == bindparam("upload"))
_CONCLUDE = (
    table_of(Upload).update().where(Upload.id == bindparam("upload"), Upload.job_id == bindparam("job"))
)


def find(db: Session, upload_id: str) -> Upload | None:
    return db.scalar(_UPLOAD, {"upload": upload_id})


def files_of(db: Session, upload_id: str) -> Sequence[Any]:
    """Rows of name, blob, start and size."""
    return db.connection().execute(_FILES, {"upload": upload_id}).all()


def conclude(db: Session, upload: Upload, skipped: list[SkippedFile], problem: str | None) -> bool:
    """Record the outcome in the caller's transaction, unless a later reading superseded this one.

    The cases keep the slices, so the originals go. A DICOM series keeps its own, for late slices.
    """
    outcome = {
        "status": "failed" if problem else "done",
        "detail": problem,
        "skipped": [file.model_dump() for file in skipped],
        "finished_at": now(),
    }
    if not db.connection().execute(_CONCLUDE, {"upload": upload.id, "job": upload.job_id} | outcome).rowcount:
        return False
    if upload.origin != "dicom":
        db.connection().execute(_DELETE_FILES, {"upload": upload.id})
        after_commit(db, site_of(db).blobs.delete, f"{INCOMING}/{upload.id}")
    return True


def give_up(db: Session, payload: dict[str, Any], reason: str) -> None:
    """The upload's job has failed for good."""
    if upload := db.get(Upload, payload["upload"]):
        files = files_of(db, upload.id)
        conclude(db, upload, [SkippedFile(file=f.name, code="failed", reason=reason) for f in files], reason)


def remove_abandoned(site: Site) -> None:
    """Delete what killed processes left behind: drafts, and received files that no upload refers to."""
    site.blobs.remove_drafts(ABANDONED_AFTER)
    with site.session() as db:
        for key in list(site.blobs.keys(INCOMING)):
            upload_id = key.rpartition("/")[2]
            if id_time(upload_id) < now() - ABANDONED_AFTER and not files_of(db, upload_id):
                site.blobs.delete(key)
