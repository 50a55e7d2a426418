"""`drapnet evaluate`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from drapnet.errors import Refused

if TYPE_CHECKING:
    from training.evaluation.report import Report, Score


def evaluate(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A manifest, or a folder for each class.")],
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Use only this split of DATA.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="Use this model bundle.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For report.html and report.json.")] = None,
    controls: Annotated[bool, typer.Option("--controls", help="Add the controls against shortcuts.")] = False,
    resamples: Annotated[int, typer.Option(min=0, help="Draws of patients, for the intervals.")] = 1000,
    device: Annotated[str, typer.Option(envvar="DRAPNET_DEVICE", help="auto, cpu or cuda[:N].")] = "auto",
) -> None:
    """Score a model on labelled slices or scans, with no server or database."""
    from drapnet.files.dataset import load_dataset

    rows = load_dataset(data, split)
    if out:
        _write(out, {})

    from drapnet.diagnosis.diagnoser import Diagnoser
    from training.evaluation import evaluate as evaluating

    diagnoser, errors = Diagnoser(model, device), Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Evaluating", total=len(rows))
        evaluation = evaluating.evaluate(
            diagnoser,
            rows,
            split=split,
            with_controls=controls,
            resamples=resamples,
            on_rows_done=lambda count: bar.advance(task, count),
        )
    body = evaluation.report.model_dump_json(indent=1)
    if as_json:
        print(body)
    else:
        _print_summary(evaluation.report)
    for warning in evaluation.report.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    if out:
        from training.evaluation.page import report_page

        _write(out, {"report.json": body, "report.html": report_page(evaluation)})
        typer.echo(f"Wrote {out / 'report.html'} and {out / 'report.json'}.", err=True)
    elif not as_json:
        typer.echo("Add --out DIR for the full report, with plots and the worst mistakes.", err=True)


def _write(folder: Path, files: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refused(f"{folder} can't be written: {error.strerror}. Choose another --out.") from error


def _print_summary(report: "Report") -> None:
    from training.evaluation.controls import CONTROLS
    from training.evaluation.figures import SCORES

    overall = report.overall
    scores = {SCORES[name]: score for name, score in overall.scores.items()}
    scores |= {f"{label} sensitivity": own["sensitivity"] for label, own in overall.classes.items()}
    if len(report.by_source) > 1:
        scores |= {f"Accuracy on {name}": own.scores["micro_f1"] for name, own in report.by_source.items()}
    scores |= {CONTROLS[name]: control.score for name, control in (report.controls or {}).items()}
    table = Table("Measure", "Value", "95% interval", box=box.SIMPLE_HEAD)
    for name, score in scores.items():
        if score.value is not None:
            table.add_row(name, f"{score.value:.3f}", _interval(score))
    refused = Counter(file.code for file in report.files.refused)
    reasons = f" ({', '.join(f'{count} {code}' for code, count in refused.items())})" if refused else ""
    console = Console(markup=False, highlight=False)
    console.print(f"Model {report.model}. Cases: {overall.cases}. Patients: {overall.patients}.")
    console.print(f"Files: {report.files.total}. Refused: {refused.total()}{reasons}.", table, report.notice)


def _interval(score: "Score") -> str:
    return "" if score.low is None else f"{score.low:.3f} to {score.high:.3f}"
