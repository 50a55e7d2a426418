"""The cases whose answer and label a reader may not see while they take part in a reader study.

These are the study's cases and their patients' other cases. A routine vote does not reveal them.
Those that were imported are hidden whole, since a file's name or folder often is its diagnosis.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, CompoundSelect, bindparam, select, union
from sqlalchemy.orm import Session, aliased

from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload
from drapnet.store.tables.validation import StudyRead, StudyReader

# Every request for a slice asks this, and building a statement costs more than running it.
_READING = select(StudyReader.study_id).filter_by(reader_id=bindparam("reader"), reading=True).limit(1)


def is_in_a_study(db: Session, user: User) -> bool:
    """Whether anything is withheld from this person. A list must then not be ordered by the answer."""
    return db.connection().scalar(_READING, {"reader": user.id}) is not None


def among(db: Session, user: User, case_ids: Collection[str]) -> set[str]:
    if not is_in_a_study(db, user):
        return set()
    return set(db.scalars(select(Case.id).where(Case.id.in_(case_ids), where_withheld(user, Case))))


def where_withheld(user: User, case: type[Case]) -> ColumnElement[bool]:
    return case.id.in_(_case_ids(user))


def where_hidden_whole(user: User, case: type[Case]) -> ColumnElement[bool]:
    own = aliased(Case)
    imported = select(own.id).join(Upload, Upload.id == own.upload_id).where(Upload.origin == "import")
    return case.id.in_(imported.where(where_withheld(user, own)))


def hides_upload(db: Session, user: User, upload_id: str) -> bool:
    """Whether this upload brought a case that is hidden whole."""
    if not is_in_a_study(db, user):
        return False
    hidden = select(Case.id).where(Case.upload_id == upload_id, where_hidden_whole(user, Case))
    return db.scalar(hidden.limit(1)) is not None


def was_shown_model(db: Session, user: User, case: Case) -> bool:
    """Whether a study's reader has seen the model's answer for this patient, though it is hidden here."""
    reads = (
        select(StudyRead.position).join(Case).where(StudyRead.reader_id == user.id, where_same_patient(case))
    )
    return (
        db.scalar(reads.where(StudyRead.seen_before | StudyRead.unaided_at.is_not(None)).limit(1)) is not None
    )


def where_same_patient(case: Case) -> ColumnElement[bool]:
    same_study = Case.study_key == case.study_key
    return same_study | (Case.patient_key == case.patient_key) if case.patient_key else same_study


def _case_ids(user: User) -> CompoundSelect:
    studied, related = aliased(Case), aliased(Case)
    own = (StudyRead.study_id == StudyReader.study_id) & (StudyRead.reader_id == StudyReader.reader_id)
    assigned = (
        select(related.id)
        .select_from(StudyReader)
        .join(StudyRead, own)
        .join(studied, studied.id == StudyRead.case_id)
        .where(StudyReader.reader_id == user.id, StudyReader.reading)
    )
    return union(
        assigned.join(related, related.study_key == studied.study_key),
        assigned.join(related, related.patient_key == studied.patient_key),
    )
