"""`drapnet evaluate`."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from drapnet.errors import Refused
from drapnet.validation.scored import Per

if TYPE_CHECKING:
    from drapnet.validation.figures import Figures
    from drapnet.validation.scores import Score
    from training.evaluation.report import Report

MEASURES = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}
FOR_EACH_GROUP = (
    *("ill_called_clear", "healthy_called_clear", "differential_coverage", "differential_size", "micro_f1"),
    *("dice", "percent_error", "patient_percent_error"),
)


def evaluate(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A manifest, or a folder for each class.")],
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Use only this split of DATA.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="Use this model bundle.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.html, report.json and cases.csv here.")
    ] = None,
    per: Annotated[
        Per, typer.Option(help="Count one answer for each patient, study, or case (series or picture).")
    ] = "patient",
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Add figures for each value of this column. It can be repeated."),
    ] = None,
    controls: Annotated[bool, typer.Option("--controls", help="Add the controls against shortcuts.")] = False,
    resamples: Annotated[int, typer.Option(min=0, help="Draws of patients for a mean's interval.")] = 1000,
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
            per=per,
            by=by or (),
            secret=_site_secret() if diagnoser.bundle.manifest.seen.keyed_patients else None,
            with_controls=controls,
            resamples=resamples,
            on_rows_done=lambda count: bar.advance(task, count),
        )
    body = evaluation.report.model_dump_json(indent=1, ensure_ascii=True)
    if out:
        from training.evaluation.page import report_page

        page = report_page(evaluation)
        _write(out, {"report.json": body, "report.html": page, "cases.csv": evaluation.cases_csv()})
    if as_json:
        print(body)
    else:
        _print_summary(evaluation.report)
    for warning in evaluation.report.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    if out:
        typer.echo(f"Wrote report.html, report.json and cases.csv in {out}.", err=True)
    elif not as_json:
        typer.echo("Add --out DIR for the full report, with plots and the worst mistakes.", err=True)


def _site_secret() -> bytes | None:
    """A site's model knows its patients by digests that need the site's secret. No site is made here."""
    from drapnet.labelled.identity import site_secret
    from drapnet.settings import Settings
    from drapnet.store.site import open_site

    settings = Settings()
    if not (settings.database_url or settings.sqlite_path.exists()):
        typer.echo("Warning: away from its site, this model recognises its training images only.", err=True)
        return None
    with closing(open_site(settings)) as site, site.session() as db:
        return site_secret(db)


def _write(folder: Path, files: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise Refused(f"{folder} can't be written: {error.strerror}. Choose another --out.") from error


def _print_summary(report: "Report") -> None:
    from drapnet.validation.figures import SCORES
    from training.evaluation.controls import CONTROLS

    overall = report.overall
    console = Console(markup=False, highlight=False)
    refused = Counter(file.code for file in report.files.refused)
    reasons = f" ({', '.join(f'{count} {code}' for code, count in refused.items())})" if refused else ""
    console.print(f"Model {report.model}. Cases: {len(report.cases)}. Patients: {overall.patients}.")
    console.print(f"Files: {report.files.total}. Refused: {refused.total()}{reasons}.")
    flow = Table("What was counted", "Number", box=box.SIMPLE_HEAD)
    for step in report.flow:
        flow.add_row(("  " if step.left_out else "") + step.what, str(step.count))
    scores = {SCORES[name]: score for name, score in overall.scores.items()}
    scores |= {CONTROLS[name]: control.score for name, control in (report.controls or {}).items()}
    console.print(flow, _table("Measure", scores), _table("Answer", _accuracies(overall)))
    asked = {"source": report.by_source} if len(report.by_source) > 1 else {}
    for column, groups in (asked | report.by).items():
        for value, figures in groups.items():
            own = {SCORES[name]: figures.scores[name] for name in FOR_EACH_GROUP}
            own |= _accuracies(figures) if column in report.by else {}
            console.print(_table(f"{column}: {value}", own))
    console.print(report.notice)


def _accuracies(figures: "Figures") -> dict[str, "Score"]:
    answers = {"Not clear": dict(figures.finding)} | figures.classes
    return {f"{answer} {MEASURES[key]}": own[key] for answer, own in answers.items() for key in MEASURES}


def _table(title: str, scores: dict[str, "Score"]) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD)
    for heading in ("Value", "Count", "95% interval"):
        table.add_column(heading, no_wrap=True)
    for name, score in scores.items():
        if score.value is not None:
            count = str(score.total or "") if score.count is None else f"{score.count} of {score.total}"
            interval = "" if score.low is None else f"{score.low:.3f} to {score.high:.3f}"
            table.add_row(name, f"{score.value:.3f}", count, interval)
    return table
