"""The threads that do one queue's jobs, so that a slice never waits for a scan or a retraining."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from drapnet.jobs import job_queue
from drapnet.jobs.leases import Lease
from drapnet.store.site import Site
from worker.runtime import child_job, runner

SLICE_THREADS = 2
TURN_SECONDS = 0.25
"""The threads take turns, since they would slow each other down and halve the batches. One waits only so
long, so that a hung decoder holds up no other upload."""

log = logging.getLogger(__name__)


class QueueThreads:
    def __init__(self, site: Site, queue: str, stopping: threading.Event) -> None:
        self._site = site
        self._queue = queue
        self._stopping = stopping
        self._bell = threading.Condition()
        self._rung = False
        self._turn = threading.Lock()
        self._held: list[list[Lease]] = [[] for _ in range(SLICE_THREADS if queue == job_queue.SLICES else 1)]
        self._threads = [
            threading.Thread(target=self._serve, args=[held], name=queue, daemon=True) for held in self._held
        ]

    @property
    def held(self) -> list[Lease]:
        return [lease for held in self._held for lease in tuple(held) if not lease.ended]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        with self._bell:
            self._rung = True
            self._bell.notify()

    def join(self, deadline: float) -> None:
        """Once `stopping` is set, wait for the threads until this `time.monotonic()`."""
        with self._bell:
            self._bell.notify_all()
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _serve(self, held: list[Lease]) -> None:
        while True:
            with self._bell:
                self._bell.wait_for(lambda: self._rung or self._stopping.is_set())
                self._rung = False
            with self._in_turn():
                if self._stopping.is_set():
                    return
                try:
                    self._work(held)
                except Exception as error:
                    log.warning(
                        "The %s queue can't be read (%s). The sweep will try again.", self._queue, error
                    )
            held.clear()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        has_turn = self._turn.acquire(timeout=TURN_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                self._turn.release()

    def _work(self, held: list[Lease]) -> None:
        held += runner.claim(self._site, self._queue)
        if len(held) == runner.most_at_once(self._queue):
            self.wake()
        for lease in held:
            lease.stopping = self._stopping
        runner.run([lease for lease in held if not child_job.is_wanted(lease)])
        for lease in filter(child_job.is_wanted, held):
            child_job.run_in_child(lease)
