"""`drapnet retrain`."""

import threading
import time
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from app.cli.comparison import print_comparison
from app.cli.waiting import POLL_SECONDS, let_workers_work, ready_site
from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.labelled.label_counts import supply
from drapnet.registry import catalogue, runs
from drapnet.store.site import Site


def retrain(
    min_new: Annotated[int, typer.Option(min=0, help="Do nothing unless this many new labels wait.")] = 0,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the job that is under way.")] = False,
) -> None:
    """Train a candidate on the site's final labels, and print its comparison with the serving model."""
    site = ready_site()
    with site.session() as db:
        if cancel:
            runs.cancel_and_commit(db, None)
            return print("The job is cancelled.")
        new = supply(db).new
        print(f"New labels: {new}.")
        if new < min_new:
            return print(f"That is fewer than {min_new}, so nothing is retrained.")
        # A job that outlived its command has no one else to finish it.
        run = runs.latest(db)
        if run is None or run.state not in job_queue.ACTIVE or run.has_worker or run.task != runs.RETRAIN:
            run = runs.start_retraining_and_commit(db, None)
    follow(site, run)


def follow(site: Site, run: runs.Run) -> None:
    """Wait for a job of the retraining queue, and print the comparison that it ends in."""
    ended = threading.Event()
    # The job may run in this very thread, so another one draws its progress.
    drawing = threading.Thread(target=_draw_progress, args=(site, run.id, ended))
    drawing.start()
    try:
        while (run := _read(site, run.id)).state in job_queue.ACTIVE:
            let_workers_work(site, job_queue.RETRAIN)
    except KeyboardInterrupt:
        raise Refused("No longer waiting. The job is kept; `drapnet retrain --cancel` ends it.") from None
    finally:
        ended.set()
        drawing.join()
    if run.state != "done" or run.version is None:
        raise Refused(run.error or "The job was cancelled.")
    with site.session() as db:
        print_comparison(catalogue.detail(db, run.version))


def _read(site: Site, job_id: str) -> runs.Run:
    with site.session() as db:
        return runs.find(db, job_id)


def _draw_progress(site: Site, job_id: str, ended: threading.Event) -> None:
    console = Console(stderr=True)
    if not console.is_terminal:
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task("Waiting for a worker", total=None)
        while not ended.is_set():
            if (run := _read(site, job_id)).stage:
                bar.update(task, description=run.stage, completed=run.done, total=run.total or None)
            time.sleep(POLL_SECONDS)
