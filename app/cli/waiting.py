"""For commands that queue a job and wait for it, whether or not the site is being served."""

import threading
import time
from collections.abc import Sequence

from drapnet.jobs import job_queue
from drapnet.jobs.leases import Lease, keep_renewed
from drapnet.registry.versions import register_shipped
from drapnet.store.site import Site, open_site
from worker.runtime import runner

POLL_SECONDS = 0.2


def ready_site() -> Site:
    """The site, with the package's model in its registry even if it has never been served."""
    site = open_site()
    with site.session() as db:
        register_shipped(db, site.blobs)
    return site


def let_workers_work(site: Site, *queues: str) -> None:
    """Wait a moment. Where no worker serves a queue, do its next jobs in this process."""
    with site.session() as db:
        job_queue.requeue_lost_and_commit(db)
        unserved = set(queues) - job_queue.served_queues(db)
    for queue in unserved:
        if claimed := runner.claim(site, queue):
            return _run_here(site, claimed)
    time.sleep(POLL_SECONDS)


def _run_here(site: Site, claimed: Sequence[Lease]) -> None:
    finished = threading.Event()
    keep_renewed(site, lambda: claimed, finished)
    try:
        runner.run(claimed)
    finally:
        finished.set()
