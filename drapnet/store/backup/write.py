"""Back up a site that goes on working meanwhile.

A blob is stored before the row that names it, and deleted after. So the files are copied, the tables are
read at one instant, and the files that arrived meanwhile are copied too. The first pass saves the originals
of uploads that are waiting, which a worker deletes as soon as it has read them.

All of it is streamed, so a backup needs no room on the site's disk and leaves nothing there.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from sqlalchemy import Connection, Engine, Table, select

from drapnet.errors import Refused
from drapnet.store.backup import rows
from drapnet.store.backup.archive import MANIFEST, Manifest, file_entry, table_entry
from drapnet.store.blobs import Blobs
from drapnet.store.database import connect
from drapnet.store.migrations import current_revision
from drapnet.store.site import Site
from drapnet.store.tables.base import now

ATTEMPTS = 3


def back_up(site: Site, out: IO[bytes]) -> tuple[Manifest, set[str]]:
    """Write the backup. Also returns the keys of any slices' files that the site itself has lost."""
    with connect(site.engine) as connection:
        if current_revision(connection) is None:
            raise Refused(
                "There is no site here to back up. Check DRAPNET_DATA_DIR and DRAPNET_DATABASE_URL."
            )
    with ZipFile(out, "w") as archive:
        copied: set[str] = set()
        _copy_new(site.blobs, archive, copied)
        for attempts_left in reversed(range(ATTEMPTS)):
            with _at_one_instant(site.engine) as connection:
                manifest = Manifest(
                    revision=str(current_revision(connection)), created_at=now(), rows={}, files=[]
                )
                tables = rows.carried_tables(connection)
                named = _named_blobs(connection, tables)
                present = _copy_new(site.blobs, archive, copied)
                # A case that is deleted between the tables' instant and the second pass lacks its pixels.
                if (lost := named["slices"] - copied) and attempts_left:
                    continue
                manifest.files = sorted(copied & present.union(*named.values()))
                for table in tables:
                    with _entry(archive, table_entry(table.name), ZIP_DEFLATED) as entry:
                        manifest.rows[table.name] = rows.dump(connection, table, entry)
                break
        archive.writestr(MANIFEST, manifest.model_dump_json(), ZIP_DEFLATED)
    return manifest, lost


def _copy_new(blobs: Blobs, archive: ZipFile, copied: set[str]) -> set[str]:
    """Add the blobs that are not in `copied` to it and to the archive. Returns all keys in storage."""
    present = set(blobs.keys())
    for key in sorted(present - copied):
        with suppress(FileNotFoundError), blobs.open(key) as blob:
            with _entry(archive, file_entry(key), ZIP_STORED) as entry:
                shutil.copyfileobj(blob, entry, 2**20)
            copied.add(key)
    return present


def _entry(archive: ZipFile, name: str, compression: int) -> IO[bytes]:
    archive.compression, archive.compresslevel = compression, 1
    return archive.open(name, "w", force_zip64=True)


def _named_blobs(connection: Connection, tables: list[Table]) -> dict[str, set[str]]:
    return {
        table.name: set(connection.scalars(select(table.c.blob).distinct()))
        for table in tables
        if "blob" in table.c
    }


@contextmanager
def _at_one_instant(engine: Engine) -> Iterator[Connection]:
    """A connection that sees no later commit, and holds up no writer."""
    with engine.connect() as connection:
        if engine.name == "sqlite":
            connection.connection.execute("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection
