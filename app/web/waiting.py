"""Let a request wait for a job, holding neither a thread nor a database connection."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from drapnet.jobs import notifications
from drapnet.store.site import Site

T = TypeVar("T")

LONGEST_WAIT = 600
LOOK_SECONDS = 1
"""A notice can be lost, so a waiter also looks for itself this often."""
REMEMBERED = 4096

log = logging.getLogger(__name__)

Seconds = Annotated[
    float,
    Query(ge=0, allow_inf_nan=False, description=f"Seconds to wait for the answer, {LONGEST_WAIT} at most."),
]


class Waiter:
    def __init__(self) -> None:
        self.closing = False
        self._ended: OrderedDict[str, asyncio.Event] = OrderedDict()

    async def follow(self, site: Site) -> None:
        """Pass on the workers' notices for as long as the server runs."""
        while True:
            try:
                async for job_id in notifications.listen(site):
                    self._event(job_id).set()
            except Exception as error:
                log.warning("Notices of finished jobs stopped (%s). Trying again.", error)
            await asyncio.sleep(LOOK_SECONDS)

    async def until(
        self,
        db: Session,
        job_id: str | None,
        seconds: float,
        look: Callable[[], T],
        done: Callable[[T], bool],
    ) -> T:
        """What `look` gives once it is `done`, the time is up, or the server is closing."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + min(seconds, LONGEST_WAIT)
        ended = self._event(job_id) if job_id else asyncio.Event()
        db.close()
        while True:
            noticed = ended.is_set()
            if job_id and seconds and not noticed:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(deadline, clock() + LOOK_SECONDS)):
                        await ended.wait()
            seen = await run_in_threadpool(_then_release, db, look)
            if done(seen) or not job_id or clock() >= deadline or self.closing:
                return seen
            if noticed:
                # The job ended and left the work to another, whose notice this one won't get.
                ended = asyncio.Event()

    def _event(self, job_id: str) -> asyncio.Event:
        """A job may end before its request starts to wait, so the latest notices are kept."""
        if len(self._ended) > REMEMBERED:
            self._ended.popitem(last=False)
        return self._ended.setdefault(job_id, asyncio.Event())


def _then_release(db: Session, look: Callable[[], T]) -> T:
    # A case can be deleted between two of the reads.
    with suppress(LookupError, NoResultFound), db:
        return look()
    with db:
        return look()


async def _waiter(request: Request) -> Waiter:
    return request.app.state.waiter


WaiterDep = Annotated[Waiter, Depends(_waiter)]
