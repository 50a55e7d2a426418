"""A study's progress, its readers' accuracy and agreement, and its reads as CSV."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from statistics import fmean, median
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Row, func, select
from sqlalchemy.orm import Session

from drapnet import audit, metrics
from drapnet.accounts.roles import may
from drapnet.errors import Forbidden
from drapnet.labels import CLASSES
from drapnet.reading_room import independence, withheld
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import table_of
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import StoredFinalLabel
from drapnet.store.tables.validation import ReaderStudy, StudyRead, StudyReader
from drapnet.validation import scores
from drapnet.validation.csv_files import csv_text
from drapnet.validation.reader_studies.reads import Arm
from drapnet.validation.scores import Score

ARMS: tuple[Arm, ...] = get_args(Arm)
COLUMNS = (
    *("study", "reader", "case", "patient", "position", "arm", "label", "confidence", "seconds"),
    *("truth", "truth_source", "correct", "model", "model_label", "seen_before"),
)

Reads = Sequence[Row[Any]]


class Summary(BaseModel):
    id: str
    name: str
    created_at: datetime
    closed_at: datetime | None
    cases: int
    readers: int
    finished: int = Field(description="Of the `readers` times `cases`, those with both reads.")
    my_finished: int | None = Field(description="Null unless the caller still has cases to read.")


class ArmResult(BaseModel):
    accuracy: Score = Field(description="Against the final label, on the cases that have one and both reads.")
    mean_confidence: float | None
    median_seconds: float | None


class ReaderResult(BaseModel):
    pseudonym: str
    name: str | None = Field(description="Only an admin is told.")
    finished: int
    seen_before: int = Field(description="Cases whose patient the reader had met outside this study.")
    unaided: ArmResult
    aided: ArmResult
    put_right: int = Field(description="Wrong unaided, and right with the model.")
    put_wrong: int = Field(description="Right unaided, and wrong with the model.")


class Kappa(BaseModel):
    cases: int = Field(description="Those that two readers or more have finished.")
    unaided: float | None
    aided: float | None


class Results(Summary):
    by_reader: list[ReaderResult]
    all_readers: ReaderResult
    kappa: Kappa = Field(description="Fleiss' kappa over all the readers.")
    with_truth: int = Field(description="The cases that have a final label.")
    independent_truth: int = Field(description="Those whose label was given without the model in view.")


def summaries(db: Session, user: User, study_id: str | None = None) -> list[Summary]:
    """Newest first. A junior is shown only the studies that they read in."""
    mine = dict(
        db.execute(select(StudyReader.study_id, StudyReader.reading).filter_by(reader_id=user.id)).all()
    )
    studies = select(ReaderStudy).order_by(ReaderStudy.id.desc())
    counts = select(
        StudyRead.study_id,
        func.count(StudyRead.case_number.distinct()),
        func.count(StudyRead.reader_id.distinct()),
        func.count(StudyRead.aided_at),
        func.count(StudyRead.aided_at).filter(StudyRead.reader_id == user.id),
    ).group_by(StudyRead.study_id)
    if study_id:
        studies, counts = studies.filter_by(id=study_id), counts.where(StudyRead.study_id == study_id)
    counted = {row[0]: row[1:] for row in db.execute(counts)}
    found = []
    for study in db.scalars(studies, execution_options={"populate_existing": True}):
        cases, readers, finished, own = counted.get(study.id, (0, 0, 0, 0))
        progress = {"cases": cases, "readers": readers, "finished": finished}
        if study.id in mine or may(user, "see_evidence"):
            found.append(Summary(**vars(study), **progress, my_finished=own if mine.get(study.id) else None))
    return found


def results(db: Session, user: User, study: ReaderStudy) -> Results:
    reads = _reads(db, user, study)
    by_reader = defaultdict(list)
    for read in reads:
        by_reader[read.number, read.name].append(read)
    sources = {read.case_number: read.truth_source for read in reads if read.truth}
    named = may(user, "administer")
    return Results(
        **dict(summaries(db, user, study.id)[0]),
        by_reader=[
            _of(f"R{number}", name if named else None, own) for (number, name), own in by_reader.items()
        ],
        all_readers=_of("All", None, reads),
        kappa=_kappa([read for read in reads if read.aided_label]),
        with_truth=len(sources),
        independent_truth=sum(source != independence.MODEL_IN_VIEW for source in sources.values()),
    )


def reads_csv(db: Session, user: User, study: ReaderStudy) -> str:
    """A row for each read. Readers, cases and patients go by numbers that mean nothing outside this study."""
    reads = _reads(db, user, study)
    patients: dict[str, int] = {}
    for read in sorted(reads, key=lambda read: read.case_number):
        patients.setdefault(read.patient, len(patients) + 1)
    rows = [
        (
            *(study.name, f"R{read.number}", f"C{read.case_number}", f"P{patients[read.patient]}"),
            *(read.position, arm, label, getattr(read, f"{arm}_confidence"), getattr(read, f"{arm}_seconds")),
            *((read.truth, read.truth_source, label == read.truth) if read.truth else (None,) * 3),
            *(read.model, read.model_label, read.seen_before),
        )
        for read in reads
        for arm in ARMS
        if (label := getattr(read, f"{arm}_label"))
    ]
    audit.record(db, user, "export_study", study=study.id, reads=len(rows))
    return csv_text(COLUMNS, rows)


def _reads(db: Session, user: User, study: ReaderStudy) -> Reads:
    """The truth is the routine final label. The study's own majority would make its accuracy circular."""
    if withheld.is_in_a_study(db, user):
        raise Forbidden("Results are hidden from you until you have finished your own reads.")
    reader = (StudyReader.study_id == StudyRead.study_id) & (StudyReader.reader_id == StudyRead.reader_id)
    reads = (
        select(table_of(StudyRead), StudyReader.number, User.name, StoredFinalLabel.label.label("truth"))
        .add_columns(independence.source_of_final_label().label("truth_source"))
        .add_columns(func.coalesce(Case.patient_key, Case.study_key).label("patient"))
        .select_from(StudyRead)
        .join(StudyReader, reader)
        .join(User, User.id == StudyRead.reader_id)
        .join(Case, Case.id == StudyRead.case_id)
        .outerjoin(StoredFinalLabel, StoredFinalLabel.case_id == Case.id)
        .where(StudyRead.study_id == study.id)
    )
    return db.execute(reads.order_by(StudyReader.number, StudyRead.position)).all()


def _of(pseudonym: str, name: str | None, reads: Reads) -> ReaderResult:
    finished = [read for read in reads if read.aided_label]
    patients = np.array([read.patient for read in finished])
    judged = np.array([read.truth is not None for read in finished], bool)
    right = {
        arm: np.array([getattr(one, f"{arm}_label") == one.truth for one in finished], bool) for arm in ARMS
    }

    def result(arm: Arm) -> ArmResult:
        confidence, seconds = (
            [getattr(one, f"{arm}_{what}") for one in finished] for what in ("confidence", "seconds")
        )
        return ArmResult(
            accuracy=scores.share(right[arm], judged, patients),
            mean_confidence=round(fmean(confidence), 2) if finished else None,
            median_seconds=median(seconds) if finished else None,
        )

    return ReaderResult(
        pseudonym=pseudonym,
        name=name,
        finished=len(finished),
        seen_before=sum(read.seen_before for read in reads),
        unaided=result("unaided"),
        aided=result("aided"),
        put_right=int((~right["unaided"] & right["aided"]).sum()),
        put_wrong=int((right["unaided"] & ~right["aided"]).sum()),
    )


def _kappa(finished: Reads) -> Kappa:
    by_case = defaultdict(list)
    for read in finished:
        by_case[read.case_number].append(read)
    shared = [own for own in by_case.values() if len(own) > 1]

    def kappa(arm: Arm) -> float | None:
        votes = [
            [sum(getattr(one, f"{arm}_label") == label for one in own) for label in CLASSES] for own in shared
        ]
        value = metrics.fleiss_kappa(votes)
        return None if np.isnan(value) else round(value, 4)

    return Kappa(cases=len(shared), unaided=kappa("unaided"), aided=kappa("aided"))
