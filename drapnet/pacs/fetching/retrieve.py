"""C-MOVE and C-GET. Either way, the images are kept as those that a peer sends unasked are."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import build_context, build_role, evt

from drapnet.errors import Refused
from drapnet.files.dicom_kinds import CT_CLASSES
from drapnet.pacs import calling, connections, receiving
from drapnet.pacs.fetching.query import PENDING
from drapnet.pacs.instance import identify
from drapnet.pacs.peers import OUR_AE_TITLE
from drapnet.store.site import Site
from drapnet.store.tables.pacs import Peer

MOVE = "1.2.840.10008.5.1.4.1.2.2.2"
GET = "1.2.840.10008.5.1.4.1.2.2.3"
DESTINATION_UNKNOWN = 0xA801

# A context for each, so that the PACS can send a file as it holds it. The lossy ones come last.
_SYNTAXES = (*connections.LOSSLESS, uid.JPEG2000, uid.JPEGLSNearLossless, uid.JPEGExtended12Bit, uid.HTJ2K)


class Unsupported(Refused):
    """The peer is not set up for this way of fetching."""


def move(site: Site, peer: Peer, wanted: Dataset, alive: Callable[[], None]) -> int:
    """Have the peer send to our listener. Returns the final status. `alive` is called now and then."""
    with calling.associated(peer, site.settings, [calling.plain_context(MOVE)]) as association:
        _prepare(site, peer, association, MOVE)
        status = _final_status(peer, association.send_c_move(wanted, OUR_AE_TITLE, MOVE), alive)
    if status == DESTINATION_UNKNOWN:
        raise Unsupported(f"{peer.ae_title} has no destination {OUR_AE_TITLE}. Add our listener there.")
    return status


def get(site: Site, peer: Peer, wanted: Dataset, alive: Callable[[], None]) -> int:
    """Take the images over our own connection, which needs no listener."""
    failures: list[Exception] = []

    def store(event: evt.Event) -> int:
        # pynetdicom would swallow the error, and a full disk would pass for a fault of the PACS.
        try:
            _keep(site, event, peer.ae_title)
            alive()
        except Exception as error:
            failures.append(error)
            event.assoc.abort()
        return connections.OUT_OF_RESOURCES if failures else connections.SUCCESS

    contexts = [build_context(kind, syntax) for kind in CT_CLASSES for syntax in _SYNTAXES]
    roles = [build_role(kind, scp_role=True) for kind in CT_CLASSES]
    with calling.associated(
        peer, site.settings, [calling.plain_context(GET), *contexts], roles
    ) as association:
        _prepare(site, peer, association, GET)
        association.bind(evt.EVT_C_STORE, store)
        try:
            return _final_status(peer, association.send_c_get(wanted, GET), alive)
        finally:
            if failures:
                raise failures[0]


def _prepare(site: Site, peer: Peer, association: Any, service: str) -> None:
    try:
        calling.check_accepted(peer, association, service)
    except Refused:
        name = "C-MOVE" if service == MOVE else "C-GET"
        raise Unsupported(f"{peer.ae_title} does not allow us {name}.") from None
    association.dimse_timeout = connections.BETWEEN_MESSAGES * site.settings.dicom_silence_seconds


def _final_status(peer: Peer, answers: Iterable[tuple[Dataset, Any]], alive: Callable[[], None]) -> int:
    status = None
    for answer, _ in answers:
        status = answer.get("Status")
        alive()
    if status is None or status in PENDING:
        raise calling.broke_off(peer)
    return int(status)


def _keep(site: Site, event: Any, sender: str) -> None:
    draft = site.blobs.draft()
    try:
        draft.write(event.encoded_dataset())
        draft.flush()
        receiving.keep(site, identify(Path(draft.name), str(event.request.AffectedSOPInstanceUID)), sender)
    finally:
        site.blobs.discard(draft)
