"""`drapnet paper`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from drapnet.errors import Refused


class Experiment(StrEnum):
    PROTOCOL = "protocol"
    POOLING = "pooling"
    FRACTIONAL = "fractional"
    PASSES = "passes"
    ALL = "all"


# The papers' networks that each experiment trains, and whether it trains their baselines too.
COMPARE = {
    Experiment.PROTOCOL: {"drapnet": False},
    Experiment.POOLING: {"drapnet": True},
    Experiment.FRACTIONAL: {"dfmpnn": True},
    Experiment.PASSES: {"dfmpnn": False},
    Experiment.ALL: {"drapnet": True, "dfmpnn": True},
}
LEARNING_RATES = (0.0003, 0.001, 0.003)


def paper(
    experiment: Experiment,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A manifest, or a folder for each class.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results, and finished runs to resume from.")],
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Use only this split of DATA.")] = None,
    slices: Annotated[
        int | None, typer.Option(min=8, help="Use only this many. The papers had 1164.")
    ] = None,
    size: Annotated[int, typer.Option(min=32, max=1024, help="The input's side, in pixels.")] = 256,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps in each run.")] = None,
    folds: Annotated[int, typer.Option(min=2, help="Folds of the cross-validation.")] = 10,
    seeds: Annotated[int, typer.Option(min=1, help="Final runs, each with another seed.")] = 10,
    rates: Annotated[
        list[float] | None, typer.Option("--rate", min=1e-9, help="A learning rate to try. Repeat it.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Runs at a time.")] = 1,
    one_patient_per_file: Annotated[
        bool, typer.Option("--one-patient-per-file", help="No two files show the same patient.")
    ] = False,
    device: Annotated[str, typer.Option(envvar="DRAPNET_DEVICE", help="auto, cpu or cuda[:N].")] = "auto",
) -> None:
    """Repeat an experiment of the DRAPNet and DFMPNN papers.

    protocol: DRAPNet alone. pooling: against strided, L2, max and average pooling.
    fractional: DFMPNN against stride-2 networks. passes: DFMPNN's accuracy against T.
    """
    from drapnet.files.dataset import load_dataset
    from drapnet.model.device import choose_device
    from training.gather import gather
    from training.paper.data import choose_rows, make_splits
    from training.paper.experiments import run_protocol
    from training.paper.runs import Run, Runs
    from training.paper.tables import markdown
    from training.recipe import RECIPES

    def on_run(run: Run, done: int, total: int) -> None:
        stage = f"fold {run.split + 1}" if run.split >= 0 else f"seed {run.seed}"
        typer.echo(f"{done}/{total}: {run.network}, learning rate {run.learning_rate:g}, {stage}", err=True)

    recipe = RECIPES["paper"]
    spec = recipe.preprocessing.model_copy(update={"size": size})
    recipe = recipe.model_copy(update={"preprocessing": spec, "steps": steps or recipe.steps})
    chosen = choose_device(device)
    rows = load_dataset(data, split, need_patients=True, one_patient_per_file=one_patient_per_file)
    if split is None and len({row.split for row in rows}) > 1:
        raise Refused(
            "The data has several splits, and this trains on what it is given. Name one with --split."
        )
    gathered = gather(choose_rows(rows, slices), spec)
    for row, reason in gathered.left_out:
        typer.echo(f"Left out {row.name!r}. {reason}", err=True)
    try:
        runs = Runs(gathered.samples, make_splits(gathered.samples, folds), recipe, out, chosen, jobs, on_run)
        results = run_protocol(runs, COMPARE[experiment], rates or LEARNING_RATES, seeds)
        (out / f"{experiment}.json").write_text(results.model_dump_json(indent=1), encoding="utf-8")
    except OSError as error:
        raise Refused(f"{out} can't be written: {error.strerror}. Choose another --out.") from error
    print(markdown(results), end="")
