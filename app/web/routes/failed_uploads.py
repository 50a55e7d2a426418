"""The admin's list of uploads that the server could not read."""

from fastapi import APIRouter
from pydantic import BaseModel

from app.web.deps import AdminDep, SessionDep
from drapnet.uploads import failures

router = APIRouter(prefix="/admin/uploads", tags=["uploads"])


class Retried(BaseModel):
    queued: int


@router.get("")
def list_failed_uploads(admin: AdminDep, db: SessionDep) -> failures.FailedUploads:
    """Uploads that failed by the server's fault, and those that wait for another try."""
    return failures.listing(db)


@router.post("/retry")
def retry_failed_uploads(admin: AdminDep, db: SessionDep) -> Retried:
    queued = failures.retry_all(db, admin)
    db.commit()
    return Retried(queued=queued)


@router.post("/{upload_id}/retry", status_code=204)
def retry_upload(admin: AdminDep, upload_id: str, db: SessionDep) -> None:
    failures.retry(db, admin, upload_id)
    db.commit()


@router.delete("/{upload_id}", status_code=204)
def give_up_upload(admin: AdminDep, upload_id: str, db: SessionDep) -> None:
    """Delete the files of a failed upload. Its sender can still send them again."""
    failures.give_up(db, admin, upload_id)
    db.commit()
