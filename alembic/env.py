"""Alembic's entry point. DRAPNet passes its connection; the `alembic` command uses the settings."""

from alembic import context
from sqlalchemy import Connection

from drapnet.settings import Settings
from drapnet.store.site import Site
from drapnet.store.tables.metadata import metadata


def run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, transactional_ddl=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Site(Settings()).engine.begin() as own:
        run(own)
