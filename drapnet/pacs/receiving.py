"""Keep a received instance with its series. The file is synced and its row committed before the answer."""

from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import TooLarge, Unavailable
from drapnet.files.limits import MAX_FILES
from drapnet.pacs.instance import Instance
from drapnet.store.site import Site, after_commit, site_of
from drapnet.store.tables.base import insert_rows, new_id, now, table_of
from drapnet.store.tables.pacs import ReceivedSeries
from drapnet.store.tables.pulls import WantedStudy
from drapnet.store.tables.uploads import Upload, UploadFile
from drapnet.uploads import intake

# These run for every instance, and building a statement costs more than running it.
_uploads, _series, _files = table_of(Upload), table_of(ReceivedSeries), table_of(UploadFile)
_UPLOAD_ID = select(_series.c.upload_id).where(_series.c.key == bindparam("key"))
_LOCK = (
    select(_uploads.c.status, _uploads.c.job_id).where(_uploads.c.id == bindparam("upload")).with_for_update()
)
_KNOWN = (
    select(_series.c.instances, _series.c.size, _series.c.quiet_since)
    .add_columns(_files.c.blob, _files.c.size.label("file_size"))
    .outerjoin_from(_series, _files, _files.c.id == bindparam("file"))
    .where(_series.c.upload_id == bindparam("upload"))
)
_CHANGE_UPLOAD = _uploads.update().where(_uploads.c.id == bindparam("upload"))
_CHANGE_SERIES = _series.update().where(_series.c.upload_id == bindparam("upload"))
_CHANGE_FILE = _files.update().where(_files.c.id == bindparam("file"))


def keep(site: Site, instance: Instance, sender: str) -> None:
    """Returns once the instance is durable. One that is sent again takes the place of its earlier copy.

    The instance's file must lie in the storage's scratch folder, and is moved from there.
    """
    intake.check_disk(site)
    with site.session() as db:
        upload_id = _upload_for(db, instance, sender)
        db.commit()
        blob = f"uploads/{upload_id}/{instance.digest}-{new_id()}"
        with instance.path.open("rb+") as file:
            site.blobs.publish(file, blob)
        try:
            _record(db, upload_id, instance, blob)
        except Exception:
            db.rollback()
            site.blobs.delete(blob)
            raise
        # Outside the block above: a commit that seems to fail may have gone through.
        db.commit()


def _upload_for(db: Session, instance: Instance, sender: str) -> str:
    while (upload_id := db.connection().scalar(_UPLOAD_ID, {"key": instance.series_key})) is None:
        asked_for = select(WantedStudy.id).filter_by(fetching=instance.study_uid).limit(1)
        series = ReceivedSeries(
            upload_id=new_id(),
            key=instance.series_key,
            study_uid=instance.study_uid,
            series_uid=instance.series_uid,
            pulled=db.scalar(asked_for) is not None,
            sender=sender,
            modality=instance.modality,
            description=instance.description,
            quiet_since=now(),
        )
        upload = Upload(id=series.upload_id, origin="dicom")
        db.add(upload)
        db.flush()
        audit.record_upload(db, upload, sender=sender)
        db.add(series)
        try:
            db.commit()
        except IntegrityError:
            db.rollback()
    return str(upload_id)


def _record(db: Session, upload_id: str, instance: Instance, blob: str) -> None:
    run, ids = db.connection().execute, {"upload": upload_id}
    upload = run(_LOCK, ids).first()
    if upload is None:
        raise Unavailable("The series was deleted meanwhile. Send it again.")
    known = run(_KNOWN, ids | {"file": instance.key}).one()
    instances = known.instances + (known.blob is None)
    size = known.size + instance.size - (known.file_size or 0)
    intake.check_size(size)
    if instances > MAX_FILES:
        raise TooLarge(f"The series holds more than the limit of {MAX_FILES:,} instances.")

    file: dict[str, Any] = {"blob": blob, "size": instance.size, "sop_uid": instance.sop_uid}
    repeated = known.blob is not None and instance.digest in known.blob
    if known.blob is None:
        name = f"{instances:06}.dcm"
        insert_rows(db, UploadFile, [file | {"id": instance.key, "upload_id": upload_id, "name": name}])
    else:
        run(_CHANGE_FILE, file | {"file": instance.key} | ({"blob": known.blob} if repeated else {}))
        after_commit(db, site_of(db).blobs.delete, blob if repeated else known.blob)

    uids = {"study_uid": instance.study_uid, "series_uid": instance.series_uid}
    series = ids | uids | {"instances": instances, "size": size, "last_at": now()}
    if repeated and known.quiet_since is None and upload.status != "failed":
        run(_CHANGE_SERIES, series)
        return
    run(_CHANGE_SERIES, series | {"quiet_since": series["last_at"]})
    # A reading that is under way lacks this instance. Without its job's id here, it can store nothing.
    if (upload.status, upload.job_id) != ("queued", None):
        run(_CHANGE_UPLOAD, ids | {"status": "queued", "job_id": None, "finished_at": None})
