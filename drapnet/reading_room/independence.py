"""Which labels were reached without the model's answer in view. The others flatter the model."""

from typing import Literal, get_args

from sqlalchemy import ColumnElement, Subquery, case, func, literal, select, union_all
from sqlalchemy.orm import Session

from drapnet.store.tables.reading_room import Ruling, StoredFinalLabel, Vote
from drapnet.store.tables.validation import StudyLabel

Source = Literal["laboratory", "import", "blind_votes", "reader_study", "model_in_view"]
SOURCES: tuple[Source, ...] = get_args(Source)
"""Where a label came from, the strongest evidence first."""
MODEL_IN_VIEW: Source = "model_in_view"

LABORATORY = ("pcr", "culture", "histology")
"""A confirmation by an `other` method may be an opinion that the model had a part in."""


def source_of_final_label() -> ColumnElement[str]:
    """The `Source` of a StoredFinalLabel in the enclosing query."""
    final = StoredFinalLabel
    method = (
        select(case((Ruling.method.in_(LABORATORY), "laboratory"), (Ruling.method == "import", "import")))
        .where(Ruling.case_id == final.case_id, Ruling.kind == "confirmation", Ruling.standing.is_(True))
        .correlate(final)
        .scalar_subquery()
    )
    blind_votes = (
        select(case((func.count() >= 2, "blind_votes")))
        .where(Vote.case_id == final.case_id, Vote.standing.is_(True), Vote.label == final.label)
        .where(~Vote.saw_model, ~Vote.saw_others)
        .correlate(final)
        .scalar_subquery()
    )
    return func.coalesce(method, blind_votes, MODEL_IN_VIEW)


def labels(*, independent_only: bool = False) -> Subquery:
    """(case_id, label, source): each labelled case once, with its strongest evidence."""
    final, source = StoredFinalLabel, source_of_final_label()
    finals = select(final.case_id, final.label, source.label("source"))
    if independent_only:
        # On most sites few cases have either, and the others need not be looked at.
        likely = union_all(select(Ruling.case_id), select(Vote.case_id).where(~Vote.saw_model))
        finals = finals.where(final.case_id.in_(likely), source != MODEL_IN_VIEW)
    else:
        finals = finals.where(final.case_id.not_in(select(StudyLabel.case_id)) | (source != MODEL_IN_VIEW))
    stronger = select(final.case_id).where(final.case_id == StudyLabel.case_id, source != MODEL_IN_VIEW)
    from_studies = select(StudyLabel.case_id, StudyLabel.label, literal("reader_study"))
    return union_all(finals, from_studies.where(~stronger.exists())).subquery()


def independent_labels(db: Session) -> dict[str, str]:
    """By case id, every label that is independent of the model. A study's may differ from the final label."""
    known = labels(independent_only=True)
    return dict(db.execute(select(known.c.case_id, known.c.label)).all())
