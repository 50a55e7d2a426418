"""The Celery side of a worker: take messages from the broker, and wake the threads that each is for.

The solo pool forks nothing, so CUDA and OpenMP are safe, no child has a time limit to start in, and
no process is daemonic. It is never busy, since the work itself is done by the queues.
"""

import logging
import time
from collections.abc import Mapping

from drapnet.jobs.broker import WAKE, celery_app
from drapnet.settings import Settings
from worker.runtime.queue_threads import QueueThreads

log = logging.getLogger(__name__)


def consume(settings: Settings, queues: Mapping[str, QueueThreads]) -> None:
    """Runs for good. Celery reconnects to a lost broker by itself; the loop is for what it gives up on."""

    def wake(queue: str) -> None:
        queues[queue].wake()

    def catch_up(consumer: object) -> None:
        for queue in queues:
            wake(queue)

    while True:
        app = celery_app(settings)
        app.set_current()
        app.task(name=WAKE, shared=False)(wake)
        try:
            app.WorkController(
                pool="solo",
                concurrency=1,
                queues=list(queues),
                ready_callback=catch_up,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=True,
            ).start()
        except Exception as error:
            log.warning("Celery stopped (%s). Starting it again.", error)
        time.sleep(5)
