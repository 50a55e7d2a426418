"""A worker's hold on a job. Whoever has lost the lease can't commit, so a job takes effect once."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from sqlalchemy import bindparam, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from drapnet.jobs.broker import broker_of
from drapnet.jobs.notifications import announce
from drapnet.jobs.periodic import every
from drapnet.store.site import Site, after_commit
from drapnet.store.tables.base import new_id, now, table_of
from drapnet.store.tables.jobs import Job

PROGRESS_SECONDS = 0.5
RENEWALS_PER_LEASE = 7

Payload = TypeVar("Payload")

# Statements on every upload's path are built once: building one costs more than running it.
_jobs = table_of(Job)
_LEASED = _jobs.c["id", "task", "queue", "payload", "setbacks", "failures", "outages", "progress"]
_DUE = (
    select(Job.id)
    .where(Job.state == "queued", Job.queue == bindparam("from_queue"), Job.run_after <= bindparam("now"))
    .order_by(Job.run_after)
    .limit(bindparam("most"))
)
_CLAIM = (
    update(_jobs)
    .where(_jobs.c.id.in_(_DUE.with_for_update(skip_locked=True).cte().prefix_with("MATERIALIZED").select()))
    .returning(*_LEASED)
)
_HELD = update(_jobs).where(
    _jobs.c.id == bindparam("job"),
    _jobs.c.lease == bindparam("token"),
    _jobs.c.lease_until > bindparam("now"),
)


class LeaseLost(Exception):
    """The job was cancelled, or given to another worker."""


class Stopping(Exception):
    """The worker is shutting down, and hands the job back."""


@dataclass(eq=False)
class Lease(Generic[Payload]):
    site: Site
    token: str
    id: str
    task: str
    queue: str
    payload: Payload
    setbacks: int
    failures: int
    outages: int
    last_progress: dict[str, Any]
    stopping: threading.Event = field(default_factory=threading.Event)
    progressed_at: float = field(default_factory=time.monotonic)
    ended: bool = False

    def hold(self, db: Session, **changes: Any) -> None:
        """Lock the job for this transaction and extend the lease, or raise LeaseLost."""
        held = {"job": self.id, "token": self.token, "now": now(), "lease_until": _expiry(self.site)}
        if not db.connection().execute(_HELD, held | changes).rowcount:
            raise LeaseLost

    @contextmanager
    def transaction(self, **changes: Any) -> Iterator[Session]:
        """A session that commits at the end of the block, and only under the lease. Keep it short."""
        with self.site.session() as db:
            self.hold(db, **changes)
            yield db
            db.commit()
        self.ended = self.ended or "state" in changes

    def progress(self, **progress: Any) -> None:
        """Call this often: it shows that the job is not hung, and raises when it must stop."""
        if self.stopping.is_set():
            raise Stopping
        self.last_progress = progress or self.last_progress
        if time.monotonic() - self.progressed_at > PROGRESS_SECONDS:
            # A database that restarts need not cost the work done so far.
            with suppress(OperationalError), self.transaction(progress=self.last_progress):
                pass
            self.progressed_at = time.monotonic()

    def is_stalled(self) -> bool:
        return time.monotonic() - self.progressed_at > self.site.settings.stall_seconds

    def finishing(self, error: str | None = None) -> AbstractContextManager[Session]:
        """A transaction that also ends the job: done, or failed with `error`."""
        return finishing_together([self], error)

    def finish(self, error: str | None = None) -> None:
        with self.finishing(error):
            pass

    def retry(self, delay: float = 0, **changes: Any) -> None:
        """Hand the job back. `changes` may give it another `queue` or `payload`, or note an `error`."""
        if delay:
            changes["run_after"] = now() + timedelta(seconds=delay)
        with self.transaction(state="queued", lease=None, **changes) as db:
            if not delay:
                after_commit(db, broker_of(self.site).wake, changes.get("queue", self.queue))


@contextmanager
def finishing_together(leases: Sequence[Lease], error: str | None = None) -> Iterator[Session]:
    """One transaction that ends all these jobs, or none of them."""
    ending = {"state": "failed" if error else "done", "error": error, "key": None, "lease": None}
    with leases[0].site.session() as db:
        for lease in leases:
            lease.hold(db, finished_at=now(), progress=lease.last_progress, **ending)
        yield db
        for lease in leases:
            announce(db, lease.id)
        db.commit()
    for lease in leases:
        lease.ended = True


def claim(site: Site, queue: str, most: int = 1) -> list[Lease]:
    """Take the longest-waiting jobs of a queue."""
    token = new_id()
    due = {"from_queue": queue, "now": now(), "most": most}
    with site.engine.begin() as connection:
        if connection.scalar(_DUE, due) is None:
            return []
        taken = {"state": "running", "lease": token, "lease_until": _expiry(site), "error": None}
        rows = connection.execute(_CLAIM, due | taken).all()
    return [Lease(site, token, *row) for row in sorted(rows, key=lambda row: row.id)]


def keep_renewed(site: Site, held: Callable[[], Iterable[Lease]], until: threading.Event) -> None:
    """Renew the leases in a thread. One that is lost is marked as ended."""

    def renew() -> None:
        for lease in held():
            try:
                with lease.transaction():
                    pass
            except LeaseLost:
                lease.ended = True

    every(site.settings.lease_seconds / RENEWALS_PER_LEASE, until, renew)


def resume(site: Site, job_id: str, token: str) -> Lease:
    """The lease that another process claimed for this one."""
    with site.session() as db:
        return Lease(site, token, *db.execute(select(*_LEASED).where(Job.id == job_id)).one())


def _expiry(site: Site) -> datetime:
    return now() + timedelta(seconds=site.settings.lease_seconds)
