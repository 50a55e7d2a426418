"""The site's labelled cases with one model's answers, sorted by how far each label can be trusted."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlalchemy import CompoundSelect, Row, Select, func, select, union_all
from sqlalchemy.orm import Session

from drapnet.files.scan import Details
from drapnet.labelled.identity import Learnt
from drapnet.reading_room import independence
from drapnet.reading_room.independence import MODEL_IN_VIEW
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.reading_room import Ruling, StoredFinalLabel, Vote
from drapnet.store.tables.results import Result
from drapnet.store.tables.validation import StudyLabel
from drapnet.validation.scored import Scored

Column = Literal["evidence", "scanner", "month", "sex", "age_band"]

FEW_SLICES = 4
"""Loose pictures are recognised by their pixels even where they name a patient. Their names are made up."""

_IN_HEADER = {"sex": "sex", "age_band": "age"}
_DAYS = {"D": 1, "W": 7, "M": 30.5, "Y": 365.25}
_AGE_BANDS = {18: "0 to 17", 40: "18 to 39", 60: "40 to 59", 80: "60 to 79", 10_000: "80 and over"}


class Model(NamedTuple):
    version: str
    learnt: Learnt


@dataclass
class Evidence:
    cases: list[Scored]
    """Of patients that the model never learnt from. `Scored.name` is the case's id."""
    unanswered: list[str]
    """The labelled cases that this model has not read."""
    learnt: int
    sources: Counter[str]


def gather(
    db: Session, model: Model, columns: Collection[Column] = (), *, independent: bool = True
) -> Evidence:
    """The cases with independent labels, or else the others. The site's rules play no part in the answers."""
    labels = independence.labels(independent_only=independent)
    own = (Result.case_id == Case.id) & (Result.model == model.version) & Result.restates.is_(None)
    # Reading a header's value means parsing all of `scan`, so only those that are needed are read.
    in_header = ["issuer", *(_IN_HEADER[name] for name in columns if name in _IN_HEADER)]
    labelled = (
        select(Case.id, labels.c.label, labels.c.source, Case.patient_key, Case.patient_id, Case.study_key)
        .add_columns(Case.study_date, Case.lung_rank, Case.slice_count)
        .add_columns(Result.label.label("answer"), Result.probabilities, Result.finding, Result.differential)
        .add_columns(Result.extent["percent"].as_float(), Result.review_reasons, Result.id.label("result"))
        .add_columns(Case.scanner, *([Case.created_at] if "month" in columns else []))
        .add_columns(*(Case.scan["details", name].as_string().label(name) for name in in_header))
        .select_from(labels)
        .join(Case, Case.id == labels.c.case_id)
        .outerjoin(Result, own)
        .where(~Case.synthetic)
    )
    if not independent:
        labelled = labelled.where(labels.c.source == MODEL_IN_VIEW)
    oldest_first = sorted(db.connection().execute(labelled).all(), key=lambda row: row.result or "")
    rows = {row.id: row for row in oldest_first}.values()
    learnt = _learnt_patients(db, model.learnt, rows)
    found = Evidence([], [], 0, Counter())
    for row in rows:
        case_id, truth, source, patient_key, _, study, date, rank, slices = row[:9]
        answer, shares, finding, names, percent, reasons = row[9:15]
        patient = patient_key or study
        if patient in learnt:
            found.learnt += 1
        elif answer is None:
            found.unanswered.append(case_id)
        else:
            said = answer, shares, finding, tuple(names or ()), percent, tuple(one["code"] for one in reasons)
            groups: dict[str, str] = {name: _value(row, name) for name in columns}
            found.cases.append(
                Scored(case_id, truth, patient, study, date or "", rank, slices, *said, columns=groups)
            )
            found.sources[source] += 1
    return found


def case_counts(db: Session) -> tuple[int, int]:
    """How many cases are stored, and how many of them have a label. Samples are in neither."""
    samples = select(Case.id).where(Case.synthetic)
    final = select(StoredFinalLabel.case_id)
    counts = (
        select(func.count()).select_from(Case).where(~Case.synthetic),
        select(func.count()).where(StoredFinalLabel.case_id.not_in(samples)),
        select(func.count()).where(StudyLabel.case_id.not_in(samples), StudyLabel.case_id.not_in(final)),
    )
    stored, with_final, with_study = (db.scalar(count) or 0 for count in counts)
    return stored, with_final + with_study


def stamp(db: Session) -> str:
    """Cheap to take. It changes whenever the evidence may have."""
    newest = select(Result.id).where(Result.restates.is_(None), Result.case_id.in_(_labelled_ids()))
    marks: list[Select[Any]] = [
        select(func.count()).select_from(StoredFinalLabel),
        select(func.count()).where(Ruling.standing.is_(True)),
        select(func.max(Ruling.id)),
        select(func.max(Vote.id)),
        select(func.count()).select_from(StudyLabel),
        select(func.max(StudyLabel.at)),
        newest.order_by(Result.id.desc()).limit(1),
    ]
    return " ".join(map(str, db.execute(select(*(mark.scalar_subquery() for mark in marks))).one()))


def _labelled_ids() -> CompoundSelect:
    return select(StoredFinalLabel.case_id).union_all(select(StudyLabel.case_id))


def _learnt_patients(db: Session, learnt: Learnt, rows: Collection[Row[Any]]) -> set[str]:
    named = {(row.patient_key, row.patient_id, row.issuer) for row in rows if row.patient_key}
    patients = {
        key
        for key, patient_id, issuer in named
        if learnt.named(key, patient_id)
        or (issuer and learnt.patient(Details(patient_id or "", issuer=issuer)))
    }
    # Each of these reads an index alone, and not the wide rows.
    loose = union_all(
        select(Case.id).where(Case.patient_key.is_(None)),
        select(Case.id).where(Case.slice_count <= FEW_SLICES),
    )
    pictures = (
        select(func.coalesce(Case.patient_key, Case.study_key), Slice.hash)
        .join(Slice, Slice.case_id == Case.id)
        .where(Case.id.in_(loose), Case.id.in_(_labelled_ids()))
    )
    return patients | {
        patient for patient, image in db.connection().execute(pictures) if learnt.picture(image)
    }


def _value(row: Row[Any], column: Column) -> str:
    match column:
        case "evidence":
            return row.source
        case "month":
            return f"{row.created_at:%Y-%m}"
        case "age_band":
            return age_band(row.age or "")
    return getattr(row, column) or ""


def age_band(age: str) -> str:
    """Of a DICOM age such as `064Y` or `018M`. It is empty where the age can't be read."""
    age = age.strip().upper()
    number, unit = (age, "Y") if age.isdecimal() else (age[:-1], age[-1:])
    if not (number.isdecimal() and len(number) <= 3 and unit in _DAYS):
        return ""
    years = int(number) * _DAYS[unit] / _DAYS["Y"]
    return next(band for below, band in _AGE_BANDS.items() if years < below)
