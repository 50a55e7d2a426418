"""The log of who sent, saw, voted on, exported or deleted what."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, literal, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import SafeText, insert_rows, now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.parts import CasePart
from drapnet.store.tables.reading_room import AuditEvent
from drapnet.store.tables.uploads import Upload

ONE_SITTING = timedelta(minutes=10)
"""A viewer asks for hundreds of pictures. Views this soon after a logged one are not logged again."""
SHORT_ID = 8
"""Pages show this many characters from the end of an id."""


class AuditQuery(BaseModel):
    case_id: str | None = Field(None, description="The id of a case or an upload, or its last 8 characters.")
    action: str | None = Field(
        None, description="An action, or its first word: `token` finds `token_create`."
    )
    user: str | None = Field(None, description="An account's name.")
    before: str | None = Field(None, description="The `next` of the previous page.")
    limit: int = Field(100, ge=1, le=1000)


class Event(BaseModel):
    id: str
    at: datetime
    user: str | None = Field(description="Null for a command, or for the retention period.")
    action: str
    case_id: str | None
    upload_id: str | None
    detail: dict[str, Any]


class AuditPage(BaseModel):
    events: list[Event] = Field(description="The newest first.")
    next: str | None


def record(db: Session, user: User | None, action: str, case_id: str | None = None, **detail: Any) -> None:
    """Add an event to the caller's transaction. `detail` must hold nothing about a patient."""
    db.add(AuditEvent(user_id=user.id if user else None, action=action, case_id=case_id, detail=detail))


def record_each(db: Session, user: User, action: str, case_ids: Iterable[str]) -> None:
    """As `record`, for many cases in one statement."""
    event = {"user_id": user.id, "action": action, "detail": {}}
    insert_rows(db, AuditEvent, [event | {"case_id": case_id} for case_id in case_ids])


def record_upload(db: Session, upload: Upload, **detail: Any) -> None:
    """Add the arrival of an upload to the caller's transaction."""
    event = {"user_id": upload.owner_id, "action": "upload", "upload_id": upload.id}
    insert_rows(db, AuditEvent, [event | {"detail": {"origin": upload.origin, **detail}}])


def record_view_and_commit(db: Session, user: User, case_id: str) -> None:
    """Log that someone opened a case or one of its pictures."""
    logged = select(AuditEvent.id).filter_by(case_id=case_id, user_id=user.id, action="view")
    if db.scalar(logged.where(AuditEvent.at > now() - ONE_SITTING).limit(1)) is None:
        record(db, user, "view", case_id)
        db.commit()


def events(db: Session, query: AuditQuery) -> AuditPage:
    found = select(AuditEvent, User.name).outerjoin(User)
    if query.case_id:
        found = found.where(_where_about(query.case_id))
    if query.action:
        of_its_kind = AuditEvent.action.startswith(f"{query.action}_", autoescape=True)
        found = found.where((AuditEvent.action == query.action) | of_its_kind)
    if query.user:
        found = found.where(func.lower(User.name) == func.lower(literal(query.user.strip(), SafeText)))
    if query.before:
        last = aliased(AuditEvent)
        at = select(last.at).where(last.id == query.before).scalar_subquery()
        found = found.where(
            tuple_(AuditEvent.at, AuditEvent.id) < tuple_(at, literal(query.before, SafeText))
        )
    rows = db.execute(found.order_by(AuditEvent.at.desc(), AuditEvent.id.desc()).limit(query.limit + 1)).all()
    page = [Event.model_validate(vars(event) | {"user": name}) for event, name in rows[: query.limit]]
    return AuditPage(events=page, next=page[-1].id if len(rows) > query.limit else None)


def _where_about(typed: str) -> ColumnElement[bool]:
    """The events of a case, with the upload that brought it, or the events of an upload."""
    wanted = typed.lower().strip().removeprefix("case").removeprefix("upload").strip()

    def named(column: InstrumentedAttribute[Any]) -> ColumnElement[bool]:
        return column.endswith(wanted, autoescape=True) if len(wanted) == SHORT_ID else column == wanted

    later = select(CasePart.upload_id).where(named(CasePart.case_id))
    brought = AuditEvent.upload_id.in_(select(Case.upload_id).where(named(Case.id)).union(later))
    return named(AuditEvent.case_id) | named(AuditEvent.upload_id) | brought
