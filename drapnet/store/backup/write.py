"""Back up a site that goes on working meanwhile.

A blob is stored before the row that names it, and deleted after. So the files are copied, the tables are
read at one instant, and the files that arrived meanwhile are copied too. The first pass saves the originals
of uploads that are waiting, which a worker deletes as soon as it has read them.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import Connection, Engine, select

from drapnet.errors import Refused
from drapnet.store.backup import rows
from drapnet.store.backup.archive import MANIFEST, Manifest, file_entry, table_entry
from drapnet.store.blobs import Blobs
from drapnet.store.migrations import current_revision
from drapnet.store.site import Site
from drapnet.store.tables.base import now

ATTEMPTS = 3


def back_up(site: Site, out: IO[bytes]) -> tuple[Manifest, set[str]]:
    """Write the backup. Also returns the keys of any slices' files that the site itself has lost."""
    with site.engine.connect() as connection:
        if current_revision(connection) is None:
            raise Refused(
                "There is no site here to back up. Check DRAPNET_DATA_DIR and DRAPNET_DATABASE_URL."
            )
    with (
        ZipFile(out, "w", strict_timestamps=False) as archive,
        tempfile.TemporaryDirectory(dir=site.blobs.scratch) as folder,
    ):
        copied: set[str] = set()
        _copy_new(site.blobs, archive, copied)
        # A case that is deleted between the tables' instant and the second pass would lack its pixels.
        for _ in range(ATTEMPTS):
            manifest, named, pixels = _dump_tables(site.engine, Path(folder))
            present = _copy_new(site.blobs, archive, copied)
            if pixels <= copied:
                break
        manifest.files = sorted(copied & (present | named))
        for name in manifest.rows:
            archive.write(Path(folder, name), table_entry(name), ZIP_DEFLATED, compresslevel=1)
        archive.writestr(MANIFEST, manifest.model_dump_json(), ZIP_DEFLATED)
    return manifest, pixels - copied


def _copy_new(blobs: Blobs, archive: ZipFile, copied: set[str]) -> set[str]:
    """Add the blobs that are not in `copied` to it and to the archive. Returns all keys in storage."""
    present = set(blobs.keys())
    for key in sorted(present - copied):
        with suppress(FileNotFoundError), blobs.local(key) as path:
            archive.write(path, file_entry(key))
            copied.add(key)
    return present


def _dump_tables(engine: Engine, folder: Path) -> tuple[Manifest, set[str], set[str]]:
    """Write each table to `folder`. Returns the manifest, the blobs that rows name, and those of slices."""
    with _at_one_instant(engine) as connection:
        manifest = Manifest(revision=str(current_revision(connection)), created_at=now(), rows={}, files=[])
        named = {}
        for table in rows.carried_tables(connection):
            with (folder / table.name).open("wb") as out:
                manifest.rows[table.name] = rows.dump(connection, table, out)
            if "blob" in table.c:
                named[table.name] = set(connection.scalars(select(table.c.blob).distinct()))
    return manifest, set().union(*named.values()), named["slices"]


@contextmanager
def _at_one_instant(engine: Engine) -> Iterator[Connection]:
    """A connection that sees no later commit, and holds up no writer."""
    with engine.connect() as connection:
        if engine.name == "sqlite":
            connection.connection.execute("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection
