"""Remove the files that senders sent, once they are read or their case is deleted."""

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from drapnet.store.site import after_commit, site_of
from drapnet.store.tables.base import table_of
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.uploads import Upload, UploadFile

INCOMING = "incoming"
"""Where a request's files lie until they have been read."""
RECEIVED = "uploads"
"""Where the instances of a DICOM series lie, in a folder for each upload."""

_FORGET = (
    table_of(UploadFile)
    .delete()
    .where(UploadFile.upload_id == bindparam("upload"))
    .returning(UploadFile.blob)
)


def forget_files(db: Session, upload_id: str) -> None:
    """Remove an upload's originals when the caller's transaction commits."""
    for blob in set(db.connection().scalars(_FORGET, {"upload": upload_id})):
        after_commit(db, site_of(db).blobs.delete, blob)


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
        site_of(db).blobs.delete_all(set(db.connection().scalars(own.returning(UploadFile.blob))))


def forget_if_empty(db: Session, upload_id: str) -> None:
    """Remove an upload that has no case, with its file names and originals, in the caller's transaction.

    The files go before the commit, so that storage which refuses stops the deletion.
    """
    upload = db.get(Upload, upload_id, with_for_update=True)
    if upload and not db.scalar(select(Case.id).where(Case.upload_id == upload_id).limit(1)):
        blobs = set(db.connection().scalars(_FORGET, {"upload": upload_id}))
        db.delete(upload)
        db.flush()
        site_of(db).blobs.delete_all(blobs)
        site_of(db).blobs.delete_tree(f"{RECEIVED}/{upload_id}")
