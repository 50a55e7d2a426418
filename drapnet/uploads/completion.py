"""The end of an upload: its outcome, and the removal of what the sender sent."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from drapnet.cases import originals
from drapnet.schema import SkippedFile
from drapnet.store.tables.base import now, table_of
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.uploads import Upload, UploadFile

_FILES = (
    select(UploadFile.name, UploadFile.blob, UploadFile.start, UploadFile.size)
    .where(UploadFile.upload_id == bindparam("upload"))
    .order_by(UploadFile.start, UploadFile.id)
)
_UPLOAD = select(Upload).where(Upload.id == bindparam("upload"))
_CURRENT = (
    select(Upload.id)
    .where(Upload.id == bindparam("upload"), Upload.job_id == bindparam("job"))
    .with_for_update()
)
_CONCLUDE = (
    table_of(Upload).update().where(Upload.id == bindparam("upload"), Upload.job_id == bindparam("job"))
)


def find(db: Session, upload_id: str) -> Upload | None:
    return db.scalar(_UPLOAD, {"upload": upload_id})


def files_of(db: Session, upload_id: str) -> Sequence[Any]:
    """Rows of name, blob, start and size."""
    return db.connection().execute(_FILES, {"upload": upload_id}).all()


def why_waiting(db: Session, upload: Upload) -> str | None:
    """What stopped the last try, if the upload waits for another."""
    return db.scalar(select(Job.error).where(Job.id == upload.job_id, Job.state == "queued"))


def is_current(db: Session, upload: Upload) -> bool:
    """Whether no later reading has superseded this one. None can until the transaction ends."""
    return db.connection().scalar(_CURRENT, {"upload": upload.id, "job": upload.job_id}) is not None


def conclude(db: Session, upload: Upload, skipped: list[SkippedFile], problem: str | None) -> bool:
    """Record the outcome in the caller's transaction, unless a later reading superseded this one.

    The cases keep the slices, so the originals go. A DICOM series keeps its own, for late slices.
    """
    if not record_outcome(db, upload, skipped, problem):
        return False
    if upload.origin != "dicom":
        originals.forget_files(db, upload.id)
    return True


def record_outcome(db: Session, upload: Upload, skipped: list[SkippedFile], problem: str | None) -> bool:
    outcome = {
        "status": "failed" if problem else "done",
        "detail": problem,
        "skipped": [file.model_dump() for file in skipped],
        "finished_at": now(),
    }
    reading = {"upload": upload.id, "job": upload.job_id}
    return bool(db.connection().execute(_CONCLUDE, reading | outcome).rowcount)
