"""What a model said. These rows never change."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.labels import Label
from drapnet.schema import Finding
from drapnet.store.tables.base import Base, SafeText, new_id, now


class Result(Base):
    """One model's answer on a case. The JSON columns have the shapes of `schema.CaseAnswer`."""

    __tablename__ = "results"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), index=True)
    model: Mapped[str]
    label: Mapped[Label] = mapped_column(SafeText)
    probabilities: Mapped[dict[str, Any]]
    majority_vote: Mapped[Label] = mapped_column(SafeText)
    members: Mapped[list[Any]]
    needs_review: Mapped[bool]
    review_reasons: Mapped[list[Any]]
    key_slices: Mapped[list[Any]] = mapped_column(doc="Slice ids, the most telling first.")
    finding: Mapped[Finding | None] = mapped_column(
        SafeText, doc="Null on older results, like the next three."
    )
    differential: Mapped[list[Any] | None]
    extent: Mapped[dict[str, Any] | None]
    lesions: Mapped[list[Any] | None]
    restates: Mapped[str | None] = mapped_column(
        doc="Where the site's rules made this result, the id of the model's own result."
    )
    created_at: Mapped[datetime] = mapped_column(default=now)


class SliceResult(Base):
    """A result's answer on one slice. A slice with no lung has none. Late slices replace these rows."""

    __tablename__ = "slice_results"

    result_id: Mapped[str] = mapped_column(ForeignKey("results.id", ondelete="CASCADE"), primary_key=True)
    slice_id: Mapped[str] = mapped_column(
        ForeignKey("slices.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    label: Mapped[Label] = mapped_column(SafeText)
    probabilities: Mapped[dict[str, Any]]
    crop: Mapped[list[Any]] = mapped_column(doc="top, left, height, width")
    heat: Mapped[bytes] = mapped_column(doc="uint8 (disease, G, G) over the crop.")
    opacity_percent: Mapped[float | None]
    mask: Mapped[bytes | None] = mapped_column(doc="From `masks.pack_mask`, over the crop.")
