"""What a site decided from its own evidence, and its reader studies."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base, new_id, now


class EarnedName(Base):
    """An admin's permission for one name to stand alone in one model's differentials. It is never deleted."""

    __tablename__ = "earned_names"
    __table_args__ = (UniqueConstraint("model", "name", "standing"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    model: Mapped[str]
    name: Mapped[str]
    standing: Mapped[bool | None] = mapped_column(doc="True, or null once it has lapsed or been withdrawn.")
    evidence: Mapped[dict[str, Any]] = mapped_column(doc="A `NameEvidence`, as it was when granted.")
    granted_by: Mapped[str] = mapped_column(ForeignKey("users.id"))
    granted_at: Mapped[datetime] = mapped_column(default=now)
    checked: Mapped[str] = mapped_column(default="", doc="The `evidence.stamp` when it was last supported.")
    ended_at: Mapped[datetime | None]
    ended_by: Mapped[str | None] = mapped_column(ForeignKey("users.id"), doc="Null for a name that lapsed.")
    last_evidence: Mapped[dict[str, Any] | None] = mapped_column(doc="What made it lapse.")


class ThresholdChange(Base):
    """The last change gives the tuberculosis threshold. Of two made at once, one gets the number."""

    __tablename__ = "threshold_changes"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    threshold: Mapped[float | None] = mapped_column(doc="Null for no threshold.")
    model: Mapped[str] = mapped_column(doc="The version that served when it was chosen.")
    evidence: Mapped[dict[str, Any] | None] = mapped_column(doc="The `ThresholdRow` that it was chosen on.")
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"))
    at: Mapped[datetime] = mapped_column(default=now)


class ReaderStudy(Base):
    __tablename__ = "reader_studies"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(unique=True)
    created_by: Mapped[str] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)
    closed_at: Mapped[datetime | None]


class StudyReader(Base):
    __tablename__ = "study_readers"
    __table_args__ = (Index(None, "reader_id", "reading"),)

    study_id: Mapped[str] = mapped_column(ForeignKey("reader_studies.id"), primary_key=True)
    reader_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    number: Mapped[int] = mapped_column(doc="The reader's pseudonym, drawn at random.")
    reading: Mapped[bool] = mapped_column(doc="Until their last read, or until the study is closed.")


class StudyRead(Base):
    """One case in one reader's order, with the unaided read and the read with the model, once given."""

    __tablename__ = "study_reads"

    study_id: Mapped[str] = mapped_column(ForeignKey("reader_studies.id"), primary_key=True)
    reader_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False, doc="From 1.")
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), index=True)
    case_number: Mapped[int] = mapped_column(doc="The case's pseudonym, drawn at random.")
    seen_before: Mapped[bool] = mapped_column(doc="The reader had met this patient before the study.")
    opened_at: Mapped[datetime | None]
    unaided_label: Mapped[str | None]
    unaided_confidence: Mapped[int | None]
    unaided_seconds: Mapped[float | None]
    unaided_at: Mapped[datetime | None]
    aided_label: Mapped[str | None]
    aided_confidence: Mapped[int | None]
    aided_seconds: Mapped[float | None]
    aided_at: Mapped[datetime | None]
    model: Mapped[str | None] = mapped_column(doc="The version whose answer the reader was shown.")
    model_label: Mapped[str | None]


class StudyLabel(Base):
    """The label on which most of a case's unaided readers agree."""

    __tablename__ = "study_labels"

    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)
