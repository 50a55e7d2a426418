"""One installation's settings, database and files, as a process holds them."""

import logging
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import event, exc, text
from sqlalchemy.orm import Session, sessionmaker

from drapnet.errors import Refused
from drapnet.settings import Settings
from drapnet.store import reserve
from drapnet.store.blobs import Blobs, FolderBlobs
from drapnet.store.database import open_engine

AFTER_COMMIT = "after_commit"
PUBLISHED = "published"
SQLITE_REFUSALS = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_CONSTRAINT", "SQLITE_BUSY", "SQLITE_READONLY")

log = logging.getLogger(__name__)


class SiteSession(Session):
    def commit(self) -> None:
        published = self.info.pop(PUBLISHED, ())
        try:
            super().commit()
        except exc.DBAPIError as error:
            # With the connection lost, the commit may have gone through. The sweep of leftovers finds out.
            if not error.connection_invalidated and _was_refused(error):
                with suppress(OSError):
                    site_of(self).blobs.delete_all(published)
            raise


def _was_refused(error: exc.DBAPIError) -> bool:
    """SQLite may keep a commit whose sync failed, so not all of its errors are refusals."""
    name = getattr(error.orig, "sqlite_errorname", "")
    return bool(getattr(error.orig, "sqlstate", None)) or name.startswith(SQLITE_REFUSALS)


class Site:
    """`Site(settings)` only connects. `open_site` also brings the database up to date."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        _make_private(settings.data_dir)
        reserve.make_room(settings)
        for folder in (settings.run_dir, settings.scratch_dir):
            folder.mkdir(mode=0o700, exist_ok=True)
        self.engine = open_engine(settings)
        self.blobs = open_blobs(settings)
        self.session = sessionmaker(
            self.engine, class_=SiteSession, expire_on_commit=False, info={"site": self}
        )
        event.listen(self.session, "after_commit", _run_callbacks)
        event.listen(self.session, "after_rollback", _drop_callbacks)

    def free_bytes(self) -> int:
        """On the fuller of two disks: the data folder's, and the one that uploads arrive on."""
        return min(shutil.disk_usage(self.settings.data_dir).free, self.blobs.free_bytes())

    def close(self) -> None:
        self.engine.dispose()


def open_blobs(settings: Settings) -> Blobs:
    url = settings.storage_url or str(settings.data_dir / "files")
    if url.startswith("s3://"):
        from drapnet.store.s3 import S3Blobs

        return S3Blobs(url, settings.scratch_dir)
    if "://" in url.removeprefix("file://"):
        raise Refused("DRAPNET_STORAGE_URL must be a folder or s3://BUCKET/PREFIX.")
    return FolderBlobs(Path(url.removeprefix("file://")).expanduser().absolute())


def _make_private(folder: Path) -> None:
    advice = "Set DRAPNET_DATA_DIR to a folder of your own."
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & stat.S_ISVTX:
            raise Refused(f"{folder} is shared between users, so it can't be made private. {advice}")
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise Refused(f"The data folder {folder} can't be used: {error.strerror}. {advice}") from None


def _run_callbacks(db: Session) -> None:
    if not db.in_nested_transaction():
        for function, *arguments in db.info.pop(AFTER_COMMIT, {}):
            try:
                function(*arguments)
            except OSError as error:
                # The commit stands, so the caller must not be told that it failed.
                log.error("Tidying up after a commit failed (%s).", error)


def _drop_callbacks(db: Session) -> None:
    if not db.in_nested_transaction():
        db.info.pop(AFTER_COMMIT, None)
        db.info.pop(PUBLISHED, None)


def remove_if_commit_fails(db: Session, blobs: Iterable[str]) -> None:
    """For blobs that only this transaction names. They are removed if the database refuses its commit."""
    db.info.setdefault(PUBLISHED, []).extend(blobs)


def after_commit(db: Session, *call: object) -> None:
    """Call `function, *arguments` once, if and when this transaction commits."""
    db.info.setdefault(AFTER_COMMIT, {})[call] = None


def site_of(db: Session) -> Site:
    return db.info["site"]


def open_site(settings: Settings | None = None) -> Site:
    from drapnet.store.migrations import migrate

    site = Site(settings or Settings())
    migrate(site.engine)
    with site.engine.connect() as connection:
        # Every site that has run holds a model. An empty folder there is a disk that is not mounted.
        if connection.scalar(text("SELECT count(*) FROM model_versions")) == 0:
            site.blobs.create()
    return site
