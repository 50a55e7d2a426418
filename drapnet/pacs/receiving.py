"""Keep a received instance with its series. The file is synced and its row committed before the answer."""

import shutil

from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet.errors import TooLarge, Unavailable
from drapnet.files.limits import MAX_FILES
from drapnet.pacs.instance import Instance
from drapnet.store.site import Site, after_commit, site_of
from drapnet.store.tables.base import new_id, now
from drapnet.store.tables.pacs import ReceivedSeries
from drapnet.store.tables.uploads import Upload, UploadFile
from drapnet.uploads import intake

_UPLOAD_ID = select(ReceivedSeries.upload_id).where(ReceivedSeries.key == bindparam("key"))


def keep(site: Site, instance: Instance, sender: str) -> None:
    """Returns once the instance is durable. One that is sent again takes the place of its earlier copy."""
    intake.check_disk(site, instance.size)
    with site.session() as db:
        upload_id = _upload_for(db, instance, sender)
        db.commit()
        blob = f"uploads/{upload_id}/{instance.digest}-{new_id()}"
        with instance.path.open("rb") as file, site.blobs.writing(blob) as draft:
            shutil.copyfileobj(file, draft)
        try:
            _record(db, upload_id, instance, blob)
        except Exception:
            db.rollback()
            site.blobs.delete(blob)
            raise
        # Outside the block above: a commit that seems to fail may have gone through.
        db.commit()


def _upload_for(db: Session, instance: Instance, sender: str) -> str:
    while (upload_id := db.scalar(_UPLOAD_ID, {"key": instance.series_key})) is None:
        upload = Upload(origin="dicom")
        db.add(upload)
        db.flush()
        about = {"sender": sender, "modality": instance.modality, "description": instance.description}
        db.add(ReceivedSeries(upload_id=upload.id, key=instance.series_key, quiet_since=now(), **about))
        try:
            db.commit()
        except IntegrityError:
            db.rollback()
    db.expunge_all()
    return upload_id


def _record(db: Session, upload_id: str, instance: Instance, blob: str) -> None:
    upload = db.get(Upload, upload_id, with_for_update=True)
    if upload is None:
        raise Unavailable("The series was deleted meanwhile. Send it again.")
    series = db.get_one(ReceivedSeries, upload_id)
    file = db.get(UploadFile, instance.key)
    series.last_at = now()
    if file and instance.digest in file.blob:
        after_commit(db, site_of(db).blobs.delete, blob)
        if series.quiet_since is None and upload.status != "failed":
            return
    elif file:
        after_commit(db, site_of(db).blobs.delete, file.blob)
        series.size += instance.size - file.size
        file.blob, file.size = blob, instance.size
    else:
        series.instances += 1
        series.size += instance.size
        name = f"{series.instances:06}.dcm"
        db.add(UploadFile(id=instance.key, upload_id=upload_id, name=name, blob=blob, size=instance.size))
    intake.check_size(series.size)
    if series.instances > MAX_FILES:
        raise TooLarge(f"The series holds more than the limit of {MAX_FILES:,} instances.")
    series.quiet_since = series.last_at
    # A reading that is under way lacks this instance. Without its job's id here, it can store nothing.
    upload.status, upload.job_id, upload.finished_at = "queued", None, None
