"""`drapnet predict`."""

import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from uuid import uuid4

import typer
from rich.console import Console
from rich.progress import Progress as ProgressBar

from app.model_card import MODEL_CARD
from drapnet.diagnosis.answer import NOTHING_DIAGNOSED, case_answer
from drapnet.diagnosis.finding import Refusal
from drapnet.diagnosis.picture_folder import PictureFolder
from drapnet.errors import Refused
from drapnet.files.reader import read
from drapnet.files.scan import Reading, Scan, Slice
from drapnet.files.sources import sources_from
from drapnet.memory import loading_for_good
from drapnet.model.manifest import MANIFEST_FILE
from drapnet.schema import Answer, CaseAnswer, Progress, SkippedFile
from drapnet.wording import NAMES

if TYPE_CHECKING:
    from drapnet.diagnosis.diagnoser import Diagnoser

FILES_NAMED = 5
LINE = 100


def predict(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or zips.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the body that POST /predict gives.")] = False,
    one_case: Annotated[bool, typer.Option("--one-case", help="Loose pictures are of one scan.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write slices, heatmaps and masks here.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="Use this model bundle.")] = None,
    device: Annotated[str, typer.Option(envvar="DRAPNET_DEVICE", help="auto, cpu or cuda[:N].")] = "auto",
) -> None:
    """Diagnose chest CT with no server or database. Exits with 1 if no case could be diagnosed."""
    try:
        pictures = PictureFolder(out) if out else None
        # Headers are read by another process, so that goes on while torch loads.
        with ThreadPoolExecutor(1) as background:
            reading = background.submit(read, sources_from(paths), one_case)
            diagnoser = _load(model, device)
        answer = _answer(diagnoser, reading.result(), pictures)
    except Refused as refusal:
        answer = Answer(id=uuid4().hex, status="failed", detail=str(refusal))
    except OSError as error:
        detail = f"A file could not be written: {error.strerror}. Check --out and the free space."
        answer = Answer(id=uuid4().hex, status="failed", detail=detail)
    # The model card describes the shipped model only.
    answer.model_card = str(model / MANIFEST_FILE if model else MODEL_CARD)
    print(answer.model_dump_json(indent=2) if as_json else "\n".join(_lines(answer, out)))
    if not answer.cases:
        typer.echo(answer.detail, err=True)
        raise typer.Exit(1)


def _load(model: Path | None, device: str) -> "Diagnoser":
    with loading_for_good():
        from drapnet.diagnosis.diagnoser import Diagnoser

    return Diagnoser(model, device)


def _answer(diagnoser: "Diagnoser", reading: Reading, pictures: PictureFolder | None) -> Answer:
    ids = {scan: uuid4().hex for scan in reading.scans}
    total = sum(scan.count for scan in reading.scans)
    answer = Answer(id=uuid4().hex, status="done", progress=Progress(done=total, total=total))
    answer.skipped = [SkippedFile(**asdict(skipped)) for skipped in reading.skipped]
    console = Console(stderr=True)
    with ProgressBar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading slices", total=total)

        def on_slice(scan: Scan, index: int, one: Slice) -> None:
            bar.advance(task)
            if pictures:
                pictures.add_slice(ids[scan], index, one)

        for scan, outcome in zip(reading.scans, diagnoser.diagnose_all(reading.scans, on_slice), strict=True):
            answer.skipped += outcome.skipped
            if not isinstance(outcome, Refusal):
                uids = scan.details.study_uid or None, scan.details.series_uid or None
                answer.cases.append(case_answer(outcome, ids[scan], *uids))
                if pictures:
                    pictures.finish(outcome, answer.cases[-1])
            elif pictures:
                pictures.discard(ids[scan])
    if not answer.cases:
        answer.status, answer.detail = "failed", NOTHING_DIAGNOSED
    return answer


def _lines(answer: Answer, out: Path | None) -> list[str]:
    lines = [line for case in answer.cases for line in _case_lines(case, out)]
    by_reason: dict[str, list[str]] = {}
    for skipped in answer.skipped:
        by_reason.setdefault(skipped.reason, []).append(skipped.file)
    for reason, files in by_reason.items():
        more = f" and {len(files) - FILES_NAMED} more" if len(files) > FILES_NAMED else ""
        lines += [f"Skipped {', '.join(files[:FILES_NAMED])}{more}", f"  {reason}", ""]
    if answer.cases:
        lines += [answer.notice, f"Model {answer.cases[0].model}: see {answer.model_card}"]
    # A file's name could hold a terminal's control codes.
    return ["".join(letter if letter.isprintable() else "?" for letter in line) for line in lines]


def _case_lines(case: CaseAnswer, out: Path | None) -> list[str]:
    count = len(case.slices)
    lines = [
        case.slices[0].file + (f" ({count} slices)" if count > 1 else ""),
        f"  {case.headline}{'; needs review' if case.needs_review else ''}",
        *(f"  {line}" for line in textwrap.wrap(case.summary or "", LINE)),
        "  Probabilities: "
        + ", ".join(f"{NAMES[label]} {share:.0%}" for label, share in case.probabilities.items()),
        *(f"  Review: {reason.reason}" for reason in case.review_reasons),
    ]
    if count > 1:
        lines += [
            f"  Key slice {n} of {count}: {one.file}" for n, one in enumerate(case.slices, 1) if one.key
        ]
    if out:
        for one in (one for one in case.slices if one.key):
            lines += [f"  Heatmap: {out / str(one.overlay_url)}", f"  Mask: {out / str(one.mask_url)}"]
    return [*lines, ""]
