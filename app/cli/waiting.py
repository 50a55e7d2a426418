"""For commands that queue a job and wait for it, whether or not the site is being served."""

import threading
import time

from drapnet.jobs import job_queue
from drapnet.jobs.leases import keep_renewed
from drapnet.registry.versions import register_shipped_and_commit
from drapnet.store import scratch
from drapnet.store.site import Site, open_site

POLL_SECONDS = 0.2


def ready_site() -> Site:
    """The site, with the package's model in its registry even if it has never been served."""
    site = open_site()
    with site.session() as db:
        register_shipped_and_commit(db, site.blobs)
    return site


def let_workers_work(site: Site, *queues: str) -> None:
    """Wait a moment. Where no worker serves a queue, do its next jobs in this process."""
    with site.session() as db:
        job_queue.requeue_lost_and_commit(db)
        unserved = set(queues) - job_queue.served_queues(db)
        unserved &= job_queue.due_queues(db)
    if unserved:
        return _run_here(site, min(unserved))
    time.sleep(POLL_SECONDS)


def _run_here(site: Site, queue: str) -> None:
    # It loads torch, which a command needs only where no worker runs.
    from worker.runtime import runner

    scratch.use_roomiest(site)
    claimed, finished = runner.claim(site, queue), threading.Event()
    keep_renewed(site, lambda: claimed, finished)
    try:
        runner.run(claimed)
    finally:
        finished.set()
