"""Answer C-ECHO and C-STORE from named peers. It reads headers, and never a pixel."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from app.pacs.server import Server, serve
from app.pacs.store_messages import StoreMessages
from drapnet.errors import Refused
from drapnet.pacs import connections, peers, receiving
from drapnet.pacs.connections import (
    CALLED_TITLE_UNKNOWN,
    CALLING_TITLE_UNKNOWN,
    LOSSLESS,
)
from drapnet.pacs.instance import identify
from drapnet.store.site import Site

MOST_ASSOCIATIONS = 64

# (result, source, reason) of an A-ASSOCIATE-RJ, PS3.8 table 9-21.
PERMANENT = 1
TRY_LATER = (2, 3, 1)

log = logging.getLogger(__name__)


def listen(site: Site, host: str, port: int) -> Server:
    """Serve in background threads. This sets options for the whole process, which is the listener's own."""
    # Any kind of object is taken, so that one we have no use for never jams the sender's queue.
    _config.UNRESTRICTED_STORAGE_SERVICE = True
    silence = site.settings.dicom_silence_seconds
    ours = AE(peers.OUR_AE_TITLE)
    ours.maximum_associations = MOST_ASSOCIATIONS
    ours.maximum_pdu_size = connections.LARGEST_PDU
    ours.acse_timeout = silence
    ours.network_timeout = connections.BETWEEN_MESSAGES * silence
    ours.add_supported_context(Verification)
    handlers: list[evt.EventHandlerType] = [
        (evt.EVT_CONN_OPEN, connections.prepare, [silence]),
        (evt.EVT_CONN_OPEN, _take_instances, [site]),
        (evt.EVT_REQUESTED, _admit, [site]),
        (evt.EVT_CONN_CLOSE, _clean_up),
    ]
    return serve(ours, site.settings, host, port, handlers)


def _take_instances(event: evt.Event, site: Site) -> None:
    def keep(path: Path, sop_uid: str) -> None:
        receiving.keep(site, identify(path, sop_uid), _sender(event))

    event.assoc.dimse = StoreMessages(event.assoc, site.blobs, keep, partial(_explain, event))


def _clean_up(event: Any) -> None:
    association = event.assoc
    association.dimse.discard()
    # A caller that has left without a request would keep its place until pynetdicom stopped waiting.
    if association.requestor.primitive is None:
        association.dul.to_user_queue.put(None)


def _admit(event: evt.Event, site: Site) -> None:
    # pynetdicom accepts the association if this handler raises, so every failure must end in a rejection.
    try:
        rejection = _rejection(event, site)
        if rejection is None:
            _prefer_lossless(event)
            return
    except Exception as error:
        log.error("A caller could not be checked (%s), and was told to try later.", error)
        rejection = TRY_LATER
    event.assoc.acse.send_reject(*rejection)
    event.assoc.kill()


def _rejection(event: evt.Event, site: Site) -> tuple[int, int, int] | None:
    request, address = event.assoc.requestor.primitive, event.assoc.requestor.address
    assert request
    calling, called = request.calling_ae_title.strip(), request.called_ae_title.strip()
    with site.session() as db:
        peer = peers.find(db, calling)
    if peer is None or not peers.is_at(peer, address):
        log.warning("Rejected %r at %s: no peer has that AE title and address.", calling, address)
        return PERMANENT, *CALLING_TITLE_UNKNOWN
    if called != peers.OUR_AE_TITLE:
        log.warning("Rejected %r at %s: it called %r, not %s.", calling, address, called, peers.OUR_AE_TITLE)
        return PERMANENT, *CALLED_TITLE_UNKNOWN
    return None


def _prefer_lossless(event: evt.Event) -> None:
    """pynetdicom takes the first syntax on offer, and a sender may compress a scan to suit it."""
    for context in event.assoc.requestor.requested_contexts:
        context.transfer_syntax = sorted(context.transfer_syntax, key=lambda syntax: syntax not in LOSSLESS)


def _explain(event: evt.Event, error: Exception) -> str:
    if isinstance(error, Refused):
        log.warning("An instance from %r was refused. %s", _sender(event), str(error))
        return str(error).partition(". ")[0]
    log.error("An instance from %r could not be stored.", _sender(event), exc_info=error)
    return "It could not be stored"


def _sender(event: evt.Event) -> str:
    return event.assoc.requestor.ae_title.strip()
