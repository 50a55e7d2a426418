"""Bring the database to this version's schema."""

import glob
import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from drapnet.errors import Refused, Unavailable
from drapnet.store.database import connect

_PACKAGE = Path(__file__).parent.parent
# The wheel can't hold a top-level `alembic`, which is the library's name.
SCRIPTS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "alembic"
POSTGRES_LOCK = 0xD4A9

log = logging.getLogger(__name__)


def known_revisions() -> list[str]:
    """Oldest first. File names start with the revision, so a usual start need not load Alembic."""
    return sorted(path.name.partition("_")[0] for path in (SCRIPTS / "versions").glob("[0-9]*.py"))


def current_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))


def migrate(engine: Engine) -> None:
    """Any number of processes may call this at once. One migrates, in one transaction."""
    revisions = known_revisions()
    with connect(engine) as connection:
        if current_revision(connection) == revisions[-1]:
            return
        _lock(connection)
        current = current_revision(connection)
        if current == revisions[-1]:
            return
        if current and current not in revisions:
            raise Refused(
                f"The database has schema {current}, from a newer DRAPNet; this one knows up to "
                f"{revisions[-1]}. Upgrade DRAPNet, or restore the copy from before the upgrade."
            )
        if current and engine.name == "sqlite":
            _copy_aside(Path(str(engine.url.database)), current)
        upgrade(connection)
        connection.commit()


def _lock(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        connection.connection.begin_writing()
    else:
        connection.execute(text(f"SELECT pg_advisory_xact_lock({POSTGRES_LOCK})"))


def _copy_aside(database: Path, revision: str) -> None:
    copy = database.with_name(f"{database.stem}-before-upgrade-{revision}{database.suffix}")
    try:
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.OperationalError as error:
        copy.unlink(missing_ok=True)
        raise Unavailable(
            f"The database can't be copied before its upgrade ({error}). Make room in {database.parent}."
        ) from None
    log.warning("The database was copied to %s. The copy goes when the first case is deleted.", copy)


def copies_from_before_upgrades(engine: Engine) -> list[Path]:
    """They hold patient data, so they must not outlive a deletion."""
    if engine.name != "sqlite":
        return []
    database = Path(str(engine.url.database))
    return list(database.parent.glob(f"{glob.escape(database.stem)}-before-upgrade-*"))


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    command.upgrade(config, revision)
