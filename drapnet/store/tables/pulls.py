"""Studies that are being fetched from a PACS."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base, SafeText, new_id, now

PullState = Literal["running", "done", "stopped", "failed"]
Retrieval = Literal["C-MOVE", "C-GET"]
WantedState = Literal["waiting", "reading", "done", "missed"]


class Pull(Base):
    """One list of accessions, or one patient's earlier scans, from one peer."""

    __tablename__ = "pulls"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    peer: Mapped[str] = mapped_column(doc="Its AE title.")
    case_id: Mapped[str | None] = mapped_column(
        ForeignKey("cases.id", ondelete="CASCADE"), index=True, doc="Its patient's earlier scans are wanted."
    )
    key: Mapped[str | None] = mapped_column(unique=True, doc="A digest of the list, until it is done.")
    state: Mapped[PullState] = mapped_column(SafeText, default="running")
    retrieval: Mapped[Retrieval | None] = mapped_column(SafeText, doc="The way that last worked.")
    job_id: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0, doc="How many in a row have failed.")
    problem: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class WantedStudy(Base):
    """One row of a list. Once it has a case, it keeps no detail of the patient."""

    __tablename__ = "wanted_studies"
    __table_args__ = (Index(None, "pull_id", "state", "line"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    pull_id: Mapped[str] = mapped_column(ForeignKey("pulls.id", ondelete="CASCADE"))
    line: Mapped[int] = mapped_column(default=0)
    accession: Mapped[str | None]
    label: Mapped[str | None]
    state: Mapped[WantedState] = mapped_column(SafeText, default="waiting")
    reason: Mapped[str | None] = mapped_column(doc="Why it was missed.")
    fetching: Mapped[str | None] = mapped_column(index=True, doc="The UID of the study that is arriving.")
    fetched: Mapped[bool] = mapped_column(default=False, doc="False if all its images were here already.")
    attempts: Mapped[int] = mapped_column(default=0)
    series: Mapped[list[Any]] = mapped_column(
        default=list, doc="[study UID, series UID, patient ID] of each."
    )


class UnwantedSeries(Base):
    """A series of which one image was fetched, and showed that it is not an axial chest CT."""

    __tablename__ = "unwanted_series"

    key: Mapped[str] = mapped_column(primary_key=True, doc="A digest of its UIDs.")
    created_at: Mapped[datetime] = mapped_column(default=now)
