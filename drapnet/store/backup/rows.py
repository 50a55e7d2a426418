"""Any table's rows as JSON lines that mean the same to SQLite and PostgreSQL.

Tables are reflected from the database, so a backup of an older schema is written and read as it is.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from datetime import date, datetime
from itertools import islice
from typing import IO, Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Date,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    select,
)
from sqlalchemy import cast as sql_cast

BATCH = 1000
# Alembic writes the one, and the other would list workers that the restored site lacks.
NOT_CARRIED = ("alembic_version", "workers")


def reflect(connection: Connection) -> MetaData:
    schema = MetaData()
    schema.reflect(connection)
    return schema


def carried_tables(connection: Connection) -> list[Table]:
    """Parents come before the tables that refer to them."""
    return [table for table in reflect(connection).sorted_tables if table.name not in NOT_CARRIED]


def dump(connection: Connection, table: Table, out: IO[bytes]) -> int:
    """Write a line of column names, then a line for each row. Returns the number of rows."""
    # As text, JSON's own null stays apart from SQL's NULL.
    columns = [sql_cast(column, Text) if isinstance(column.type, JSON) else column for column in table.c]
    out.write(_line(table.c.keys()))
    count = 0
    for row in connection.execute(select(*columns).execution_options(yield_per=BATCH)):
        out.write(_line(list(row)))
        count += 1
    return count


def load(connection: Connection, table: Table, lines: Iterator[bytes]) -> None:
    """Insert what `dump` wrote."""
    for column in table.c:
        if isinstance(column.type, JSON):
            column.type.none_as_null = True
    parsers = {name: _parser(table.c[name]) for name in json.loads(next(lines))}

    def parse(line: bytes) -> dict[str, Any]:
        values = zip(parsers.items(), json.loads(line), strict=True)
        return {name: None if value is None else parser(value) for (name, parser), value in values}

    while batch := [parse(line) for line in islice(lines, BATCH)]:
        connection.execute(table.insert(), batch)
    if connection.dialect.name == "postgresql" and (counter := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, counter.name)
        connection.execute(select(func.setval(sequence, func.max(counter))))


def _line(values: list[Any]) -> bytes:
    return json.dumps(values, default=_as_text).encode() + b"\n"


def _as_text(value: bytes | date) -> str:
    return value.isoformat() if isinstance(value, date) else b64encode(value).decode()


def _parser(column: Column[Any]) -> Callable[[Any], Any]:
    match column.type:
        case JSON():
            return lambda text: JSON.NULL if text == "null" else json.loads(text)
        case DateTime():
            return datetime.fromisoformat
        case Date():
            return date.fromisoformat
        case LargeBinary():
            return b64decode
    return lambda value: value
