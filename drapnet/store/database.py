"""The connection to SQLite or PostgreSQL."""

from typing import Any

from sqlalchemy import Connection, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError

from drapnet.errors import Refused, Unavailable
from drapnet.settings import Settings
from drapnet.store.sqlite import sqlite_engine

ADVICE = "Set DRAPNET_DATABASE_URL to postgresql://USER:PASSWORD@HOST/NAME, or unset it to use SQLite."
# A server that vanishes is noticed within about half a minute, whether or not something was just sent to it.
POSTGRES_SILENCE: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


def open_engine(settings: Settings) -> Engine:
    """Errors never quote a statement's values, which are patient details."""
    try:
        url = make_url(settings.database_url or "sqlite://")
    except (ArgumentError, ValueError):
        raise Refused(f"The database's URL can't be read. {ADVICE}") from None
    if url.get_backend_name() == "sqlite":
        url = url.set(database=url.database or str(settings.sqlite_path))
        return sqlite_engine(url, hide_parameters=True, pool_size=16, max_overflow=-1)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise Refused(f"{url.get_backend_name()} is not a supported database. {ADVICE}")
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=8,
        max_overflow=16,
        pool_timeout=10,
        connect_args=POSTGRES_SILENCE,
    )


def connect(engine: Engine) -> Connection:
    """A first connection, or a refusal that gives the database's own reason."""
    try:
        return engine.connect()
    except DatabaseError as error:
        cause = str(error.orig).splitlines()[0]
        where = f"the file {engine.url.database} and its disk" if engine.name == "sqlite" else "its server"
        raise Unavailable(
            f"The database can't be opened ({cause}). Check {where}, and DRAPNET_DATABASE_URL."
        ) from None
