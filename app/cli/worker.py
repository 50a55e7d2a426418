"""`drapnet worker` and `drapnet migrate`."""

import os
from typing import Annotated, Literal

import typer

from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.logs import configure_logging
from drapnet.settings import Settings
from drapnet.store.site import Site, open_site

KINDS = {
    "all": job_queue.QUEUES,
    "diagnose": tuple(queue for queue in job_queue.QUEUES if queue != job_queue.RETRAIN),
    "retrain": (job_queue.RETRAIN,),
}


def worker(
    queue: Annotated[Literal["all", "diagnose", "retrain"], typer.Option(help="The work to take.")] = "all",
    check: Annotated[
        bool, typer.Option("--check", help="Only test that a worker runs on this host.")
    ] = False,
) -> None:
    """Run a worker. It needs the same DRAPNET_* settings as the API."""
    from worker.main import run_worker
    from worker.runtime.sweep import host_prefix

    if check:
        with Site(Settings()).session() as db:
            if not job_queue.served_queues(db, host_prefix()):
                raise Refused("No worker is ready on this host. See its log.")
        return
    configure_logging("worker")
    run_worker(Settings(), KINDS[queue])
    # The work is committed or handed back. An orderly exit would wait on threads that are inside torch.
    os._exit(0)


def migrate() -> None:
    """Bring the database up to date. Every other command does this too when it starts."""
    open_site().close()
    print("The database is up to date.")
