"""Tell the API processes that a job has ended, so that a waiting request need not poll.

PostgreSQL carries the notice between machines. With SQLite, each listener has a named pipe.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from drapnet.jobs import pipes
from drapnet.store.database import POSTGRES_SILENCE
from drapnet.store.site import Site, after_commit, site_of
from drapnet.store.tables.base import new_id

CHANNEL = "drapnet_job_ended"


def announce(db: Session, job_id: str) -> None:
    """Sent when the transaction commits."""
    site = site_of(db)
    if site.engine.name == "sqlite":
        after_commit(db, _send_to_all, site.settings.run_dir, job_id)
    else:
        db.execute(select(func.pg_notify(CHANNEL, job_id)))


def listen(site: Site) -> AsyncIterator[str]:
    """The ids of jobs as they end. It raises when the database goes away."""
    return _from_pipe(site.settings.run_dir) if site.engine.name == "sqlite" else _from_postgres(site)


def _send_to_all(folder: Path, job_id: str) -> None:
    for name in os.listdir(folder):  # noqa: PTH208 - Path.iterdir costs more than the sending
        if name.startswith(CHANNEL) and not pipes.send(folder / name, job_id.encode()):
            (folder / name).unlink(missing_ok=True)


async def _from_pipe(folder: Path) -> AsyncIterator[str]:
    name = new_id()
    pipe, readable = pipes.Pipe(folder / name), asyncio.Event()
    # It takes its public name once it is open, since senders remove a pipe that nobody reads.
    path = (folder / name).rename(folder / f"{CHANNEL}-{name}")
    loop = asyncio.get_running_loop()
    loop.add_reader(pipe.fileno(), readable.set)
    try:
        while await readable.wait():
            readable.clear()
            for line in pipe.receive():
                yield line.decode()
    finally:
        loop.remove_reader(pipe.fileno())
        path.unlink(missing_ok=True)
        pipe.close()


async def _from_postgres(site: Site) -> AsyncIterator[str]:
    from psycopg import AsyncConnection

    url = site.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
    async with await AsyncConnection.connect(url, autocommit=True, **POSTGRES_SILENCE) as connection:
        await connection.execute(f"LISTEN {CHANNEL}")
        async for notice in connection.notifies():
            yield notice.payload
