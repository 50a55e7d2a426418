"""What a worker does on a timer: show that it lives, find lost jobs, and do the chores."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping

from drapnet.jobs import job_queue
from drapnet.jobs.leases import Lease, LeaseLost
from drapnet.store.site import Site
from drapnet.store.tables.base import new_id
from worker.runtime.queue_threads import QueueThreads
from worker.runtime.runner import SUSPECT_AFTER
from worker.tasks.table import CHORES

BEATS_PER_LEASE = 7
MISSED_BEATS = 3

log = logging.getLogger(__name__)


def host_prefix() -> str:
    return f"{socket.gethostname()} "


def every(seconds: float, until: threading.Event, action: Callable[[], None]) -> threading.Thread:
    """Call `action` now and then again, in a thread. A failure waits for the next round."""

    def repeat() -> None:
        while not until.is_set():
            try:
                action()
            except Exception as error:
                log.warning("Periodic work failed (%s). It will be tried again.", error)
            until.wait(seconds)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    return thread


class Sweep:
    def __init__(self, site: Site, queues: Mapping[str, QueueThreads]) -> None:
        self._site = site
        self._queues = queues
        self._id = host_prefix() + new_id()
        self._over = threading.Event()
        self._beat_seconds = site.settings.lease_seconds / BEATS_PER_LEASE
        self._chores_due = dict.fromkeys(CHORES, 0.0)

    def start(self) -> None:
        self._heart = every(self._beat_seconds, self._over, self._beat)
        every(self._site.settings.sweep_seconds, self._over, self._find_work)
        every(1, self._over, self._do_chores)

    def stop(self) -> None:
        self._over.set()
        self._heart.join(5)
        with self._site.session() as db:
            job_queue.report_alive(db, self._id, [], 0)

    def _beat(self) -> None:
        for threads in self._queues.values():
            for lease in threads.held:
                self._look_after(lease)
        with self._site.session() as db:
            job_queue.report_alive(db, self._id, list(self._queues), MISSED_BEATS * self._beat_seconds)

    def _look_after(self, lease: Lease) -> None:
        try:
            if lease.is_stalled():
                log.critical("Job %s has hung. A thread can't be killed, so this worker ends.", lease.id)
                lease.retry(setbacks=SUSPECT_AFTER)
                os.kill(os.getpid(), signal.SIGKILL)
            lease.renew()
        except LeaseLost:
            lease.ended = True

    def _find_work(self) -> None:
        with self._site.session() as db:
            job_queue.requeue_lost(db)
            for queue in job_queue.due_queues(db) & self._queues.keys():
                self._queues[queue].wake()

    def _do_chores(self) -> None:
        for (seconds, chore), due in self._chores_due.items():
            if time.monotonic() >= due:
                self._chores_due[seconds, chore] = time.monotonic() + seconds
                chore(self._site)
