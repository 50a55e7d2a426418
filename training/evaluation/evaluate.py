"""From labelled rows to a report."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.files.dataset import DatasetError, Row
from training.evaluation.cases import Case
from training.evaluation.controls import Controls
from training.evaluation.examination import Diagnosed, Examination
from training.evaluation.figures import figures_of
from training.evaluation.report import CaseRow, Figures, Files, Overlap, Report

WORST_MISTAKES = 12
FEW_PATIENTS = 30


@dataclass(frozen=True)
class Evaluation:
    report: Report
    cases: list[Case]
    mistakes: dict[int, Diagnosed]
    """The worst first, by case number."""


def evaluate(
    diagnoser: Diagnoser,
    rows: Sequence[Row],
    *,
    split: str | None = None,
    with_controls: bool = False,
    resamples: int = 1000,
    on_rows_done: Callable[[int], None] = lambda _: None,
) -> Evaluation:
    examination = Examination(diagnoser, rows)
    controls = Controls(diagnoser) if with_controls else None
    cases: list[Case] = []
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

    overall = figures_of(cases, resamples)
    unseen = [case for case in cases if not case.in_training]
    overlap = Overlap(
        pictures=sum(case.seen_pictures for case in cases),
        patients=len({case.patient for case in cases if case.seen_patient}),
        cases=len(cases) - len(unseen),
    )

    def by(key: Callable[[Case], str]) -> dict[str, Figures]:
        groups = defaultdict(list)
        for case in cases:
            groups[key(case)].append(case)
        if list(groups) == [""]:
            return {}
        return {
            name or "unnamed": figures_of(group, resamples) if len(groups) > 1 else overall
            for name, group in sorted(groups.items())
        }

    report = Report(
        model=diagnoser.version,
        split=split,
        warnings=list(_warnings(rows, overall, overlap, examination.unusable_masks)),
        overlap=overlap,
        overall=overall,
        unseen=figures_of(unseen, resamples) if unseen and overlap.cases else None,
        by_split=by(attrgetter("split")),
        by_source=by(attrgetter("source")),
        controls=controls.results(resamples) if controls else None,
        files=Files(total=len(rows), refused=examination.refused_files),
        worst_mistakes=[number for number, _ in worst],
        cases=[_case_row(number, case) for number, case in enumerate(cases, start=1)],
    )
    return Evaluation(report, cases, dict(worst))


def _warnings(rows: Sequence[Row], overall: Figures, overlap: Overlap, unusable_masks: int) -> Iterator[str]:
    if overlap.cases:
        yield (
            f"{overlap.cases} of {overall.cases} cases overlap the model's training set (pictures: "
            f"{overlap.pictures}; patient identifiers: {overlap.patients}). Figures that include them are "
            "too high: judge the model on other patients."
        )
    if overall.refused:
        yield f"{overall.refused} of {overall.cases} cases were refused. They count as wrong answers."
    if unknown := sum(row.patient is None for row in rows):
        yield (
            f"{unknown} of {len(rows)} files name no patient, so each of their cases counts as a patient. "
            "If some share one, the intervals are too narrow."
        )
    if overall.patients < FEW_PATIENTS:
        yield (
            f"There are fewer than {FEW_PATIENTS} patients. Intervals from so few are unreliable, and a "
            "class with no mistakes gets an interval of no width."
        )
    if unusable_masks:
        yield (
            f"{unusable_masks} masks were not scored. A mask must be the size of its slice, and that "
            "slice must be a file of its own."
        )


def _case_row(number: int, case: Case) -> CaseRow:
    return CaseRow(
        number=number,
        file=case.file,
        slices=case.slices,
        source=case.source,
        truth=case.truth,
        answer=case.answer,
        probabilities=case.probabilities,
        review_reasons=list(case.review_reasons),
        in_training=case.in_training,
        hottest_in_mask=case.heat.hottest_in_mask if case.heat else None,
    )
