"""`drapnet pull`."""

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from app.cli.supervisor import Supervisor
from app.cli.waiting import POLL_SECONDS, let_workers_work, ready_site
from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.pacs.fetching import accession_list, pulls
from drapnet.pacs.traffic import LISTENING
from drapnet.store.site import Site

PATIENCE = 5
"""Failed attempts in a row, which take half a minute."""
GO_ON = "Run the same command to go on from here."


def pull(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="A CSV with the column `accession`, and with `label` for confirmed diagnoses.",
        ),
    ],
    peer: Annotated[
        str, typer.Option(metavar="AE_TITLE", help="The PACS, as `drapnet peers list` shows it.")
    ],
    dicom_port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, help="Listen here meanwhile, for C-MOVE to a site that is not served."
        ),
    ] = None,
    dicom_host: Annotated[
        str, typer.Option(help="Where to listen. 0.0.0.0 lets a PACS connect.")
    ] = "127.0.0.1",
) -> None:
    """Fetch the axial chest series of the listed studies from a PACS, and read them."""
    # pydicom's warnings quote the patient details that they are about.
    warnings.filterwarnings("ignore", module="pydicom")
    rows = accession_list.parse(file.read_bytes(), str(file))
    site = ready_site()
    with _listening(site, dicom_host, dicom_port):
        with site.session() as db:
            pull_id = pulls.start(db, None, peer, rows).id
            db.commit()
        outcome = _follow(site, pull_id)
    with site.session() as db:
        for one in pulls.missed(db, pull_id):
            print(f"Line {one.line}, {one.accession}: {one.reason}")
    print(f"Studies fetched: {outcome.fetched}. Here already: {outcome.known}. Missed: {outcome.missed}.")
    if outcome.state != "done":
        raise Refused(f"{outcome.problem or 'An admin stopped this pull.'} {GO_ON}")
    if outcome.missed == outcome.total:
        raise Refused("No study gave a case. Check the accessions, and that no leading zeros were lost.")
    if not any(row.label for row in rows):
        print("The list has no labels, so no diagnosis was confirmed.")


def _follow(site: Site, pull_id: str) -> pulls.PullProgress:
    console = Console(stderr=True, markup=False)
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True
    ) as bar:
        task, told = bar.add_task("Fetching"), (0, "")
        while True:
            with site.session() as db:
                now = pulls.progress(db, pull_id)
            if now.state != "running" or now.attempts >= PATIENCE:
                return now
            ended = now.fetched + now.known + now.missed
            bar.update(task, completed=ended, total=now.total)
            if now.problem and now.problem != told[1]:
                print(f"{now.problem} Trying again.", file=sys.stderr)
            if ended != told[0] and not console.is_terminal:
                print(f"{ended} of {now.total} studies", file=sys.stderr)
            told = (ended, now.problem or "")
            let_workers_work(site, job_queue.PULLS, job_queue.SCANS, job_queue.SLICES)


@contextmanager
def _listening(site: Site, host: str, port: int | None) -> Iterator[None]:
    failed = threading.Event()
    with Supervisor(give_up=failed.set) as supervisor:
        if port:
            supervisor.keep("DICOM listener", "app.pacs", "--host", host, "--port", str(port))
        while port and not _is_listening(site):
            if failed.is_set():
                raise Refused("The DICOM listener could not start, for the reason above.")
            time.sleep(POLL_SECONDS)
        yield


def _is_listening(site: Site) -> bool:
    with site.session() as db:
        return LISTENING in job_queue.served_queues(db)
