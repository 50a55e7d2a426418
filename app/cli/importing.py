"""`drapnet import`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from app.cli.waiting import let_workers_work, ready_site
from drapnet.errors import Refused
from drapnet.jobs import job_queue

LISTED = 20


def import_cases(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A CSV manifest, or a folder for each class.")],
    split: Annotated[str | None, typer.Option(help="Only this split of the manifest.")] = None,
    one_patient_per_file: Annotated[
        bool, typer.Option("--one-patient-per-file", help="No two files show the same patient.")
    ] = False,
) -> None:
    """Bring in cases whose diagnosis is already confirmed, for retraining to learn from."""
    from drapnet.files.dataset import load_dataset
    from drapnet.labelled.importing import import_rows
    from drapnet.labelled.label_counts import supply

    rows = load_dataset(data, split, need_patients=True, one_patient_per_file=one_patient_per_file)
    site = ready_site()
    wait = partial(let_workers_work, site, job_queue.SLICES, job_queue.SCANS)
    with site.session() as db, Progress(console=Console(stderr=True), transient=True) as bar:
        done = import_rows(db, rows, wait, partial(bar.advance, bar.add_task("Importing", total=len(rows))))
        shortage = supply(db).shortage

    for name, reason in done.skipped[:LISTED]:
        print(f"Skipped {name}: {reason}", file=sys.stderr)
    if not done.cases and not done.known:
        raise Refused(f"No case was imported. Files skipped: {len(done.skipped)}.")
    labels = ", ".join(f"{count} {label}" for label, count in sorted(done.cases.items()))
    print(f"Cases imported: {done.cases.total()}" + (f" ({labels})." if labels else "."))
    notes = {
        "Cases that were here already": done.known,
        "Files skipped": len(done.skipped),
        "Synthetic phantoms, which never count in training": done.synthetic,
        "Scans that teach nothing until a senior picks the slices that show their disease": done.unpicked,
    }
    for note, count in notes.items():
        if count:
            print(f"{note}: {count}.")
    print(shortage or "There are enough labels for `drapnet retrain`.")
