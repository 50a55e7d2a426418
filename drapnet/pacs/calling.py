"""Our calls to a peer: C-ECHO and C-STORE. No message quotes the peer, whose words may name a patient."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from pydantic import BaseModel
from pydicom import Dataset, uid
from pynetdicom import AE, Association, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from drapnet.errors import Refused
from drapnet.pacs.peers import OUR_AE_TITLE
from drapnet.store.tables.pacs import Peer

RESULT_CLASSES = (uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage)
CONNECT_SECONDS = 5
ANSWER_SECONDS = 30

# (source, reason) of an A-ASSOCIATE-RJ, PS3.8 table 9-21.
CALLING_TITLE_UNKNOWN = (1, 3)
CALLED_TITLE_UNKNOWN = (1, 7)

OUT_OF_RESOURCES = 0xA700
PROCESSING_FAILURE = 0x0110


class Away(Exception):
    """The peer can't take it now, and may later. `Refused` is for what an admin must put right."""


class Echo(BaseModel):
    answered: bool
    detail: str


def echo(peer: Peer) -> Echo:
    try:
        with _association(peer, [Verification]) as association:
            _check(peer, association.send_c_echo())
    except (Away, Refused) as problem:
        return Echo(answered=False, detail=str(problem))
    return Echo(answered=True, detail=f"{peer.ae_title} answered.")


def store(peer: Peer, objects: Iterable[Dataset]) -> None:
    """`objects` is asked for only once the peer has agreed to take both kinds, so it never gets half."""
    with _association(peer, RESULT_CLASSES) as association:
        for dataset in objects:
            if not association.is_established:
                raise _broke_off(peer)
            _check(peer, association.send_c_store(dataset))


@contextmanager
def _association(peer: Peer, classes: Sequence[uid.UID]) -> Iterator[Association]:
    if peer.port is None:
        raise Refused(f"{peer.ae_title} has no port, so it can't be called. Give it one.")
    ours = AE(OUR_AE_TITLE)
    ours.connection_timeout = CONNECT_SECONDS
    ours.acse_timeout = ours.dimse_timeout = ours.network_timeout = ANSWER_SECONDS
    for sop_class in classes:
        ours.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
    connected: list[evt.Event] = []
    try:
        association = ours.associate(
            peer.host, peer.port, ae_title=peer.ae_title, evt_handlers=[(evt.EVT_CONN_OPEN, connected.append)]
        )
    except OSError:
        raise Away(f"{peer.host} could not be looked up. Check the peer's host.") from None
    try:
        if not connected:
            raise Away(f"Nothing answers at {peer.host}, port {peer.port}. Check that the peer is running.")
        _check_agreement(peer, association)
        yield association
    finally:
        association.release()


def _check_agreement(peer: Peer, association: Association) -> None:
    if association.is_rejected and (answer := association.acceptor.primitive):
        why = (answer.result_source, answer.diagnostic)
        if why == CALLING_TITLE_UNKNOWN:
            raise Refused(f"{peer.ae_title} does not know us. Add {OUR_AE_TITLE} to its senders.")
        if why == CALLED_TITLE_UNKNOWN:
            raise Refused(f"The peer does not answer to {peer.ae_title}. Check its AE title.")
        raise Away(f"{peer.ae_title} rejected the call ({answer.reason_str}). See its log.")
    if unwanted := [str(context.abstract_syntax.name) for context in association.rejected_contexts]:  # type: ignore[union-attr]
        raise Refused(f"{peer.ae_title} does not accept {' or '.join(unwanted)}. Allow that there.")
    if not association.is_established:
        raise _broke_off(peer)


def _check(peer: Peer, answer: Dataset) -> None:
    if "Status" not in answer:
        raise _broke_off(peer)
    if code_to_category(answer.Status) not in (STATUS_SUCCESS, STATUS_WARNING):
        passing = answer.Status & 0xFF00 == OUT_OF_RESOURCES or answer.Status == PROCESSING_FAILURE
        problem = f"{peer.ae_title} answered with the status {answer.Status:04X}. See its log."
        raise Away(problem) if passing else Refused(problem)


def _broke_off(peer: Peer) -> Away:
    return Away(f"{peer.ae_title} broke off, or did not answer in time. Check that it knows {OUR_AE_TITLE}.")
