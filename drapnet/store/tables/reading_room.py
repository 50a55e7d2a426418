"""What people said about cases, and the audit log."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base, SafeText, new_id, now

PASS = "pass"


class Vote(Base):
    """One version of a reader's vote. A change adds a row."""

    __tablename__ = "votes"
    __table_args__ = (UniqueConstraint("case_id", "reader_id", "standing"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"))
    reader_id: Mapped[str] = mapped_column(ForeignKey("users.id"))
    standing: Mapped[bool | None] = mapped_column(
        doc="True, or null once replaced: nulls never collide, so one vote a reader is a constraint."
    )
    label: Mapped[str] = mapped_column(doc="One of the four, `other` or `pass`.")
    slices: Mapped[list[Any]] = mapped_column(doc="Ids of the slices that show the disease.")
    place: Mapped[int] = mapped_column(doc="Its turn in the consensus, from 1. A pass has 0.")
    senior: Mapped[bool] = mapped_column(doc="The reader's role on taking that place.")
    result_id: Mapped[str] = mapped_column(doc="The case's newest result at the time.")
    saw_model: Mapped[bool]
    saw_others: Mapped[bool]
    at: Mapped[datetime] = mapped_column(default=now)


class Ruling(Base):
    """A senior's settlement of a dispute, or a confirmed diagnosis. A change adds a row."""

    __tablename__ = "rulings"
    __table_args__ = (UniqueConstraint("case_id", "kind", "standing"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"))
    kind: Mapped[Literal["settlement", "confirmation"]] = mapped_column(SafeText)
    standing: Mapped[bool | None] = mapped_column(doc="True, or null once replaced or withdrawn.")
    senior_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"), doc="Null for an import.")
    label: Mapped[str]
    slices: Mapped[list[Any]]
    method: Mapped[str | None]
    reason: Mapped[str]
    place: Mapped[int] = mapped_column(doc="The last place that a vote had taken.")
    at: Mapped[datetime] = mapped_column(default=now)


class StoredFinalLabel(Base):
    """The label of a case whose state is final."""

    __tablename__ = "verdicts"

    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str]
    basis: Mapped[Literal["votes", "settlement", "confirmation"]] = mapped_column(SafeText)
    result_id: Mapped[str] = mapped_column(
        doc="The result that was judged. A later model may have learnt from this very case."
    )
    model_label: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)


class Feedback(Base):
    """One person's remarks on a case."""

    __tablename__ = "feedback"

    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    result_id: Mapped[str]
    answer_right: Mapped[bool | None]
    heatmap: Mapped[Literal["helped", "misled"] | None] = mapped_column(SafeText)
    comment: Mapped[str]
    key_slices: Mapped[list[Any]] = mapped_column(doc="Slice ids.")
    outlines: Mapped[list[Any]] = mapped_column(
        doc="{slice: id, points: [[x, y], ...]} in that slice's pixels."
    )
    patterns: Mapped[list[Any]] = mapped_column(server_default="[]", doc="Of tuberculosis, as ticked.")
    at: Mapped[datetime] = mapped_column(default=now)


class AuditEvent(Base):
    """Who did what. It outlives its case, so it holds nothing about the patient."""

    __tablename__ = "audit_events"
    __table_args__ = (Index(None, "case_id", "user_id", "at"), Index(None, "at", "id"))

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    at: Mapped[datetime] = mapped_column(default=now)
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"), doc="Null for a command or a chore.")
    action: Mapped[str]
    case_id: Mapped[str | None]
    upload_id: Mapped[str | None] = mapped_column(index=True)
    detail: Mapped[dict[str, Any]]
