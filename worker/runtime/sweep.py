"""What a worker does on a timer: show that it lives, find lost jobs, and do the chores."""

import logging
import os
import signal
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from drapnet.jobs import job_queue
from drapnet.jobs.leases import RENEWALS_PER_LEASE, Lease, LeaseLost, keep_renewed
from drapnet.jobs.periodic import every
from drapnet.store.site import Site
from drapnet.store.tables.base import new_id
from worker.runtime.queue_threads import QueueThreads
from worker.runtime.runner import SUSPECT_AFTER
from worker.tasks.table import CHORES

MISSED_BEATS = 3

log = logging.getLogger(__name__)


class Sweep:
    def __init__(self, site: Site, queues: Mapping[str, QueueThreads]) -> None:
        self._site = site
        self._queues = queues
        self._id = job_queue.host_prefix() + new_id()
        self._over = threading.Event()
        self._beat_seconds = site.settings.lease_seconds / RENEWALS_PER_LEASE

    def start(self) -> None:
        keep_renewed(self._site, self._held, self._over)
        self._heart = every(self._beat_seconds, self._over, self._beat)
        every(self._site.settings.sweep_seconds, self._over, self._find_work)
        # A thread for each, so that a slow chore holds up no other.
        for seconds, chore in CHORES:
            every(seconds, self._over, partial(chore, self._site))

    def stop(self) -> None:
        self._over.set()
        self._heart.join(5)
        with self._site.session() as db:
            job_queue.report_alive_and_commit(db, self._id, [], 0)

    def _held(self) -> list[Lease]:
        return [lease for threads in self._queues.values() for lease in threads.held]

    def _beat(self) -> None:
        for lease in filter(Lease.is_stalled, self._held()):
            log.critical("Job %s has hung. A thread can't be killed, so this worker ends.", lease.id)
            with suppress(LeaseLost):
                lease.retry(setbacks=SUSPECT_AFTER)
            os.kill(os.getpid(), signal.SIGKILL)
        with self._site.session() as db:
            job_queue.report_alive_and_commit(
                db, self._id, list(self._queues), MISSED_BEATS * self._beat_seconds
            )

    def _find_work(self) -> None:
        with self._site.session() as db:
            job_queue.requeue_lost_and_commit(db)
            for queue in job_queue.due_queues(db) & self._queues.keys():
                self._queues[queue].wake()
