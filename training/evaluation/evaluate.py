"""From labelled rows to a report."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.files.dataset import DatasetError, Row
from drapnet.labels import OTHER
from drapnet.validation.csv_files import ANSWER_COLUMNS, answer_cells, csv_text
from drapnet.validation.figures import NOT_GIVEN, Figures, Step, figures_of, grouped
from drapnet.validation.outlines import dice
from drapnet.validation.scored import REFUSED, Per, Scored, one_each, unit_of
from training.evaluation.controls import Controls
from training.evaluation.examination import Diagnosed, Examination
from training.evaluation.report import CaseRow, Files, Overlap, Report

WORST_MISTAKES = 12
FEW_PATIENTS = 30


@dataclass(frozen=True)
class Evaluation:
    report: Report
    cases: list[Scored]
    """Every case, in the order of `report.cases`."""
    mistakes: dict[int, Diagnosed]
    """The worst first, by case number."""

    @property
    def counted(self) -> list[Scored]:
        return [self.cases[row.number - 1] for row in self.report.cases if row.counted_as == row.number]

    def cases_csv(self) -> str:
        """A row for each answer that counts, from which the overall figures can be worked out again."""
        merged = Counter(row.counted_as for row in self.report.cases)
        rows = [row for row in self.report.cases if row.number in merged]
        own = ("number", "file", *ANSWER_COLUMNS, "cases_merged", "dice")
        groups = [name for name in self.cases[0].columns if name not in own]
        return csv_text(
            (*own, *groups),
            (
                (row.number, row.file, *cells, merged[row.number], row.dice, *map(case.columns.get, groups))
                for row, case, cells in zip(rows, self.counted, answer_cells(self.counted), strict=True)
            ),
        )


def evaluate(
    diagnoser: Diagnoser,
    rows: Sequence[Row],
    *,
    split: str | None = None,
    per: Per = "patient",
    by: Sequence[str] = (),
    secret: bytes | None = None,
    with_controls: bool = False,
    resamples: int = 1000,
    on_rows_done: Callable[[int], None] = lambda _: None,
) -> Evaluation:
    """`secret` is that of the site that trained the model, by which its patients are recognised."""
    columns = [_column(rows, name) for name in by]
    examination = Examination(diagnoser, rows, columns, secret)
    controls = Controls(diagnoser) if with_controls else None
    cases: list[Scored] = []
    worst: list[tuple[int, Diagnosed]] = []
    for number, diagnosed in enumerate(examination.diagnose(on_rows_done), start=1):
        cases.append(diagnosed.case)
        if controls:
            controls.add(diagnosed)
        if diagnosed.case.harm:
            worst.append((number, diagnosed))
            worst = sorted(worst, key=lambda entry: entry[1].case.harm or (), reverse=True)[:WORST_MISTAKES]
    cases += examination.refused_cases()
    if not cases:
        raise DatasetError("The data holds no slice or scan. Check that its files are CT images.")

    overall = figures_of(cases, per, resamples)
    met = {case.patient for case in cases if case.in_training}
    unseen = [case for case in cases if case.patient not in met]
    overlap = Overlap(
        pictures=examination.seen_pictures,
        patients=len(examination.seen_patients),
        cases=sum(case.in_training for case in cases),
    )

    def figures_by(column: str) -> dict[str, Figures]:
        groups = grouped(cases, column)
        if list(groups) == [NOT_GIVEN]:
            return {}
        return {
            name: figures_of(group, per, resamples) if len(groups) > 1 else overall
            for name, group in groups.items()
        }

    report = Report(
        model=diagnoser.version,
        split=split,
        per=per,
        warnings=list(_warnings(rows, cases, overall, overlap, examination.references.unusable_masks)),
        flow=_flow(len(rows), examination, cases, overall, per),
        overlap=overlap,
        overall=overall,
        every_case=figures_of(cases, "case", resamples) if overall.cases < len(cases) else None,
        unseen=figures_of(unseen, per, resamples) if unseen and met else None,
        by_split=figures_by("split"),
        by_source=figures_by("source"),
        by={column: figures_by(column) for column in columns},
        controls=controls.results(resamples) if controls else None,
        files=Files(total=len(rows), refused=examination.refused_files),
        worst_mistakes=[number for number, _ in worst],
        cases=list(_case_rows(cases, per)),
    )
    return Evaluation(report, cases, dict(worst))


def _column(rows: Sequence[Row], asked: str) -> str:
    """The manifest's name for the column, so that `Age band` finds `age_band`."""
    name = re.sub(r"\W+", "_", asked.lower()).strip("_")
    names = ("label", "patient", "source", "split", "note", *rows[0].extra)
    filled = [one for one in names if any(row.column(one) for row in rows)]
    if name not in filled:
        raise DatasetError(f"The data has no values in a column {asked!r}. Use one of {', '.join(filled)}.")
    return name


def _flow(
    files: int, examination: Examination, cases: list[Scored], overall: Figures, per: Per
) -> list[Step]:
    reasons = Counter(file.code for file in examination.refused_files)
    steps = [Step(what="Files listed", count=files)]
    steps += [
        Step(what=f"Files not read: {code}", count=n, left_out=True) for code, n in reasons.most_common()
    ]
    steps.append(Step(what="Cases: series, volumes and pictures", count=len(cases)))
    if per != "case":
        further = f"Further cases of the same {per} and label"
        steps.append(Step(what=further, count=len(cases) - overall.cases, left_out=True))
    refused = "Refused: wrong answers, but not in AUC, PPV, NPV or ECE"
    return [
        *steps,
        Step(what="Answers that count", count=overall.cases),
        Step(what=refused, count=overall.refused, left_out=True),
    ]


def _warnings(
    rows: Sequence[Row], cases: list[Scored], overall: Figures, overlap: Overlap, unusable_masks: int
) -> Iterator[str]:
    if overlap.cases:
        yield (
            f"{overlap.cases} of {len(cases)} cases overlap the model's training set (pictures: "
            f"{overlap.pictures}; patient identifiers: {overlap.patients}). Figures that include them are "
            "too high: judge the model on other patients."
        )
    if refused := sum(case.answer == REFUSED for case in cases):
        yield (
            f"{refused} of {len(cases)} cases were refused. Each counts as a wrong answer, unless another "
            "case answers for its patient."
        )
    if unknown := sum(row.patient is None for row in rows):
        yield (
            f"{unknown} of {len(rows)} files name no patient, so each of their cases counts as a patient. "
            "If some share one, the intervals are too narrow."
        )
    if OTHER not in overall.confusion:
        yield "No case is labelled `other`. Without such mimics, PPV and specificity are too high."
    if overall.patients < FEW_PATIENTS:
        yield f"There are fewer than {FEW_PATIENTS} patients. Read the intervals, which are wide."
    if unusable_masks:
        yield (
            f"{unusable_masks} masks were not scored. A mask must be the size of its slice, and that "
            "slice must be a file of its own."
        )


def _case_rows(cases: list[Scored], per: Per) -> Iterator[CaseRow]:
    numbers = {id(case): number for number, case in enumerate(cases, start=1)}
    answering = {unit_of(case, per): numbers[id(case)] for case in one_each(cases, per)}
    for case in cases:
        overlaps = [dice(outline) for outline in case.outlines if outline.true_opacity]
        yield CaseRow.model_validate(
            case._asdict()
            | {
                "number": numbers[id(case)],
                "file": case.name,
                "counted_as": answering[unit_of(case, per)],
                "source": case.columns["source"],
                "dice": round(float(np.mean(overlaps)), 4) if overlaps else None,
                "hottest_in_mask": case.heat.hottest_in_mask if case.heat else None,
            }
        )
