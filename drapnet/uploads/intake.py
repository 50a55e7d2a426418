"""Take in files: they are synced and their job is committed before the sender is answered."""

import io
import shutil
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import originals
from drapnet.errors import Refused, TooLarge, Unavailable
from drapnet.files.limits import GIGABYTE, MAX_BYTES, MAX_FILES, MEGABYTE
from drapnet.jobs import job_queue
from drapnet.store import reserve
from drapnet.store.site import Site, after_commit, remove_if_commit_fails, site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import insert_rows, new_id, table_of
from drapnet.store.tables.uploads import Upload, UploadFile
from drapnet.uploads.queues import queue_for

DIAGNOSE = "diagnose"
SYNC_EVERY = 8 * MEGABYTE
"""A large upload goes to the disk while the rest of it arrives."""


class DiagnosePayload(TypedDict):
    upload: str


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(
            f"The upload is larger than the limit of {MAX_BYTES // GIGABYTE} GB. Send it in parts."
        )


def check_disk(site: Site, coming: int = 0) -> None:
    if site.free_bytes() - coming < max(site.settings.min_free_bytes, reserve.FLOOR_BYTES):
        raise Unavailable(
            "The server's disk is nearly full. Try again later, or ask an admin to free space.", 60
        )


def check_queue(db: Session) -> None:
    if job_queue.waiting(db, job_queue.SLICES, job_queue.SCANS) >= site_of(db).settings.max_queue:
        raise Unavailable("Too many uploads are waiting to be read. Try again shortly.", 3)


class UploadWriter:
    """The files of one request, streamed end to end into one blob."""

    def __init__(self, site: Site) -> None:
        self.upload_id = new_id()
        self.blob = f"{originals.INCOMING}/{self.upload_id}"
        self.files: list[dict[str, Any]] = []
        self.size = 0
        self._blobs = site.blobs
        self._draft = site.blobs.draft()
        self._background = ThreadPoolExecutor(1, "syncing")
        self._syncs: list[Future[None]] = []

    def begin_file(self, name: str) -> None:
        if len(self.files) >= MAX_FILES:
            raise TooLarge(f"The upload holds more than the limit of {MAX_FILES:,} files. Send it in parts.")
        place = {"blob": self.blob, "start": self.size, "size": 0}
        self.files.append({"id": new_id(), "upload_id": self.upload_id, "name": name, **place})

    def write(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        self.files[-1]["size"] += len(data)
        check_size(self.size)
        self._draft.write(data)
        if self.size // SYNC_EVERY > len(self._syncs):
            self._syncs.append(self._background.submit(self._blobs.sync_early, self._draft))

    def publish(self) -> None:
        for sync in self._syncs:
            sync.result()
        self._blobs.publish(self._draft, self.blob)

    def __enter__(self) -> "UploadWriter":
        return self

    def __exit__(self, *error: object) -> None:
        self._background.shutdown(wait=False, cancel_futures=True)
        self._blobs.discard(self._draft)


def submit_and_commit(db: Session, writer: UploadWriter, upload: Upload) -> Upload:
    """Store and queue `upload`, or return the one that its idempotency key already made.

    If the server failed on that one, it is queued again with these files.
    """
    if not writer.files:
        raise Refused("The request holds no file. Send each as a multipart part named `files`.")
    earlier = _repeated(db, upload)
    if earlier and not earlier.fault:
        return earlier
    db.commit()
    writer.publish()
    try:
        upload = _renew(db, writer, earlier.id) if earlier else _add(db, writer, upload)
    except Exception as error:
        db.rollback()
        site_of(db).blobs.delete(writer.blob)
        if isinstance(error, IntegrityError) and (earlier := _repeated(db, upload)):
            return earlier
        raise
    remove_if_commit_fails(db, [writer.blob])
    db.commit()
    return upload


def _add(db: Session, writer: UploadWriter, upload: Upload) -> Upload:
    """With plain inserts, since SQLite's other writers wait meanwhile. `upload` stays out of the session."""
    upload.id, upload.status, upload.origin = writer.upload_id, "queued", upload.origin or "api"
    queue = queue_for(files=len(writer.files), size=writer.size)
    upload.job_id = job_queue.enqueue(db, DIAGNOSE, queue, DiagnosePayload(upload=upload.id)).id
    columns = table_of(Upload).c
    insert_rows(db, Upload, [{name: value for name, value in vars(upload).items() if name in columns}])
    insert_rows(db, UploadFile, writer.files)
    audit.record_upload(db, upload, files=len(writer.files))
    return upload


def _renew(db: Session, writer: UploadWriter, upload_id: str) -> Upload:
    """The new files take the place of the kept ones, which may be what was lost."""
    upload = db.get(Upload, upload_id, with_for_update=True, populate_existing=True)
    if upload is None:
        raise Unavailable("The earlier upload with this key has just been deleted. Send it again.", 1)
    if upload.fault:
        originals.forget_files(db, upload.id)
        insert_rows(db, UploadFile, [file | {"upload_id": upload.id} for file in writer.files])
        queue_reading(db, upload, queue_for(files=len(writer.files), size=writer.size))
    else:
        after_commit(db, site_of(db).blobs.delete, writer.blob)
    return upload


def submit_files_and_commit(
    db: Session, files: Iterable[tuple[str, Path | bytes]], owner: User | None = None, **fields: Any
) -> Upload:
    """Submit (name, content) pairs. `fields` are those of `Upload`."""
    with UploadWriter(site_of(db)) as writer:
        for name, content in files:
            writer.begin_file(name)
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
                shutil.copyfileobj(file, writer)
        return submit_and_commit(db, writer, Upload(owner_id=owner.id if owner else None, **fields))


def queue_reading(db: Session, upload: Upload, queue: str = job_queue.SCANS) -> None:
    """Have the upload's files read, in the caller's transaction. It supersedes an earlier reading."""
    upload.status, upload.fault, upload.finished_at = "queued", None, None
    upload.skipped, upload.detail = [], None
    upload.job_id = job_queue.enqueue(db, DIAGNOSE, queue, DiagnosePayload(upload=upload.id)).id


def with_key(db: Session, owner_id: str | None, key: str | None) -> Upload | None:
    return db.scalar(select(Upload).filter_by(owner_id=owner_id, idempotency_key=key)) if key else None


def _repeated(db: Session, upload: Upload) -> Upload | None:
    earlier = with_key(db, upload.owner_id, upload.idempotency_key)
    if earlier and earlier.fingerprint != upload.fingerprint:
        raise Refused("This Idempotency-Key was used for other files. Give each upload a key of its own.")
    return earlier
