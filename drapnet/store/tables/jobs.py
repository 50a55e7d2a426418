"""Background work, and the workers that do it."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base, SafeText, new_id, now

JobState = Literal["queued", "running", "done", "failed", "cancelled"]


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "state", "queue", "run_after"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    task: Mapped[str]
    queue: Mapped[str]
    payload: Mapped[dict[str, Any]] = mapped_column(default=dict)
    key: Mapped[str | None] = mapped_column(unique=True, doc="Held until the job ends, against a second one.")
    state: Mapped[JobState] = mapped_column(SafeText, default="queued")
    run_after: Mapped[datetime] = mapped_column(default=now)
    lease: Mapped[str | None]
    lease_until: Mapped[datetime | None]
    setbacks: Mapped[int] = mapped_column(default=0, doc="Runs whose worker was lost.")
    failures: Mapped[int] = mapped_column(default=0, doc="Runs that ended in an error of the job's own.")
    outages: Mapped[int] = mapped_column(
        default=0, server_default="0", doc="Runs that found the database or the storage away."
    )
    progress: Mapped[dict[str, Any]] = mapped_column(default=dict)
    error: Mapped[str | None] = mapped_column(doc="Why it failed, or why it waits for another try.")
    created_at: Mapped[datetime] = mapped_column(default=now)
    finished_at: Mapped[datetime | None]


class Worker(Base):
    """A worker's heartbeat on one of its queues."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str] = mapped_column(primary_key=True)
    alive_until: Mapped[datetime]
