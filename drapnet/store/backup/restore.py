"""Restore a backup into an empty site: all of it, or nothing."""

import shutil
import zlib
from contextlib import ExitStack
from typing import IO
from zipfile import BadZipFile, ZipFile

from pydantic import ValidationError
from sqlalchemy import Connection, select

from drapnet.errors import Conflict, Refused
from drapnet.store import ownership
from drapnet.store.backup import rows
from drapnet.store.backup.archive import FORMAT, MANIFEST, Manifest, file_entry, table_entry
from drapnet.store.migrations import known_revisions, upgrade
from drapnet.store.site import Site
from drapnet.store.tables.accounts import User
from drapnet.store.tables.uploads import Upload

DAMAGED = (
    "This is not a whole DRAPNet backup: it is another file, cut short or damaged. Nothing was restored."
)


def restore(site: Site, source: IO[bytes]) -> Manifest:
    """`site` has today's schema. It may have been started, but has no account and no upload."""
    try:
        with ZipFile(source) as archive:
            return _restore(site, archive)
    except (BadZipFile, EOFError, ValidationError, zlib.error):
        raise Refused(DAMAGED) from None


def _restore(site: Site, archive: ZipFile) -> Manifest:
    manifest = _manifest_of(archive)
    with site.engine.connect() as connection:
        _require_empty(connection)
    own_files, own_mark = set(site.blobs.keys()), ownership.own_mark(site)
    with ownership.restoring(site), ExitStack() as undo:
        for key in manifest.files:
            if key not in own_files:
                undo.callback(site.blobs.delete, key)
            with archive.open(file_entry(key)) as file, site.blobs.writing(key) as blob:
                shutil.copyfileobj(file, blob)
        with site.engine.begin() as connection:
            _require_empty(connection)
            _replace_tables(connection, archive, manifest.revision)
        undo.pop_all()
        if own_mark != ownership.own_mark(site):
            site.blobs.delete(own_mark)
    return manifest


def _manifest_of(archive: ZipFile) -> Manifest:
    entries = set(archive.namelist())
    if MANIFEST not in entries:
        raise Refused(DAMAGED)
    manifest = Manifest.model_validate_json(archive.read(MANIFEST))
    if manifest.format != FORMAT or manifest.revision not in known_revisions():
        raise Refused("A newer DRAPNet made this backup. Upgrade DRAPNet, then restore it.")
    if not entries >= {*map(file_entry, manifest.files), *map(table_entry, manifest.rows)}:
        raise Refused(DAMAGED)
    return manifest


def _require_empty(connection: Connection) -> None:
    if any(connection.scalar(select(table.id).limit(1)) for table in (User, Upload)):
        raise Conflict(
            "This site already has accounts or uploads, and a restore would replace them. "
            "Point DRAPNET_DATA_DIR and DRAPNET_DATABASE_URL at an empty site."
        )


def _replace_tables(connection: Connection, archive: ZipFile, revision: str) -> None:
    """An older backup goes into its own schema, which is then migrated like any site's."""
    older = revision != known_revisions()[-1]
    if older:
        rows.reflect(connection).drop_all(connection)
        upgrade(connection, revision)
    tables = rows.carried_tables(connection)
    for table in reversed(tables):
        connection.execute(table.delete())
    for table in tables:
        with archive.open(table_entry(table.name)) as lines:
            rows.load(connection, table, lines)
    if older:
        upgrade(connection)
