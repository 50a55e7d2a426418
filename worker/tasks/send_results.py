"""The send task: one result to one peer, tried again for as long as the peer is away."""

import logging

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from drapnet.cases.locking import lock_case
from drapnet.cases.parts import uploads_of
from drapnet.dicom_results.subject import Subject
from drapnet.errors import Conflict, Refused
from drapnet.jobs.leases import Lease
from drapnet.pacs import calling, deliveries, objects, peers
from drapnet.pacs.deliveries import SendPayload
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.pacs import Delivery
from drapnet.store.tables.uploads import Upload

SUPERSEDED = "The case got a newer result first."

log = logging.getLogger(__name__)


def send(lease: Lease[SendPayload]) -> None:
    with lease.site.session() as db:
        delivery = _own(db, lease)
        if delivery is None:
            return
        case, peer = db.get_one(Case, delivery.case_id), peers.find(db, delivery.destination)
        unread = db.scalar(
            select(exists().where(Upload.id.in_(uploads_of(case.id)), Upload.status == "queued"))
        )
        subject = _subject(db, case, delivery)
    if subject is None:
        return _call_off(lease, SUPERSEDED)
    if peer is None:
        raise Refused(f"{delivery.destination} is no longer a peer. Add it again, or withdraw this result.")
    if delivery.user_id is None and not peer.automatic:
        return _call_off(lease, "Automatic sending was turned off for this peer.")
    if delivery.user_id is None and unread:
        # Late slices have come, and may yet change the answer.
        return lease.retry(deliveries.FIRST_PAUSE_SECONDS)
    try:
        with calling.storing(peer, lease.site.settings) as archive:
            if not _note_start(lease, case.id):
                return _call_off(lease, SUPERSEDED)
            for dataset in objects.written(subject):
                archive.store(dataset)
                lease.progress()
    except calling.Away as away:
        log.warning("A result waits. %s", str(away))
        with lease.transaction() as db:
            if own := _own(db, lease, lock=True):
                own.attempts, own.problem = own.attempts + 1, str(away)
        return lease.retry(deliveries.pause_after(delivery.attempts))
    with lease.finishing() as db:
        # Even if it was withdrawn meanwhile: the peer has it.
        sent = update(Delivery).where(Delivery.id == delivery.id).values(state="sent", sent_at=now())
        db.execute(sent.values(attempts=delivery.attempts + 1, problem=archive.remark))


def _own(db: Session, lease: Lease[SendPayload], lock: bool = False) -> Delivery | None:
    delivery = db.get(Delivery, lease.payload["delivery"], with_for_update=lock or None)
    return delivery if delivery and delivery.job_id == lease.id else None


def _subject(db: Session, case: Case, delivery: Delivery) -> Subject | None:
    """None once the case has a newer result."""
    try:
        return objects.subject_of(db, case) if case.result_id == delivery.result_id else None
    except Conflict:
        return None


def _note_start(lease: Lease[SendPayload], case_id: str) -> bool:
    """Under the case's lock, so that a newer result either stops this one or knows to correct it."""
    with lease.transaction() as db:
        case, delivery = lock_case(db, case_id), _own(db, lease, lock=True)
        if delivery is None or delivery.result_id != case.result_id:
            return False
        delivery.started_at = delivery.started_at or now()
        return True


def _call_off(lease: Lease[SendPayload], reason: str) -> None:
    with lease.finishing() as db:
        if delivery := _own(db, lease, lock=True):
            deliveries.call_off(delivery, reason)
