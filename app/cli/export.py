"""`drapnet export`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn

from drapnet.errors import Refused
from drapnet.store.site import open_site


def export(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Write the final labels and their slices as a data set that `drapnet train` reads."""
    from drapnet.labelled import export as exporting

    columns = SpinnerColumn(), TextColumn("{task.completed} cases")
    with open_site().session() as db, Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("export", total=None)
        try:
            done = exporting.export_and_commit(db, folder, on_case=lambda: bar.advance(task))
        except OSError as error:
            raise Refused(f"The export to {folder} failed: {error.strerror}. Try another folder.") from None
    labels = ", ".join(f"{count} {label}" for label, count in sorted(done.cases.items()))
    print(f"Wrote {folder / exporting.MANIFEST}. Slices: {done.slices}. Cases: {labels}.")
    if done.unpicked:
        print(f"Cases left out, where readers overruled the model and picked no slice: {done.unpicked}.")
    if done.unnamed:
        print(
            f"Cases whose files name no patient: {done.unnamed}. Each has its own pseudonym. If some show "
            "the same person, give them one in the manifest, or a split will inflate every score."
        )
    print("Text burnt in over the body itself is not removed. Look through the pictures before sharing.")
