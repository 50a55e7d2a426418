"""`drapnet train`: a new model from labelled files."""

import shutil
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

from drapnet.errors import Refused
from drapnet.files.dataset import DatasetError, Row, load_dataset, require_patients
from drapnet.model.manifest import MANIFEST_FILE
from drapnet.settings import Settings

CHECKPOINTS = "checkpoints"


def train(
    data: Annotated[Path, typer.Argument(help="A manifest, or a folder with a folder for each class.")],
    out: Annotated[Path, typer.Option(help="The folder for the model, and meanwhile its checkpoints.")],
    recipe: Annotated[str, typer.Option(help="default, quick, shipped, paper, or a JSON file.")] = "default",
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the recipe's.")] = None,
    one_patient_per_file: Annotated[
        bool, typer.Option("--one-patient-per-file", help="Promise that no two files are of one patient.")
    ] = False,
) -> None:
    """Train a new model. Where DATA has splits, only `train` is used.

    After an interruption, the same command goes on from the last checkpoint.
    """
    if (out / MANIFEST_FILE).exists():
        raise Refused(f"{out} already holds a model. Choose another --out.")
    rows = _training_rows(data, one_patient_per_file)

    from drapnet.labelled.identity import site_secret
    from drapnet.model.device import choose_device
    from drapnet.store.site import open_site
    from training.fit import Progress as Reporter
    from training.gather import gather
    from training.recipe import find_recipe
    from training.train import train as train_bundle

    changes = {name: value for name, value in (("steps", steps), ("seed", seed)) if value is not None}
    chosen = find_recipe(recipe).model_copy(update=changes)
    device = choose_device(Settings().device)
    console = Console(stderr=True, markup=False, highlight=False)
    with closing(open_site()) as site, site.session() as db:
        secret = site_secret(db)
    with Progress(console=console) as bars:
        advance = partial(bars.advance, bars.add_task("Reading", total=len(rows)))
        gathered = gather(rows, chosen.preprocessing, secret, advance)
    for reason, count in Counter(reason for _, reason in gathered.left_out).items():
        console.print(f"Left out {count} of {len(rows)} files: {reason}")
    if gathered.chosen_by_model:
        console.print(
            f"The shipped model chose {gathered.chosen_by_model} slices that show disease, "
            "from whole ill scans whose slices nobody had marked."
        )
    console.print(f"Training on {device} with {len(gathered.samples)} slices.")

    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[loss]}"))
    with Progress(*columns, console=console) as bars:

        def stage(name: str, total: int) -> Reporter:
            bar = bars.add_task(name, total=total, loss="")
            return lambda done, loss: bars.update(bar, completed=done, loss=f"loss {loss:.3f}")

        bundle = train_bundle(gathered.samples, gathered.seen, chosen, device, out / CHECKPOINTS, stage)
    bundle.save(out)
    shutil.rmtree(out / CHECKPOINTS)

    scores = bundle.manifest.evaluation["validation"]
    print(f"Saved {bundle.manifest.version} in {out}. On {scores['patients']} validation patients:")
    for label, sensitivity in scores["sensitivity"].items():
        print(f"  {label:<9}", "no slices" if sensitivity is None else f"sensitivity {sensitivity:.2f}")
    print(f"Check it on other patients: drapnet evaluate DATA --model {out}")


def _training_rows(data: Path, one_patient_per_file: bool) -> list[Row]:
    rows = load_dataset(data, one_patient_per_file=one_patient_per_file)
    if any(row.split for row in rows):
        rows = [row for row in rows if row.split == "train"]
    if not rows:
        raise DatasetError("The data has splits, but none is named `train`.")
    require_patients(rows)
    return rows
