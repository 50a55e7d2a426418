"""Uploads that the server could not read through a fault of its own. Their originals wait for an admin."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import originals
from drapnet.errors import Conflict, NotFound
from drapnet.jobs import job_queue
from drapnet.schema import SkippedFile
from drapnet.store.tables.accounts import User
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.uploads import Origin, Upload, UploadFile
from drapnet.uploads import completion, intake

LISTED = 200
KEPT = "The files are kept. Send them again, or ask an admin to try this upload again."
GIVEN_UP = "The server could not read this upload, and an admin gave it up. Send the files again."

_HELD = (Upload.fault == "held") & (Upload.status == "failed")
_POSTPONED = Upload.job_id.in_(
    select(Job.id).where(
        Job.state.in_(job_queue.ACTIVE), Job.task == intake.DIAGNOSE, Job.failures + Job.outages > 0
    )
)


class FailedUpload(BaseModel):
    id: str
    state: Literal["retrying", "failed"] = Field(description="A failed upload waits for an admin.")
    origin: Origin
    sender: str | None = Field(description="The account that sent it.")
    created_at: datetime
    files: int
    size: int = Field(description="In bytes.")
    reason: str
    job_id: str | None = Field(description="The worker's log lines carry it as `job`.")


class FailedUploads(BaseModel):
    uploads: list[FailedUpload] = Field(description=f"The oldest {LISTED}.")
    total: int


def hold(db: Session, payload: intake.DiagnosePayload, reason: str) -> Upload | None:
    """The upload's job has used up its tries. A job that a later reading superseded changes nothing."""
    upload = db.get(Upload, payload["upload"], with_for_update=True)
    if upload is None or db.scalar(select(Job.state).where(Job.id == upload.job_id)) != "failed":
        return None
    _mark_failed(db, upload, f"{reason} {KEPT}")
    upload.fault = "held"
    return upload


def listing(db: Session) -> FailedUploads:
    found = (
        select(Upload, User.name, Job.error, _of_files(func.count()), _of_files(func.sum(UploadFile.size)))
        .outerjoin(User, User.id == Upload.owner_id)
        .outerjoin(Job, Job.id == Upload.job_id)
        .where(_HELD | _POSTPONED)
    )
    uploads = [
        FailedUpload(
            id=upload.id,
            state="failed" if upload.status == "failed" else "retrying",
            origin=upload.origin,
            sender=sender,
            created_at=upload.created_at,
            files=files,
            size=size or 0,
            reason=error or upload.detail or "It is being tried again now.",
            job_id=upload.job_id,
        )
        for upload, sender, error, files, size in db.execute(found.order_by(Upload.created_at).limit(LISTED))
    ]
    return FailedUploads(uploads=uploads, total=_count(db, _HELD | _POSTPONED))


def held_count(db: Session) -> int:
    return _count(db, _HELD)


def retry(db: Session, admin: User | None, upload_id: str) -> None:
    """Queue the upload now, with a fresh set of tries."""
    intake.queue_reading(db, _taken_from_its_job(db, upload_id))
    audit.record(db, admin, "upload_retry", upload=upload_id)


def retry_all(db: Session, admin: User | None) -> int:
    held = db.scalars(select(Upload).where(_HELD).order_by(Upload.id).with_for_update()).all()
    for upload in held:
        intake.queue_reading(db, upload)
        audit.record(db, admin, "upload_retry", upload=upload.id)
    return len(held)


def give_up(db: Session, admin: User | None, upload_id: str) -> None:
    """Delete the originals. A received series that already has a case keeps them, until that case goes."""
    upload = _taken_from_its_job(db, upload_id)
    _mark_failed(db, upload, GIVEN_UP)
    upload.fault = "given_up"
    audit.record(db, admin, "upload_give_up", upload=upload_id)
    if upload.origin == "dicom":
        originals.forget_if_empty(db, upload_id)
    else:
        originals.forget_files(db, upload_id)


def _mark_failed(db: Session, upload: Upload, reason: str) -> None:
    files = completion.files_of(db, upload.id)
    skipped = [SkippedFile(file=file.name, code="failed", reason=reason) for file in files]
    completion.record_outcome(db, upload, skipped, reason)


def _taken_from_its_job(db: Session, upload_id: str) -> Upload:
    """Locks the job before the upload, which is the order that a worker takes them in."""
    troubled = select(Upload).where(Upload.id == upload_id, _HELD | _POSTPONED)
    if upload := db.scalar(troubled):
        cancelled = job_queue.cancel(db, job_id := upload.job_id or "")
        upload = db.get(Upload, upload_id, with_for_update=True, populate_existing=True)
        if upload and upload.job_id == job_id and (cancelled or upload.fault == "held"):
            return upload
    if db.get(Upload, upload_id) is None:
        raise NotFound("There is no such upload. Check the id.")
    raise Conflict("This upload is not among the failed ones. It was read, queued again or given up.")


def _of_files(figure: ColumnElement[int]) -> ColumnElement[int]:
    return select(figure).select_from(UploadFile).where(UploadFile.upload_id == Upload.id).scalar_subquery()


def _count(db: Session, condition: ColumnElement[bool]) -> int:
    return db.scalar(select(func.count()).select_from(Upload).where(condition)) or 0
