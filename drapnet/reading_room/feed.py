"""The feed that a RIS follows: the cases whose answer or final label has changed, as they are now."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import changes
from drapnet.labels import NOTICE, Cause, Label
from drapnet.reading_room.ballots import Diagnosis
from drapnet.reading_room.consensus import Basis
from drapnet.schema import Finding
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.changes import Change
from drapnet.store.tables.reading_room import StoredFinalLabel
from drapnet.store.tables.uploads import Upload


class FeedQuery(BaseModel):
    after: str = Field("", pattern="^[0-9]{0,18}$", description="The last page's `next`. Empty: the start.")
    limit: int = Field(100, ge=1, le=1000)


class ChangedCase(BaseModel):
    case_id: str
    changed_at: datetime
    accession: str | None
    patient_id: str | None
    study_uid: str | None
    series_uid: str | None
    reference: str | None = Field(description="The sender's own reference for the upload.")
    synthetic: bool = Field(description="A sample, and no patient.")
    result_id: str
    finding: Finding | None
    opacity_percent: float | None
    differential: list[Cause] | None
    label: Label
    needs_review: bool
    final_label: Diagnosis | None = Field(description="Null while there is none, and once it is withdrawn.")
    basis: Basis | None = Field(description="What made the label final.")


class Feed(BaseModel):
    changes: list[ChangedCase] = Field(description="The oldest first. A case that changes again comes again.")
    next: str = Field(description="Keep it, and send it as `after`. An empty page has one too.")
    more: bool = Field(description="Further changes are waiting, so ask again at once.")
    notice: str = NOTICE


_CHANGED = (
    select(Change.number, Change.case_id, Change.at.label("changed_at"), Upload.reference)
    .add_columns(Case.accession, Case.patient_id, Case.study_uid, Case.series_uid, Case.synthetic)
    .add_columns(Case.result_id, Case.finding, Case.opacity_percent, Case.differential)
    .add_columns(Case.label, Case.needs_review)
    .add_columns(StoredFinalLabel.label.label("final_label"), StoredFinalLabel.basis)
    .join_from(Change, Case)
    .join(Upload, Upload.id == Case.upload_id)
    .outerjoin(StoredFinalLabel, StoredFinalLabel.case_id == Case.id)
    .order_by(Change.number)
)


def page_and_commit(db: Session, follower: User, query: FeedQuery) -> Feed:
    """For an account that may see every answer and final label. The audit log notes each case shown."""
    if changes.any_unnumbered(db):
        changes.number_and_commit(db, query.limit + 1)
    after = int(query.after or 0)
    found = db.execute(_CHANGED.where(Change.number > after).limit(query.limit + 1)).all()
    rows = found[: query.limit]
    audit.record_each(db, follower, "feed", (row.case_id for row in rows))
    db.commit()
    return Feed(
        changes=[ChangedCase.model_validate(row._asdict()) for row in rows],
        next=str(rows[-1].number if rows else after),
        more=len(found) > query.limit,
    )
