"""The send task: one result to one peer, tried again for as long as the peer is away."""

import logging
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Session

from drapnet.errors import Refused
from drapnet.jobs.leases import Lease
from drapnet.pacs import calling, deliveries, objects, peers
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.pacs import Delivery
from drapnet.store.tables.uploads import Upload

SUPERSEDED = "The case got a newer result before this one could be sent."

log = logging.getLogger(__name__)


def send(lease: Lease) -> None:
    with lease.site.session() as db:
        delivery = db.get(Delivery, lease.payload["delivery"])
        if delivery is None or delivery.job_id != lease.id:
            return
        case, peer = db.get_one(Case, delivery.case_id), peers.find(db, delivery.destination)
        unread = db.get_one(Upload, case.upload_id).status == "queued"
        subject = objects.subject_of(db, case) if case.result_id == delivery.result_id else None
    if subject is None:
        return _end(lease, state="withdrawn", problem=SUPERSEDED)
    if peer is None:
        raise Refused(f"{delivery.destination} is no longer a peer. Add it again, or withdraw this result.")
    if delivery.user_id is None and not peer.automatic:
        return _end(lease, state="withdrawn", problem="Automatic sending was turned off for this peer.")
    if delivery.user_id is None and unread:
        # Late slices have come, and may yet change the answer.
        return lease.retry(deliveries.FIRST_PAUSE_SECONDS)
    try:
        calling.store(peer, objects.written(subject))
    except calling.Away as away:
        log.warning("A result waits. %s", str(away))
        with lease.transaction() as db:
            _note(db, lease, attempts=delivery.attempts + 1, problem=str(away))
        return lease.retry(deliveries.pause_after(delivery.attempts))
    with lease.finishing() as db:
        # Even if it was withdrawn meanwhile: the peer has it.
        sent = update(Delivery).where(Delivery.id == delivery.id)
        db.execute(sent.values(state="sent", attempts=delivery.attempts + 1, problem=None, sent_at=now()))


def _end(lease: Lease, **changes: Any) -> None:
    with lease.finishing() as db:
        _note(db, lease, **changes)


def _note(db: Session, lease: Lease, **changes: Any) -> None:
    own = (Delivery.id == lease.payload["delivery"]) & (Delivery.job_id == lease.id)
    db.execute(update(Delivery).where(own).values(changes))
