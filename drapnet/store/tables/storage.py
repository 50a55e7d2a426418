"""The tie between a database and its file storage."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base


class StorageMark(Base):
    """One row, which names an empty file. See `store.ownership`."""

    __tablename__ = "storage_marks"

    blob: Mapped[str] = mapped_column(primary_key=True)
    checked_at: Mapped[datetime | None] = mapped_column(doc="Set to test that the database takes writes.")
