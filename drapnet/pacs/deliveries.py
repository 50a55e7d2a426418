"""Results that are to go to a peer. The worker does the sending."""

from pydantic import BaseModel, ConfigDict, Field
from pydicom import uid
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases.locking import lock_case
from drapnet.errors import Conflict, Forbidden, NotFound, Refused
from drapnet.jobs import job_queue
from drapnet.reading_room import permissions
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import new_id, now
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.pacs import Delivery, Peer

SEND = "send"
FIRST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 300


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")

    destination: str | None = Field(None, description="A peer's AE title. Not needed where there is one.")
    result_id: str | None = Field(None, description="The result that was checked. 409 if there is a newer.")


def check_sight(db: Session, user: User, case: Case) -> None:
    if not permissions.for_case(db, user, case, site_of(db).settings).model:
        raise Forbidden("This site hides the model's answer until you have voted on the case.")


def destinations(db: Session) -> list[str]:
    return list(db.scalars(select(Peer.ae_title).where(Peer.port.is_not(None)).order_by(Peer.ae_title)))


def request(db: Session, reader: User, case: Case, order: Order) -> None:
    """Send the case's newest result. Asking again sends the same objects, with the same UIDs. Commits."""
    check_sight(db, reader, case)
    if not case.study_uid:
        raise Refused("This case names no DICOM study, so a PACS could not file its result. Download it.")
    known = destinations(db)
    destination = order.destination or (known[0] if len(known) == 1 else None)
    if not known:
        raise Refused("No peer takes results. An admin can add one, with its port.")
    if destination is None or destination not in known:
        raise Refused(f"Name the destination: one of {', '.join(known)}.")
    case = lock_case(db, case.id)
    if order.result_id not in (None, case.result_id):
        raise Conflict("The case has a newer result than the one you saw. Open it again, and check that.")
    _queue(db, _find(db, case, destination) or _new(case, destination), reader)
    db.commit()


def send_automatically(db: Session, case_id: str) -> None:
    """For a received case that has just been stored, in that transaction."""
    automatic = db.scalars(select(Peer.ae_title).where(Peer.automatic)).all()
    if not automatic:
        return
    case = lock_case(db, case_id)
    # Our results are captures. Were a router to strip our marks from them, they still could not go round.
    capture = select(Slice.id).filter_by(case_id=case_id, sop_class_uid=uid.SecondaryCaptureImageStorage)
    if case.study_uid and not case.needs_review and not db.scalar(capture.limit(1)):
        for destination in automatic:
            if _find(db, case, destination) is None:
                _queue(db, _new(case, destination), None)


def try_again(db: Session, admin: User, delivery_id: str) -> None:
    """At once, whatever pause a waiting delivery is in. Commits."""
    delivery = _open(db, delivery_id)
    _start_job(db, delivery)
    audit.record(db, admin, "send", delivery.case_id, destination=delivery.destination, again=True)
    db.commit()


def withdraw(db: Session, admin: User, delivery_id: str) -> None:
    delivery = _open(db, delivery_id)
    delivery.state, delivery.job_id, delivery.problem = "withdrawn", None, "An admin withdrew it."
    audit.record(db, admin, "send", delivery.case_id, destination=delivery.destination, withdrawn=True)
    db.commit()


def pause_after(attempts: int) -> float:
    return min(FIRST_PAUSE_SECONDS * 2 ** min(attempts, 16), LONGEST_PAUSE_SECONDS)


def give_up(db: Session, payload: dict[str, str], reason: str) -> None:
    """The delivery's job has failed for good."""
    delivery = db.get(Delivery, payload["delivery"], with_for_update=True)
    if delivery and delivery.state == "waiting":
        delivery.state, delivery.problem = "failed", reason
        delivery.attempts += 1


def _find(db: Session, case: Case, destination: str) -> Delivery | None:
    return db.scalar(select(Delivery).filter_by(result_id=case.result_id, destination=destination))


def _new(case: Case, destination: str) -> Delivery:
    return Delivery(id=new_id(), case_id=case.id, result_id=case.result_id, destination=destination)


def _queue(db: Session, delivery: Delivery, reader: User | None) -> None:
    delivery.user_id, delivery.requested_at = reader.id if reader else None, now()
    _start_job(db, delivery)
    db.add(delivery)
    audit.record(db, reader, "send", delivery.case_id, destination=delivery.destination)


def _start_job(db: Session, delivery: Delivery) -> None:
    """An earlier job finds that the delivery is no longer its own, and ends."""
    delivery.state, delivery.attempts, delivery.problem = "waiting", 0, None
    delivery.job_id = job_queue.enqueue(db, SEND, job_queue.REPORTS, {"delivery": delivery.id}).id


def _open(db: Session, delivery_id: str) -> Delivery:
    delivery = db.get(Delivery, delivery_id, with_for_update=True)
    if delivery is None:
        raise NotFound("There is no such delivery. Its case may have been deleted.")
    if delivery.state not in ("waiting", "failed"):
        raise Conflict(f"This result has already been {delivery.state}. A reader can send it from its case.")
    return delivery
