"""Each case's final label, with the slices that may teach it. Export and retraining both learn from these."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from drapnet.files.scan import Details
from drapnet.labels import HEALTHY
from drapnet.reading_room import patterns
from drapnet.reading_room.consensus import Basis
from drapnet.reading_room.patterns import Pattern
from drapnet.reading_room.teaching import teaching_slices
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.reading_room import PASS, Feedback, Ruling, StoredFinalLabel, Vote
from drapnet.store.tables.results import Result

BATCH = 200

Polygon = list[list[float]]


@dataclass(frozen=True)
class FinalLabel:
    case_id: str
    patient: str | None
    """The same for all of a patient's cases, or None where the files name no one."""
    study: str
    label: str
    """One of the four, or `other`."""
    basis: Basis
    final_at: datetime
    slices: list[Slice]
    """From head to feet. Empty where readers overruled the model and picked none."""
    outlines: dict[str, list[Polygon]]
    """Lesion outlines by slice id, as [x, y] points."""
    patterns: list[Pattern] = field(default_factory=list)
    """The patterns of tuberculosis that were ticked, except by a reader whose vote was overruled."""


def final_labels(db: Session) -> Iterator[FinalLabel]:
    """Every final case, oldest first. Pending, disputed and synthetic cases are never among them."""
    finals = (
        select(
            StoredFinalLabel.case_id,
            StoredFinalLabel.label,
            StoredFinalLabel.basis,
            StoredFinalLabel.at,
            StoredFinalLabel.model_label,
        )
        .add_columns(
            Result.key_slices, Case.slice_count, Case.study_key, Case.scan["details"].label("details")
        )
        .join(Case, Case.id == StoredFinalLabel.case_id)
        .join(Result, Result.id == StoredFinalLabel.result_id)
        .where(~Case.synthetic)
        .order_by(StoredFinalLabel.case_id)
        .limit(BATCH)
    )
    last = ""
    while batch := db.execute(finals.where(StoredFinalLabel.case_id > last)).all():
        yield from _with_slices(db, batch)
        last = batch[-1].case_id


def _with_slices(db: Session, batch: Sequence[Row[Any]]) -> Iterator[FinalLabel]:
    picked, outlines, ticked = _marks(db, {row.case_id: row.label for row in batch})
    wanted = set()
    for row in batch:
        wanted |= teaching_slices(
            row.label, row.model_label, row.key_slices, picked[row.case_id], one_slice=row.slice_count == 1
        )
    slices = defaultdict(list)
    ordered = sorted(wanted)
    for start in range(0, len(ordered), 5000):  # A query takes only so many parameters.
        for one in db.scalars(select(Slice).where(Slice.id.in_(ordered[start : start + 5000]))):
            slices[one.case_id].append(one)
    for row in batch:
        own = sorted(slices[row.case_id], key=lambda one: one.index)
        drawn = {one.id: outlines[one.id] for one in own if one.id in outlines and row.label != HEALTHY}
        patient = Details(**row.details or {}).patient_key
        seen = patterns.of_case(ticked[row.case_id])
        yield FinalLabel(row.case_id, patient, row.study_key, row.label, row.basis, row.at, own, drawn, seen)


class _Marks(NamedTuple):
    picked: dict[str, set[str]]
    """Slice ids by case, from those people alone who gave the final label."""
    outlines: dict[str, list[Polygon]]
    """By slice id, from the same people."""
    ticked: dict[str, set[str]]
    """Patterns by case."""


def _marks(db: Session, labels: dict[str, str]) -> _Marks:
    picked: dict[str, set[str]] = defaultdict(set)
    outlines: dict[str, list[Polygon]] = defaultdict(list)
    ticked: dict[str, set[str]] = defaultdict(set)
    agreed, differed = set(), set()
    for table, author in ((Vote, Vote.reader_id), (Ruling, Ruling.senior_id)):
        said = select(table.case_id, author, table.label, table.slices, table.standing)
        for case_id, person, label, slices, standing in db.execute(said.where(table.case_id.in_(labels))):
            if standing and label == labels[case_id]:
                picked[case_id].update(slices)
                agreed.add((case_id, person))
            elif standing and label != PASS:
                differed.add((case_id, person))
    overruled = differed - agreed
    for remarks in db.scalars(select(Feedback).where(Feedback.case_id.in_(labels))):
        if (remarks.case_id, remarks.user_id) not in overruled:
            ticked[remarks.case_id].update(remarks.patterns)
        if (remarks.case_id, remarks.user_id) in agreed:
            picked[remarks.case_id].update(remarks.key_slices, (one["slice"] for one in remarks.outlines))
            for outline in remarks.outlines:
                outlines[outline["slice"]].append(outline["points"])
    return _Marks(picked, outlines, ticked)
