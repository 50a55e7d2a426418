"""A worker's life: load the model, serve its queues, and hand back its work when told to stop."""

import logging
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from drapnet.jobs import job_queue
from drapnet.jobs.leases import LeaseLost
from drapnet.model.cores import keep_to_one_core
from drapnet.model.device import choose_device
from drapnet.registry.versions import register_shipped_and_commit
from drapnet.settings import Settings
from drapnet.store import scratch
from drapnet.store.outages import DATABASE_AWAY, outage_of
from drapnet.store.site import Site, open_site
from worker.runtime.celery_worker import consume
from worker.runtime.queue_threads import QueueThreads
from worker.runtime.sweep import Sweep
from worker.tasks import models

HAND_BACK_SECONDS = 8

log = logging.getLogger(__name__)


def run_worker(settings: Settings, queues: Sequence[str]) -> None:
    choose_device(settings.device)
    keep_to_one_core()
    site = _prepared_site(settings, load_model=job_queue.SLICES in queues)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    running = {queue: QueueThreads(site, queue, stopping) for queue in queues}
    for threads in running.values():
        threads.start()
    threading.Thread(target=consume, args=(settings, running), name="celery", daemon=True).start()
    sweep = Sweep(site, running)
    sweep.start()
    log.info("The worker is ready for: %s.", ", ".join(queues))
    # Python runs a handler only in this thread, and a signal that another one takes does not wake it.
    while not stopping.is_set():
        time.sleep(0.2)
    with suppress(*DATABASE_AWAY):
        _hand_back(list(running.values()))
        sweep.stop()
    log.info("The worker has stopped.")


def _prepared_site(settings: Settings, load_model: bool) -> Site:
    """Waits for a database or storage that is starting too."""
    while True:
        try:
            site = open_site(settings)
            scratch.use_roomiest(site)
            with site.session() as db:
                register_shipped_and_commit(db, site.blobs)
            if load_model:
                models.serving(site).warm_up()
            return site
        except Exception as error:
            if outage_of(error) is None:
                raise
            log.warning("Waiting to start (%s).", error)
            time.sleep(2)


def _hand_back(running: Sequence[QueueThreads]) -> None:
    """A job stops at its next report of progress. One that makes none in time is taken from its thread."""
    deadline = time.monotonic() + HAND_BACK_SECONDS
    for threads in running:
        threads.join(deadline)
        for lease in threads.held:
            with suppress(LeaseLost):
                lease.retry()
