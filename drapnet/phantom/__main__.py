"""`python -m drapnet.phantom`: write phantoms to try the product with."""

from pathlib import Path
from typing import Annotated

import typer

from drapnet.labels import Label
from drapnet.phantom.files import write_dataset, write_scan

app = typer.Typer(help="Write synthetic chest CT.", no_args_is_help=True, add_completion=False)

Count = Annotated[int, typer.Option(min=1)]
Seed = Annotated[int, typer.Option(min=0)]
Size = Annotated[int, typer.Option(min=64, max=2048)]


@app.command()
def scan(
    folder: Path, label: Label = "COVID-19", slices: Count = 60, size: Size = 512, seed: Seed = 0
) -> None:
    """One DICOM series."""
    typer.echo(f"Wrote {len(write_scan(folder, label, seed, size, slices))} slices to {folder}")


@app.command()
def dataset(folder: Path, patients: Count = 12, slices: Count = 3, size: Size = 256, seed: Seed = 0) -> None:
    """Labelled pictures with masks and a manifest, of so many patients for each class."""
    typer.echo(f"Wrote {write_dataset(folder, patients, slices, size, seed)}")


if __name__ == "__main__":
    app()
