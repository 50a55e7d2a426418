"""Which uploads a case came from, where it came more than once."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base


class CasePart(Base):
    """What one upload sent of a case. A case that came only once has none, and `Case.upload_id` says all."""

    __tablename__ = "case_parts"

    upload_id: Mapped[str] = mapped_column(ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True)
    case_id: Mapped[str] = mapped_column(
        ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    files: Mapped[dict[str, Any]] = mapped_column(doc="This upload's name for each slice, by slice id.")
