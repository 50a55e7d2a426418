"""What all tables share: the metadata, ids and times."""

import secrets
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    ColumnElement,
    DateTime,
    Dialect,
    Float,
    Insert,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    cast,
    extract,
    func,
)
from sqlalchemy.orm import DeclarativeBase, Session


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    """32 hex digits that can't be guessed. They start with the time, so indexes grow at one end."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


def id_time(made_id: str) -> datetime:
    """When `new_id` made it."""
    return datetime.fromtimestamp(int(made_id[:12], 16) / 1000, UTC)


class UtcTime(TypeDecorator[datetime]):
    """An aware time on both databases: SQLite would drop the zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def seconds_between(db: Session, earlier: Any, later: Any) -> ColumnElement[float]:
    """Of two `UtcTime` columns, to the millisecond."""
    if db.get_bind().dialect.name == "sqlite":
        return (func.julianday(later) - func.julianday(earlier)) * 86_400
    return cast(extract("epoch", later - earlier), Float)


class SafeText(TypeDecorator[str]):
    """Text from anywhere. PostgreSQL refuses NUL, and both drivers refuse a lone surrogate."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: SafeText,
        datetime: UtcTime,
        dict[str, Any]: JSON,
        list[Any]: JSON,
    }


def table_of(model: type[Base]) -> Table:
    return Base.metadata.tables[model.__tablename__]


@cache
def _insert_into(model: type[Base]) -> Insert:
    """A statement that is used again also keeps its key in SQLAlchemy's cache."""
    return table_of(model).insert()


def insert_rows(db: Session, model: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """A plain insert, for where the ORM's bookkeeping would cost more than the work."""
    if rows:
        db.connection().execute(_insert_into(model), rows)
