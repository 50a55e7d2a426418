"""A thread that does one queue's jobs, so that a slice never waits for a scan or a retraining."""

import logging
import threading

from drapnet.store.leases import Lease
from drapnet.store.site import Site
from worker import apart, runner

log = logging.getLogger(__name__)


class Lane(threading.Thread):
    def __init__(self, site: Site, queue: str, stopping: threading.Event) -> None:
        super().__init__(name=queue, daemon=True)
        self.held: list[Lease] = []
        self._site = site
        self._queue = queue
        self._stopping = stopping
        self._rung = threading.Event()

    def wake(self) -> None:
        self._rung.set()

    def run(self) -> None:
        while self._rung.wait() and not self._stopping.is_set():
            self._rung.clear()
            try:
                while not self._stopping.is_set() and self._work():
                    pass
            except Exception as error:
                log.warning("The %s queue can't be read (%s). The sweep will try again.", self._queue, error)
            finally:
                self.held = []

    def _work(self) -> bool:
        self.held = runner.claim(self._site, self._queue)
        for lease in self.held:
            lease.stopping = self._stopping
        runner.run([lease for lease in self.held if not apart.is_wanted(lease)])
        for lease in filter(apart.is_wanted, self.held):
            apart.run_apart(lease)
        return bool(self.held)
