"""Keep the child processes of `drapnet serve` running, and end them with it."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from worker.runtime import children

START_SECONDS = 120
LONGEST_PAUSE = 30

log = logging.getLogger(__name__)


class Supervisor:
    """A child that dies is started again. One that refuses its very first start calls `give_up`."""

    def __init__(self, give_up: Callable[[], None]) -> None:
        self.failed: str | None = None
        self._give_up = give_up
        self._over = threading.Event()
        self._threads: list[threading.Thread] = []

    def keep(self, name: str, module: str, *arguments: str, spare: bool = False, **options: Any) -> None:
        """The site runs without a `spare` child that can't start. `options` are those of `children.start`."""
        start = partial(children.start, module, *arguments, **options)
        self._threads.append(threading.Thread(target=self._keep, args=(name, start, spare)))
        self._threads[-1].start()

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *error: object) -> None:
        self._over.set()
        for thread in self._threads:
            thread.join()

    def _keep(self, name: str, start: Callable[[], subprocess.Popen[bytes]], spare: bool) -> None:
        pause, first = 0.0, True
        while not self._over.wait(pause):
            child, started = start(), time.monotonic()
            while child.poll() is None and not self._over.wait(0.2):
                pass
            children.stop(child)
            if self._over.is_set():
                return
            refused = child.returncode > 0 and time.monotonic() - started < START_SECONDS
            if refused and first:
                if spare:
                    log.warning("The %s could not start. The site runs without it.", name)
                else:
                    self.failed = name
                    self._give_up()
                return
            pause, first = min(2 * pause + 1, LONGEST_PAUSE) if refused else 0, False
            log.warning("The %s ended with status %s. Starting it again.", name, child.returncode)
