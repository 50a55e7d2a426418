"""Our calls to a peer, and C-ECHO and C-STORE. No message quotes the peer, whose words may name a patient."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel
from pydicom import Dataset, uid
from pynetdicom import AE, Association, build_context, evt
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from drapnet.errors import Refused
from drapnet.pacs import connections, tls
from drapnet.pacs.peers import OUR_AE_TITLE
from drapnet.settings import Settings
from drapnet.store.tables.pacs import Peer

CONNECT_SECONDS = 5
SLOWEST_BYTES_PER_SECOND = 250_000
"""The wait for an answer starts before a large object has left."""


class Away(Exception):
    """The peer can't do it now, and may later. `Refused` is for what an admin must put right."""


class Echo(BaseModel):
    answered: bool
    detail: str


class Archive:
    """A peer that has agreed to store captures and reports. The segmentation is left out if it must be."""

    def __init__(self, peer: Peer, association: Association, silence_seconds: float) -> None:
        self._peer = peer
        self._association = association
        self._silence_seconds = silence_seconds
        self.remark: str | None = None

    def store(self, dataset: Dataset) -> None:
        try:
            check_accepted(self._peer, self._association, dataset.SOPClassUID)
            sending = len(dataset.get("PixelData", b"")) / SLOWEST_BYTES_PER_SECOND
            self._association.dimse_timeout = self._silence_seconds + sending
            check_answer(self._peer, self._association.send_c_store(dataset))
        except Refused as refusal:
            if dataset.SOPClassUID != uid.SegmentationStorage:
                raise
            self.remark = f"The segmentation was left out. {refusal}"


def echo(peer: Peer, settings: Settings) -> Echo:
    try:
        with associated(peer, settings, [plain_context(Verification)]) as association:
            check_accepted(peer, association, Verification)
            check_answer(peer, association.send_c_echo())
    except (Away, Refused) as problem:
        return Echo(answered=False, detail=str(problem))
    return Echo(answered=True, detail=f"{peer.ae_title} answered.")


@contextmanager
def storing(peer: Peer, settings: Settings) -> Iterator[Archive]:
    needed = (uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage)
    contexts = [plain_context(kind) for kind in (*needed, uid.SegmentationStorage)]
    with associated(peer, settings, contexts) as association:
        check_accepted(peer, association, *needed)
        yield Archive(peer, association, settings.dicom_silence_seconds)


def plain_context(sop_class: str) -> PresentationContext:
    return build_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])


@contextmanager
def associated(
    peer: Peer, settings: Settings, contexts: list[PresentationContext], roles: Sequence[Any] = ()
) -> Iterator[Association]:
    """The caller checks that the peer has accepted the contexts that it needs."""
    if peer.port is None:
        raise Refused(f"{peer.ae_title} has no port, so it can't be called. Give it one.")
    ours, silence = AE(OUR_AE_TITLE), settings.dicom_silence_seconds
    ours.connection_timeout = min(CONNECT_SECONDS, silence)
    ours.acse_timeout = ours.dimse_timeout = silence
    # Between our requests the silence is our own.
    ours.network_timeout = None
    secure = tls.for_calling(settings) if peer.tls else None
    connected: list[evt.Event] = []
    try:
        association = ours.associate(
            peer.host,
            peer.port,
            contexts,
            peer.ae_title,
            max_pdu=connections.LARGEST_PDU,
            ext_neg=list(roles),
            tls_args=(secure, peer.host) if secure else None,
            evt_handlers=[
                (evt.EVT_CONN_OPEN, connections.prepare, [silence]),
                (evt.EVT_CONN_OPEN, connected.append),
            ],
        )
    except OSError:
        raise Away(f"{peer.host} could not be looked up. Check the peer's host.") from None
    if secure and secure.failure:
        raise Away(
            f"TLS with {peer.ae_title} failed: {tls.cause_of(secure.failure)}. Check that the port uses TLS, "
            f"that its certificate names {peer.host}, and that DRAPNET_DICOM_TLS_CA holds its issuer."
        )
    if not connected:
        raise Away(f"Nothing answers at {peer.host}, port {peer.port}. Check that the peer is running.")
    _check_not_rejected(peer, association)
    try:
        yield association
    except BaseException:
        # An operation may be under way, and a release would wait for it.
        if association.is_established:
            association.abort()
        raise
    association.release()


def is_accepted(association: Association, sop_class: str) -> bool:
    return any(context.abstract_syntax == sop_class for context in association.accepted_contexts)


def check_accepted(peer: Peer, association: Association, *sop_classes: str) -> None:
    """Also checks that the association still stands."""
    unwanted = [uid.UID(kind).name for kind in sop_classes if not is_accepted(association, kind)]
    if unwanted and association.rejected_contexts:
        raise Refused(f"{peer.ae_title} does not accept {' or '.join(unwanted)}. Allow that there.")
    if unwanted or not association.is_established:
        raise broke_off(peer)


def check_answer(peer: Peer, answer: Dataset) -> None:
    if "Status" not in answer:
        raise broke_off(peer)
    status = answer.Status
    if code_to_category(status) not in (STATUS_SUCCESS, STATUS_WARNING):
        passing = status & 0xFF00 == connections.OUT_OF_RESOURCES or status == connections.PROCESSING_FAILURE
        problem = f"{peer.ae_title} answered with the status {status:04X}. See its log."
        raise Away(problem) if passing else Refused(problem)


def broke_off(peer: Peer) -> Away:
    link = "trusts our certificate" if peer.tls else "does not need TLS"
    return Away(
        f"{peer.ae_title} broke off, or did not answer in time. "
        f"Check that it knows {OUR_AE_TITLE} and {link}."
    )


def _check_not_rejected(peer: Peer, association: Association) -> None:
    if association.is_rejected and (answer := association.acceptor.primitive):
        why = (answer.result_source, answer.diagnostic)
        if why == connections.CALLING_TITLE_UNKNOWN:
            raise Refused(f"{peer.ae_title} does not know us. Add {OUR_AE_TITLE} to its senders.")
        if why == connections.CALLED_TITLE_UNKNOWN:
            raise Refused(f"The peer does not answer to {peer.ae_title}. Check its AE title.")
        raise Away(f"{peer.ae_title} rejected the call ({answer.reason_str}). See its log.")
