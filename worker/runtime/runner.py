"""Run claimed jobs, and decide what a failure means.

- The database or the storage is away: the job waits, and is not blamed.
- The job raises or crashes: it is tried `TRIES` times, then fails with a reason.
- Its worker is lost: it is always tried again. After `SUSPECT_AFTER` losses it runs in a child
  process, where a job that kills its process is told from one that was only unlucky.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import exc

from drapnet.errors import Refused
from drapnet.jobs import job_queue, leases
from drapnet.jobs.leases import Lease, LeaseLost, Stopping
from drapnet.logs import log_context
from drapnet.store.site import Site
from drapnet.store.tables.base import id_time, now
from worker.tasks.table import TASKS

TRIES = 3
SUSPECT_AFTER = 3
BATCH = 16
OUTAGE_PATIENCE = timedelta(days=1)
DATABASE_AWAY = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)

log = logging.getLogger(__name__)


def most_at_once(queue: str) -> int:
    return BATCH if queue == job_queue.SLICES else 1


def claim(site: Site, queue: str) -> list[Lease]:
    return leases.claim(site, queue, most_at_once(queue))


def run(claimed: Sequence[Lease]) -> None:
    for name in {lease.task for lease in claimed}:
        alike = [lease for lease in claimed if lease.task == name]
        if len(alike) > 1 and name in TASKS and (together := TASKS[name].run_together):
            try:
                together(alike)
            except Exception as error:
                log.warning("A batch stopped (%s). Its jobs run one by one.", error)
    for lease in claimed:
        if not lease.ended:
            with log_context(job=lease.id, task=lease.task):
                _run_alone(lease)


def _run_alone(lease: Lease) -> None:
    try:
        if lease.task not in TASKS:
            raise Refused("This worker does not know the task. Run the same version of DRAPNet everywhere.")
        TASKS[lease.task].run(lease)
        if not lease.ended:
            lease.finish()
    except LeaseLost:
        log.warning("The job was cancelled, or given to another worker.")
    except Exception as error:
        settle(lease, error)


def settle(lease: Lease, error: Exception) -> None:
    """Hand the job back or give it up. If the database stays away, the sweep finds the job later."""
    if not isinstance(error, Stopping | Refused):
        log.error("The job stopped on an error.", exc_info=error)
    deadline = time.monotonic() + lease.site.settings.lease_seconds
    with suppress(LeaseLost):
        while not lease.ended and time.monotonic() < deadline:
            try:
                _settle(lease, error)
            except DATABASE_AWAY:
                if lease.stopping.wait(0.5):
                    return


def _settle(lease: Lease, error: Exception) -> None:
    if isinstance(error, Stopping):
        lease.retry()
    elif isinstance(error, Refused):
        _give_up(lease, str(error))
    elif _is_outage(error) and now() - id_time(lease.id) < OUTAGE_PATIENCE:
        lease.retry(delay=2)
    elif lease.failures + 1 < TRIES:
        lease.retry(failures=lease.failures + 1)
    else:
        _give_up(
            lease,
            f"The worker failed on this {TRIES} times ({type(error).__name__}). "
            f"Try again; if it fails again, give an admin the job id {lease.id}.",
        )


def _is_outage(error: Exception) -> bool:
    storage_away = isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
    return storage_away or isinstance(error, DATABASE_AWAY)


def _give_up(lease: Lease, reason: str) -> None:
    with lease.finishing(reason) as db:
        if lease.task in TASKS and (failed := TASKS[lease.task].failed):
            failed(db, lease.payload, reason)
