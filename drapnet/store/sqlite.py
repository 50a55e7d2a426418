"""SQLite that is safe with several writing processes, and behaves like PostgreSQL.

Each read sees the latest commit and takes no lock. A transaction's first write, or its first
`SELECT ... FOR UPDATE`, makes it the only writer until it ends.

Writers queue on a file lock that they hold until their commit has returned. Before 3.51.3, SQLite
can corrupt a database when one connection checkpoints the WAL while another writes (the "WAL-reset
bug"), and checkpoints run inside commits. The lock also wakes the next writer at once, where
SQLite's own busy handler sleeps.
"""

import fcntl
import sqlite3
import threading
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event

PATIENCE_SECONDS = 60
JOURNAL_PATIENCE_SECONDS = 0.25


class WriteLock:
    """One writer among all threads and processes. Any thread may release it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._threads = threading.Lock()

    def acquire(self) -> None:
        if not self._threads.acquire(timeout=PATIENCE_SECONDS):
            raise sqlite3.OperationalError("database is locked")
        try:
            self._file = self._path.open("ab", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
        except BaseException:
            self._threads.release()
            raise

    def release(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)
        self._file.close()
        self._threads.release()


@cache
def _write_lock(database: Path) -> WriteLock:
    return WriteLock(database.with_name(f"{database.name}-lock"))


class Connection(sqlite3.Connection):
    write_lock: WriteLock
    writing = False

    def begin_writing(self) -> None:
        if not self.writing:
            self.write_lock.acquire()
            self.writing = True
            self.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        super().commit()
        self._end_writing()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._end_writing()

    def close(self) -> None:
        super().close()
        self._end_writing()

    def _end_writing(self) -> None:
        if self.writing:
            self.writing = False
            self.write_lock.release()


def empty_journal(engine: Engine) -> None:
    """The journal holds earlier versions of pages, with deleted rows in them. A busy one is left."""
    with closing(sqlite3.connect(str(engine.url.database), timeout=JOURNAL_PATIENCE_SECONDS)) as connection:
        (lock := _write_lock(Path(str(engine.url.database)).resolve())).acquire()
        try:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            lock.release()


def sqlite_engine(url: URL, **options: Any) -> Engine:
    lock = _write_lock(Path(str(url.database)).resolve())
    arguments = {"factory": Connection, "isolation_level": None, "timeout": PATIENCE_SECONDS}
    engine = create_engine(url, connect_args=arguments, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: Connection, record: object) -> None:
        connection.write_lock = lock
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            lock.acquire()
            try:
                connection.execute("PRAGMA journal_mode=WAL")
            finally:
                lock.release()
        for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "before_cursor_execute")
    def lock_to_write(_: object, cursor: Any, sql: str, parameters: object, context: Any, many: bool) -> None:
        reads = sql.lstrip()[:6].upper().startswith(("SELECT", "WITH", "PRAGMA", "EXPLAI"))
        statement = getattr(context.compiled, "statement", None)
        if not reads or context.is_crud or getattr(statement, "_for_update_arg", None) is not None:
            cursor.connection.begin_writing()

    return engine
