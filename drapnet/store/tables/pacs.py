"""The DICOM peers, what they have sent, and what is sent to them."""

from datetime import datetime
from typing import Literal

from sqlalchemy import BigInteger, ForeignKey, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base, SafeText, new_id, now

DeliveryState = Literal["waiting", "sent", "failed", "withdrawn"]


class Peer(Base):
    """A scanner or a PACS that may send to us. With a port, it also takes results."""

    __tablename__ = "peers"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    ae_title: Mapped[str] = mapped_column(unique=True)
    host: Mapped[str]
    port: Mapped[int | None]
    automatic: Mapped[bool] = mapped_column(default=False, doc="It gets results without a reader's action.")
    tls: Mapped[bool] = mapped_column(default=False, server_default=false(), doc="We call it over TLS.")


class ReceivedSeries(Base):
    """What the listener knows of an upload. Lock the upload before changing this."""

    __tablename__ = "received_series"

    upload_id: Mapped[str] = mapped_column(ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True)
    key: Mapped[str] = mapped_column(unique=True, doc="A hash of the patient, the study and the series.")
    study_uid: Mapped[str | None] = mapped_column(index=True)
    series_uid: Mapped[str | None]
    pulled: Mapped[bool] = mapped_column(default=False, server_default=false(), doc="We asked for it.")
    sender: Mapped[str]
    modality: Mapped[str]
    description: Mapped[str]
    instances: Mapped[int] = mapped_column(default=0)
    size: Mapped[int] = mapped_column(BigInteger, default=0)
    last_at: Mapped[datetime] = mapped_column(default=now, index=True)
    quiet_since: Mapped[datetime | None] = mapped_column(index=True, doc="Null once it has been queued.")


class Delivery(Base):
    """One result on its way to one peer. It names the peer by title, so that it outlives the peer."""

    __tablename__ = "deliveries"
    __table_args__ = (UniqueConstraint("result_id", "destination"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), index=True)
    result_id: Mapped[str] = mapped_column(ForeignKey("results.id", ondelete="CASCADE"))
    destination: Mapped[str]
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"), doc="Null if it is automatic.")
    state: Mapped[DeliveryState] = mapped_column(SafeText, default="waiting", index=True)
    job_id: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str | None]
    requested_at: Mapped[datetime] = mapped_column(default=now, index=True)
    started_at: Mapped[datetime | None] = mapped_column(doc="From then on, the peer may hold the result.")
    sent_at: Mapped[datetime | None]
