"""The whole schema, for migrations and backups. Importing a module of tables adds them to it."""

from drapnet.store.tables import accounts, cases, jobs, pacs, reading_room, registry, results, uploads  # noqa: F401
from drapnet.store.tables.base import Base

metadata = Base.metadata
