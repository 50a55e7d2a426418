"""The cases whose answer and label a reader may not see while they take part in a reader study.

These are the study's cases and their patients' other cases. A routine vote does not reveal them.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, CompoundSelect, select, union
from sqlalchemy.orm import Session, aliased

from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.validation import StudyRead, StudyReader


def is_in_a_study(db: Session, user: User) -> bool:
    """Whether anything is withheld from this person. A list must then not be ordered by the answer."""
    reading = select(StudyReader.study_id).where(StudyReader.reader_id == user.id, StudyReader.reading)
    return db.scalar(reading.limit(1)) is not None


def among(db: Session, user: User, case_ids: Collection[str]) -> set[str]:
    if not is_in_a_study(db, user):
        return set()
    return set(db.scalars(select(Case.id).where(Case.id.in_(case_ids), where_withheld(user, Case))))


def where_withheld(user: User, case: type[Case]) -> ColumnElement[bool]:
    return case.id.in_(_case_ids(user))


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
