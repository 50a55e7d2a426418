"""Remove the files that a deleted case was read from."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from drapnet.store.site import after_commit, site_of
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.uploads import Upload, UploadFile

INCOMING = "incoming"
"""Where a request's files lie until they have been read."""


def forget_files_of(db: Session, case_id: str) -> None:
    """Remove the received files of a case that is about to be deleted, in the caller's transaction.

    Where a series holds several cases, the others would keep the files, and a late slice would bring the
    case back.
    """
    received = select(Upload).where(Upload.id == Case.upload_id, Case.id == case_id, Upload.origin == "dicom")
    if upload := db.scalar(received.with_for_update(of=Upload)):
        others = select(Slice.file).join(Case).where(Case.upload_id == upload.id, Case.id != case_id)
        own = delete(UploadFile).where(
            UploadFile.upload_id == upload.id,
            UploadFile.name.in_(select(Slice.file).where(Slice.case_id == case_id)),
            UploadFile.name.not_in(others),
        )
        for blob in db.connection().scalars(own.returning(UploadFile.blob)).all():
            after_commit(db, site_of(db).blobs.delete, blob)


def forget_if_empty(db: Session, upload_id: str) -> None:
    """Remove an upload that has no case, with its file names and originals, in the caller's transaction."""
    upload = db.get(Upload, upload_id, with_for_update=True)
    if upload and not db.scalar(select(Case.id).where(Case.upload_id == upload_id).limit(1)):
        db.delete(upload)
        after_commit(db, site_of(db).blobs.delete, f"{INCOMING}/{upload_id}")
        after_commit(db, site_of(db).blobs.delete_tree, f"uploads/{upload_id}")
