"""The whole schema, for migrations and backups."""

from importlib import import_module

from drapnet.store.tables.base import Base

MODULES = [
    "drapnet.store.tables.accounts",
    "drapnet.store.tables.uploads",
    "drapnet.store.tables.cases",
    "drapnet.store.tables.results",
    "drapnet.store.tables.jobs",
    "drapnet.store.tables.reading_room",
    "drapnet.registry.tables",
    "drapnet.pacs.tables",
]

for module in MODULES:
    import_module(module)

metadata = Base.metadata
