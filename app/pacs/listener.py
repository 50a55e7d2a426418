"""Answer C-ECHO and C-STORE from named peers. It reads headers, and never a pixel."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from app.pacs.server import Server, serve
from drapnet.errors import Refused
from drapnet.pacs import connections, peers, receiving
from drapnet.pacs.connections import (
    CALLED_TITLE_UNKNOWN,
    CALLING_TITLE_UNKNOWN,
    LOSSLESS,
    OUT_OF_RESOURCES,
    SUCCESS,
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
    # An instance streams to a file in the site's private storage, however large it is.
    _config.STORE_RECV_CHUNKED_DATASET = True
    tempfile.tempdir = str(site.blobs.scratch)
    silence = site.settings.dicom_silence_seconds
    ours = AE(peers.OUR_AE_TITLE)
    ours.maximum_associations = MOST_ASSOCIATIONS
    ours.maximum_pdu_size = connections.LARGEST_PDU
    ours.acse_timeout = silence
    ours.network_timeout = connections.BETWEEN_MESSAGES * silence
    ours.add_supported_context(Verification)
    handlers: list[evt.EventHandlerType] = [
        (evt.EVT_CONN_OPEN, connections.prepare, [silence]),
        (evt.EVT_REQUESTED, _admit, [site]),
        (evt.EVT_C_STORE, _store, [site]),
        (evt.EVT_CONN_CLOSE, _clean_up),
    ]
    return serve(ours, site.settings, host, port, handlers)


def _clean_up(event: Any) -> None:
    """pynetdicom would keep the file of an instance that broke off, and a caller's place while it waits."""
    association = event.assoc
    if half_received := getattr(association.dimse.message, "_data_set_file", None):
        half_received.close()
        Path(half_received.name).unlink(missing_ok=True)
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


def _store(event: evt.Event, site: Site) -> int | Dataset:
    sender = event.assoc.requestor.ae_title.strip()
    try:
        receiving.keep(site, identify(event.dataset_path, str(event.request.AffectedSOPInstanceUID)), sender)  # type: ignore[union-attr]
    except Refused as refusal:
        log.warning("An instance from %r was refused. %s", sender, str(refusal))
        return _failure(str(refusal))
    except Exception:
        log.exception("An instance from %r could not be stored.", sender)
        return _failure("It could not be stored. Send it again later.")
    return SUCCESS


def _failure(reason: str) -> Dataset:
    """The status that senders try again after."""
    answer = Dataset()
    answer.Status = OUT_OF_RESOURCES
    answer.ErrorComment = reason.partition(". ")[0][:64]
    return answer
