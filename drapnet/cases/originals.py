"""Remove the files that senders sent, once they are read or their case is deleted."""

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from drapnet.cases import parts
from drapnet.cases.locking import lock_if_present
from drapnet.store.site import after_commit, site_of
from drapnet.store.tables.base import table_of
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
    case back. The later uploads that brought only this case go too.
    """
    senders = select(Upload).where(Upload.id.in_(parts.uploads_of(case_id))).order_by(Upload.id)
    # A worker locks its upload before the case, and may add a sender until the case is locked.
    db.execute(senders.with_for_update(of=Upload))
    if (case := lock_if_present(db, case_id)) is None:
        return
    for upload in db.scalars(senders).all():
        if upload.origin == "dicom":
            sent = parts.files_sent(db, upload.id)
            names = sent.pop(case_id, set()).difference(*sent.values())
            own = delete(UploadFile).where(UploadFile.upload_id == upload.id, UploadFile.name.in_(names))
            site_of(db).blobs.delete_all(set(db.connection().scalars(own.returning(UploadFile.blob))))
        if upload.id != case.upload_id:
            parts.forget(db, case_id, upload.id)
            forget_if_empty(db, upload.id)


def forget_if_empty(db: Session, upload_id: str) -> None:
    """Remove an upload that has no case, with its file names and originals, in the caller's transaction.

    The files go before the commit, so that storage which refuses stops the deletion.
    """
    upload = db.get(Upload, upload_id, with_for_update=True)
    if upload and not parts.has_a_case(db, upload_id):
        blobs = set(db.connection().scalars(_FORGET, {"upload": upload_id}))
        db.delete(upload)
        db.flush()
        site_of(db).blobs.delete_all(blobs)
        site_of(db).blobs.delete_tree(f"{RECEIVED}/{upload_id}")
