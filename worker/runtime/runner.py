"""Run claimed jobs, and decide what a failure means.

- The database or the storage is away: the job waits, and is not blamed.
- The job raises or crashes: it is tried several times, then fails with a reason.
- Its worker is lost: it is always tried again. After `SUSPECT_AFTER` losses it runs in a child
  process, which shows whether the job itself crashes the worker.

The pause before the next try doubles each time.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from drapnet.errors import Refused
from drapnet.jobs import job_queue, leases
from drapnet.jobs.leases import Lease, LeaseLost, Stopping
from drapnet.logs import log_context
from drapnet.store.outages import DATABASE_AWAY, outage_of
from drapnet.store.site import Site
from drapnet.store.tables.base import id_time, now
from worker.tasks.table import TASKS

CRASHES = 3
SUSPECT_AFTER = 3
BATCH = 16
OUTAGE_PATIENCE = timedelta(days=1)
LONGEST_PAUSE_SECONDS = 30

log = logging.getLogger(__name__)


class Crashed(Exception):
    """The job's process died."""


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
    if outage_of(error):
        log.warning("The job waits (%s).", error)
    elif not isinstance(error, Stopping | Refused):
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
        return lease.retry()
    outage = outage_of(error)
    if outage and now() - id_time(lease.id) < OUTAGE_PATIENCE:
        # Only the cause: nobody need send anything again.
        waiting = f"{str(outage).partition('. ')[0]}. This will be tried again."
        return lease.retry(_pause(lease, lease.outages), outages=lease.outages + 1, error=waiting)
    if isinstance(error, Refused) and not outage:
        return _give_up(lease, str(error))
    failures, kind = lease.failures + 1, type(error).__name__
    if failures < (CRASHES if isinstance(error, Crashed) else TASKS[lease.task].tries):
        waiting = f"The worker failed on this ({kind}). It will be tried again."
        return lease.retry(_pause(lease, lease.failures), failures=failures, error=waiting)
    _give_up(lease, f"The worker failed on this {failures} times ({kind}). Its log has the job {lease.id}.")


def _pause(lease: Lease, earlier_pauses: int) -> float:
    first = lease.site.settings.retry_seconds
    return min(first * 2 ** min(earlier_pauses, 16), max(first, LONGEST_PAUSE_SECONDS))


def _give_up(lease: Lease, reason: str) -> None:
    with lease.finishing(reason) as db:
        if lease.task in TASKS and (failed := TASKS[lease.task].failed):
            failed(db, lease.payload, reason)
