"""The whole schema, for migrations and backups. Importing a module of tables adds them to it."""

from drapnet.store.tables import (  # noqa: F401
    accounts,
    cases,
    changes,
    jobs,
    pacs,
    parts,
    pulls,
    reading_room,
    registry,
    results,
    storage,
    uploads,
    validation,
)
from drapnet.store.tables.base import Base

metadata = Base.metadata
