"""What was sent: one request, or one series received by DICOM."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import BigInteger, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.schema import Status
from drapnet.store.tables.base import Base, SafeText, new_id, now

Origin = Literal["api", "dicom", "import"]
Fault = Literal["held", "given_up"]


class Upload(Base):
    __tablename__ = "uploads"
    __table_args__ = (
        UniqueConstraint("owner_id", "idempotency_key"),
        Index(None, "owner_id", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    origin: Mapped[Origin] = mapped_column(SafeText, default="api")
    owner_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    status: Mapped[Status] = mapped_column(SafeText, default="queued")
    detail: Mapped[str | None]
    fault: Mapped[Fault | None] = mapped_column(
        SafeText, index=True, doc="Set if it failed by the server's fault. While held, its files are kept."
    )
    reference: Mapped[str | None]
    one_case: Mapped[bool] = mapped_column(default=False)
    synthetic: Mapped[bool] = mapped_column(default=False)
    patient_id: Mapped[str | None] = mapped_column(doc="Stands in for the files' own patient id.")
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str | None] = mapped_column(doc="Tells a retry from another use of its key.")
    job_id: Mapped[str | None] = mapped_column(index=True, doc="The latest job that reads it.")
    skipped: Mapped[list[Any]] = mapped_column(default=list, doc="`schema.SkippedFile`s.")
    created_at: Mapped[datetime] = mapped_column(default=now)
    finished_at: Mapped[datetime | None]


class UploadFile(Base):
    """A sender's file: a stretch of a blob, so that a request of 2,000 files is synced once."""

    __tablename__ = "upload_files"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    upload_id: Mapped[str] = mapped_column(ForeignKey("uploads.id", ondelete="CASCADE"), index=True)
    name: Mapped[str]
    blob: Mapped[str] = mapped_column(index=True)
    start: Mapped[int] = mapped_column(BigInteger, default=0)
    size: Mapped[int] = mapped_column(BigInteger)
    sop_uid: Mapped[str | None] = mapped_column(doc="Of an instance that came by DICOM.")
