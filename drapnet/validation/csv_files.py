"""Answers as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from drapnet.labels import LABELS
from drapnet.validation.scored import Scored

_STARTS_A_FORMULA = ("=", "+", "-", "@")

ANSWER_COLUMNS = (
    *("patient", "truth", "answer", "finding", "differential", "needs_review", "review_reasons"),
    *(f"p_{label}" for label in LABELS),
    *("percent", "slices", "in_training"),
)


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """None is an empty cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def answer_cells(cases: Iterable[Scored]) -> Iterator[tuple[object, ...]]:
    """Each case's ANSWER_COLUMNS. Patients are numbered, so that none is named."""
    patients: dict[str, int] = {}
    for case in cases:
        yield (
            patients.setdefault(case.patient, len(patients) + 1),
            case.truth,
            case.answer,
            case.finding,
            " ".join(case.differential),
            not case.unflagged,
            " ".join(case.review_reasons),
            *(case.probabilities.get(label) for label in LABELS),
            case.percent,
            case.slices,
            case.in_training,
        )


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_STARTS_A_FORMULA) else value
