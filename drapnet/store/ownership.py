"""Whether the storage belongs to this database alone.

A worker that is started with the right storage and the wrong database finds no row for any file. So each
database puts a mark in its storage, and nothing is swept from storage that holds another's mark.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from drapnet.store.site import Site
from drapnet.store.tables.storage import StorageMark

MARKS = "sites"


def own_mark(site: Site) -> str:
    with site.session() as db:
        return db.scalars(select(StorageMark.blob)).one()


def foreign_marks(site: Site) -> set[str]:
    return set(site.blobs.keys(MARKS)) - {own_mark(site)}


def advice(foreign: set[str]) -> str:
    return (
        "Another database uses this storage, so no leftover file is removed. Check DRAPNET_DATABASE_URL. "
        f"If that database is gone, delete {min(foreign)} from the storage."
    )


def claim(site: Site) -> None:
    """Mark storage that has no mark yet."""
    if not any(site.blobs.keys(MARKS)):
        site.blobs.write(own_mark(site), b"")


@contextmanager
def restoring(site: Site) -> Iterator[None]:
    """A restore stores the files before their rows, so it keeps the sweep off with a mark of its own."""
    site.blobs.write(mark := f"{MARKS}/restoring", b"")
    try:
        yield
    finally:
        site.blobs.delete(mark)
