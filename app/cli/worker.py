"""`drapnet worker` and `drapnet migrate`."""

import os
import threading
from typing import Annotated, Literal

import typer

from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.logs import configure_logging
from drapnet.memory import loading_for_good
from drapnet.settings import Settings
from drapnet.store.site import Site, open_site

KINDS = {
    "all": job_queue.QUEUES,
    "diagnose": tuple(queue for queue in job_queue.QUEUES if queue != job_queue.RETRAIN),
    "slices": (job_queue.SLICES,),
    "retrain": (job_queue.RETRAIN,),
}


def worker(
    queue: Annotated[
        Literal["all", "diagnose", "slices", "retrain"],
        typer.Option(
            help="The work to take. `diagnose` is all but retraining; `slices` is small uploads only."
        ),
    ] = "all",
    check: Annotated[
        bool, typer.Option("--check", help="Only test that a worker runs on this host.")
    ] = False,
) -> None:
    """Run a worker. It needs the same DRAPNET_* settings as the API."""
    if check:
        with Site(Settings()).session() as db:
            if not job_queue.served_queues(db, job_queue.host_prefix()):
                raise Refused("No worker is ready on this host. See its log.")
        return
    configure_logging("worker")
    settings = Settings()
    if job_queue.SLICES in KINDS[queue]:
        _start_decoders()
    # It loads torch, which takes seconds, so it comes after all that can be refused at once.
    with loading_for_good():
        from worker.main import run_worker

    run_worker(settings, KINDS[queue])
    # The work is committed or handed back. An orderly exit would wait on threads that are inside torch.
    os._exit(0)


def _start_decoders() -> None:
    """They start in processes of their own while this one loads torch."""
    from drapnet.files import reader

    threading.Thread(target=reader.warm_up, daemon=True).start()


def migrate() -> None:
    """Bring the database up to date. Every other command does this too when it starts."""
    open_site().close()
    print("The database is up to date.")
