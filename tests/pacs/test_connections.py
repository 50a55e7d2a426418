"""Silent peers and TLS, in both directions."""

import io
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import pytest
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.sop_class import Verification

from app.pacs.listener import MOST_ASSOCIATIONS
from drapnet.errors import Refused
from drapnet.pacs import calling, checks, tls
from drapnet.settings import Settings
from drapnet.store.site import open_site
from tests.pacs.certificates import tls_settings
from tests.pacs.network import dcmtk, listener, name_peer, saved, scan, storescu
from tests.servers import HOST, free_port, wait_until


@contextmanager
def peer_at(port, *handlers, **options):
    theirs = AE("ARCHIVE")
    theirs.supported_contexts = AllStoragePresentationContexts
    theirs.add_supported_context(Verification)
    server = theirs.start_server((HOST, port), block=False, evt_handlers=list(handlers), **options)
    try:
        yield
    finally:
        server.shutdown()


def test_a_peer_that_stops_reading_is_given_up_on(site, monkeypatch):
    site.settings.dicom_silence_seconds = 1
    monkeypatch.setattr(calling, "SLOWEST_BYTES_PER_SECOND", 10**12)
    peer, thaw = name_peer(site, "ARCHIVE", free_port()), threading.Event()
    # It is larger than the buffers of both sockets.
    large = Dataset()
    large.SOPClassUID, large.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    large.add_new("PixelData", "OB", bytes(32 * 2**20))
    large.file_meta = FileMetaDataset()
    large.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    with peer_at(
        peer.port, (evt.EVT_PDU_RECV, lambda event: isinstance(event.pdu, P_DATA_TF) and thaw.wait(300))
    ):
        with pytest.raises(calling.Away, match="broke off"), calling.storing(peer, site.settings) as archive:
            archive.store(large)
        thaw.set()


@pytest.mark.parametrize(("secure", "said"), [(False, b""), (False, b"\2\0\0\0\1\0half"), (True, b"")])
def test_a_peer_that_falls_silent_while_it_is_called_is_given_up_on(site, secure, said):
    site.settings.dicom_silence_seconds = 0.3
    with socket.create_server((HOST, 0)) as silent, ExitStack() as open_links:
        threading.Thread(target=lambda: open_links.enter_context(silent.accept()[0]).sendall(said)).start()
        echo = calling.echo(name_peer(site, "ARCHIVE", silent.getsockname()[1], tls=secure), site.settings)
    assert (echo.answered, "in time" in echo.detail) == (False, True)


def echoscu(port, *options):
    command = [dcmtk("echoscu"), "-aet", "SCANNER", "-aec", "DRAPNET", *options, HOST, port]
    return subprocess.run(list(map(str, command)), capture_output=True).returncode == 0


def test_silent_senders_lose_their_places_and_leave_no_file(site, tmp_path):
    name_peer(site, "SCANNER")
    with listener(site, tmp_path, dicom_silence_seconds=2) as process, ExitStack() as links:
        scanner = AE("SCANNER")
        scanner.add_requested_context(uid.CTImageStorage)
        association = scanner.associate(HOST, process.port, ae_title="DRAPNET")
        request, message = C_STORE(), C_STORE_RQ()
        request.MessageID, request.Priority, request.DataSet = 1, 0, io.BytesIO(bytes(5000))
        request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = uid.CTImageStorage, "1.2.3"
        message.primitive_to_message(request)
        sent = b"".join(P_DATA_TF(part).encode() for part in message.encode_msg(1, 1000))
        association.dul.socket.socket.sendall(sent[:-10])
        wait_until(lambda: list(site.blobs.scratch.iterdir()), "the instance to begin")
        silent = [
            links.enter_context(socket.create_connection((HOST, process.port), 60))
            for _ in range(MOST_ASSOCIATIONS)
        ]
        for link in silent[::2]:
            link.sendall(b"\1\0\0\0\1\0half")
        assert [link.recv(100) for link in silent] == [b""] * len(silent)
        wait_until(lambda: not association.is_established, "the sender to be dropped")
        wait_until(lambda: echoscu(process.port), "a free place")
        wait_until(lambda: not list(site.blobs.scratch.iterdir()), "the half instance to go")


@pytest.fixture(scope="module")
def secure(tmp_path_factory, certificates):
    folder = tmp_path_factory.mktemp("secure")
    site = open_site(Settings(data_dir=folder / "site", database_url=None))
    name_peer(site, "SCANNER")
    with listener(site, folder, **tls_settings(certificates, dicom_tls_require_client_cert=True)) as process:
        yield process
    site.close()


def test_the_listener_takes_only_tls_with_a_trusted_certificate(secure, certificates, tmp_path):
    def showing(name):
        return ["+tls", certificates / f"{name}.key", certificates / f"{name}.pem", *trusting]

    trusting = ["+cf", certificates / "authority.pem"]
    with socket.create_connection((HOST, secure.port)):
        assert storescu(secure.port, saved(tmp_path, scan(slices=2, size=64)), *showing("peer")).wait() == 0
    refused = ([], ["+tla", *trusting], showing("stranger"), showing("expired"))
    assert [echoscu(secure.port, *options) for options in refused] == [False] * 4
    wait_until(lambda: "certificate has expired" in secure.output(), "the reason in the log")


@pytest.mark.parametrize(
    ("theirs", "ours", "host", "detail"),
    [
        ("peer", "ours", HOST, "ARCHIVE answered."),
        ("peer", "stranger", HOST, "trusts our certificate"),
        ("peer", "ours", "localhost", "Hostname mismatch"),
        ("stranger", "ours", HOST, "self-signed certificate"),
        ("expired", "ours", HOST, "certificate has expired"),
    ],
)
def test_a_call_checks_the_peers_certificate_and_shows_ours(site, certificates, theirs, ours, host, detail):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / f"{theirs}.pem", certificates / f"{theirs}.key")
    context.load_verify_locations(certificates / "authority.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    peer = name_peer(site, "ARCHIVE", free_port(), host, tls=True)
    with peer_at(peer.port, ssl_context=context):
        assert detail in calling.echo(peer, Settings(**tls_settings(certificates, ours))).detail


def test_faulty_tls_settings_are_named(certificates):
    def problems(name="ours", **changes):
        return " ".join(checks.certificate_problems(Settings(**tls_settings(certificates, name, **changes))))

    assert (problems(), checks.certificate_problems(Settings())) == ("", [])
    assert "expired on" in problems("expired")
    assert "its own key" in problems(dicom_tls_key=certificates / "authority.key")
    assert "DRAPNET_DICOM_TLS_CA names" in problems(dicom_tls_ca=certificates / "absent")
    assert "DRAPNET_DICOM_TLS_CA must be" in problems(dicom_tls_ca=certificates / "ours.key")
    with pytest.raises(Refused, match="DRAPNET_DICOM_TLS_CA"):
        tls.for_listening(
            Settings(**tls_settings(certificates, dicom_tls_ca=None, dicom_tls_require_client_cert=True))
        )


def test_the_doctor_is_told_which_peers_do_not_answer(site, db):
    name_peer(site, "SCANNER"), name_peer(site, "DOWN", free_port())
    site.settings.dicom_priors_from = "SCANNER"
    with peer_at(name_peer(site, "ARCHIVE", free_port()).port):
        problems = checks.peer_problems(db)
    assert problems["ARCHIVE"] is None
    assert ("Nothing answers" in problems["DOWN"], "with its port" in problems["SCANNER"]) == (True, True)
