"""A reader's way through a study: each case unaided, then with the model, in an order of their own."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field, StrictInt
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases.locking import lock_case
from drapnet.errors import Conflict, Forbidden, NotFound
from drapnet.reading_room import withheld
from drapnet.reading_room.ballots import Diagnosis, Form
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result
from drapnet.store.tables.validation import ReaderStudy, StudyLabel, StudyRead, StudyReader

Arm = Literal["unaided", "aided"]


class Read(Form):
    label: Diagnosis
    confidence: Annotated[StrictInt, Field(ge=1, le=5, description="From 1, a guess, to 5, certain.")]
    seconds: float | None = Field(
        None,
        ge=0,
        allow_inf_nan=False,
        description="The time with the case in view. Left out, it is the time since the case was opened.",
    )


def open_next(db: Session, study_id: str, reader: User) -> StudyRead | None:
    """The reader's first unfinished case, whose clock starts now. None ends their part in the study."""
    part = _locked_part(db, study_id, reader)
    unfinished = select(StudyRead).filter_by(study_id=study_id, reader_id=reader.id, aided_at=None)
    read = db.scalar(unfinished.order_by(StudyRead.position).limit(1)) if part.reading else None
    if read is None:
        part.reading = False
        still_reading = select(StudyReader).filter_by(study_id=study_id, reading=True).exists()
        db.flush()
        ended = update(ReaderStudy).filter_by(id=study_id, closed_at=None).where(~still_reading)
        db.execute(ended.values(closed_at=now()))
    elif read.opened_at is None:
        read.opened_at = now()
        read.seen_before = withheld.was_shown_model(db, reader, db.get_one(Case, read.case_id))
        audit.record(db, reader, "view", read.case_id)
    return read


def opened(db: Session, study_id: str, reader: User, position: int) -> StudyRead:
    """A case that this reader has reached."""
    read = db.scalar(
        select(StudyRead).filter_by(study_id=study_id, reader_id=reader.id, position=position),
        execution_options={"populate_existing": True},
    )
    if read is None or read.opened_at is None:
        raise NotFound("You have no such open case in this study. It may have been deleted.")
    return read


def case_of(db: Session, study_id: str, reader: User, position: int, *, with_model: bool = False) -> Case:
    read = opened(db, study_id, reader, position)
    if with_model and read.unaided_at is None:
        raise Forbidden("The model's answer is hidden until you have given your unaided read.")
    return db.get_one(Case, read.case_id)


def record(db: Session, study_id: str, reader: User, position: int, arm: Arm, given: Read) -> None:
    """A read can't be changed: the unaided one is followed by the model's answer."""
    part = _locked_part(db, study_id, reader)
    read = opened(db, study_id, reader, position)
    if earlier := getattr(read, f"{arm}_label"):
        if (earlier, getattr(read, f"{arm}_confidence")) != (given.label, given.confidence):
            raise Conflict("You have already given this read, and it can't be changed.")
        return
    if not part.reading:
        raise Conflict("This study is closed, so the read was not saved.")
    started = read.opened_at if arm == "unaided" else read.unaided_at
    if started is None:
        raise Conflict("Give your unaided read first.")
    elapsed = (now() - started).total_seconds()
    seconds = elapsed if given.seconds is None else min(given.seconds, elapsed)
    values = {"label": given.label, "confidence": given.confidence, "seconds": round(seconds, 1), "at": now()}
    case = lock_case(db, read.case_id)
    for name, value in values.items():
        setattr(read, f"{arm}_{name}", value)
    if arm == "unaided":
        read.model, read.model_label = db.get_one(Result, case.result_id).model, case.label
        _work_out_label(db, case.id)
    audit.record(db, reader, "study_read", case.id, study=study_id, arm=arm)


def majority(labels: list[str]) -> str | None:
    """The label of more than half of the readers, and of two at least."""
    for label, count in Counter(labels).most_common(1):
        if count >= 2 and 2 * count > len(labels):
            return label
    return None


def total(db: Session, read: StudyRead) -> int:
    own = select(func.max(StudyRead.position)).filter_by(study_id=read.study_id, reader_id=read.reader_id)
    return db.scalar(own) or 0


def _locked_part(db: Session, study_id: str, reader: User) -> StudyReader:
    """The study is locked, so that of two readers who finish at once, the second closes it."""
    db.execute(select(ReaderStudy.id).filter_by(id=study_id).with_for_update())
    own = select(StudyReader).filter_by(study_id=study_id, reader_id=reader.id)
    if part := db.scalar(own, execution_options={"populate_existing": True}):
        return part
    raise NotFound("You are not a reader in such a study. Check the address.")


def _work_out_label(db: Session, case_id: str) -> None:
    """Only the unaided reads of readers to whom the patient was new are independent evidence."""
    fresh = select(StudyRead.reader_id, StudyRead.unaided_label).filter_by(case_id=case_id, seen_before=False)
    db.flush()
    by_reader = {
        reader: label for reader, label in db.execute(fresh.order_by(StudyRead.unaided_at.desc())) if label
    }
    db.execute(delete(StudyLabel).filter_by(case_id=case_id))
    if label := majority(list(by_reader.values())):
        db.add(StudyLabel(case_id=case_id, label=label))
