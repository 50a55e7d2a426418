"""Cases and their slices."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import JSON, BigInteger, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.labels import Label
from drapnet.schema import Finding
from drapnet.store.tables.base import Base, SafeText, new_id, now
from drapnet.store.tables.scan_record import ScanRecord
from drapnet.store.tables.search import day_of, search_text_of

_FILTERED = ("seriousness", "causes", "finding", "day")


def _scanner_of(context: Any) -> str | None:
    details = (context.get_current_parameters().get("scan") or {}).get("details", {})
    return " ".join(details.get(name, "")[:64] for name in ("manufacturer", "scanner_model")).strip() or None


class Case(Base):
    """One series, volume or picture. Its blobs lie under `cases/ID/`."""

    __tablename__ = "cases"
    # Rows are wide, so each index holds all that the worklist asks of a case that it passes over.
    __table_args__ = (
        Index(
            "ix_cases_rank",
            "priority",
            "created_at",
            "id",
            "study_key",
            "needs_review",
            "label",
            "owner_id",
            *_FILTERED,
        ),
        Index("ix_cases_age", "created_at", "id", "study_key", "synthetic"),
        Index("ix_cases_state", "state", "priority", "created_at", "id", "study_key"),
        Index("ix_cases_study", "study_key", "lung_rank", "slice_count", "id", *_FILTERED),
        Index("ix_cases_search", "search_text", "id", "study_key", *_FILTERED),
        # Unlike a B-tree, a hash index takes a value of any length.
        Index("ix_cases_accession", "accession", postgresql_using="hash"),
        Index("ix_cases_study_uid", "study_uid", postgresql_using="hash"),
        Index("ix_cases_patient_id", "patient_id", postgresql_using="hash"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    upload_id: Mapped[str] = mapped_column(ForeignKey("uploads.id"), index=True)
    owner_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    synthetic: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)

    patient_id: Mapped[str | None]
    patient_name: Mapped[str | None]
    patient_key: Mapped[str | None] = mapped_column(index=True, doc="See `files.patients`.")
    accession: Mapped[str | None]
    study_uid: Mapped[str | None]
    study_date: Mapped[str | None]
    series_uid: Mapped[str | None] = mapped_column(index=True)
    series_description: Mapped[str | None]
    file_name: Mapped[str | None] = mapped_column(doc="Only where the files name no patient.")
    reference: Mapped[str | None] = mapped_column(doc="The sender's, from the upload.")
    day: Mapped[str] = mapped_column(default=day_of, server_default="", doc="See `search.day`.")
    study_key: Mapped[str] = mapped_column(doc="The same for one patient's series of one study.")
    lung_rank: Mapped[float] = mapped_column(default=0, doc="Higher for a series better suited to lungs.")
    slice_count: Mapped[int] = mapped_column(default=0)
    search_text: Mapped[str] = mapped_column(default=search_text_of)
    state: Mapped[str] = mapped_column(default="pending", doc="Of the consensus, while a senior is left.")
    scan: Mapped[ScanRecord] = mapped_column(JSON, default=dict)
    scanner: Mapped[str | None] = mapped_column(default=_scanner_of, doc="Its make and model.")

    # Copied from the newest result, so that the worklist reads one table.
    result_id: Mapped[str]
    label: Mapped[Label] = mapped_column(SafeText)
    needs_review: Mapped[bool]
    finding: Mapped[Finding | None] = mapped_column(SafeText)
    differential: Mapped[list[Any] | None]
    opacity_percent: Mapped[float | None]
    opacity_ml: Mapped[float | None]
    priority: Mapped[int] = mapped_column(doc="The lowest is listed first. See `cases.ranking`.")
    seriousness: Mapped[int] = mapped_column(
        server_default="0", doc="Of the finding. The highest leads a study."
    )
    causes: Mapped[int] = mapped_column(server_default="0", doc="The differential, as bits.")


class Slice(Base):
    """An upright 16-bit slice. A late slice changes the others' `index`, never their `id`."""

    __tablename__ = "slices"
    __table_args__ = (Index(None, "case_id", "index"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"))
    index: Mapped[int] = mapped_column(doc="From 0 at the head.")
    file: Mapped[str]
    frame: Mapped[int] = mapped_column(default=0)
    sop_uid: Mapped[str | None]
    sop_class_uid: Mapped[str | None]
    hash: Mapped[str] = mapped_column(index=True)
    units: Mapped[Literal["hounsfield", "grey"]] = mapped_column(SafeText)
    rows: Mapped[int]
    columns: Mapped[int]
    position: Mapped[float | None] = mapped_column(doc="In mm along the body.")
    thickness: Mapped[float | None]
    row_spacing: Mapped[float | None]
    column_spacing: Mapped[float | None]
    placement: Mapped[list[Any] | None] = mapped_column(doc="A `files.scan.Placement`. Null on older slices.")

    blob: Mapped[str]
    start: Mapped[int] = mapped_column(BigInteger)
    size: Mapped[int]
