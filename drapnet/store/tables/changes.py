"""Each case's place in the feed of changes."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base


class Change(Base):
    """The latest change to a case's answer or final label."""

    __tablename__ = "changes"
    __table_args__ = (Index(None, "number", "at"),)

    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True)
    at: Mapped[datetime]
    number: Mapped[int | None] = mapped_column(BigInteger, doc="Null until a follower finds it committed.")


class ChangeCounter(Base):
    """The highest number ever given. Its one row is also the lock for giving more."""

    __tablename__ = "change_counter"

    name: Mapped[str] = mapped_column(primary_key=True)
    last: Mapped[int] = mapped_column(BigInteger)
