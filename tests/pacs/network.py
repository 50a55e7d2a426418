"""The other end of a DICOM link, on loopback: a sender, scripted archives, Orthanc and dcmqrscp."""

import io
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
from pydicom import dcmread
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification

from drapnet.pacs import peers
from drapnet.phantom.files import scan_files
from tests.live import environment
from tests.servers import HOST, Process, free_port, listening, program


def scan(label="COVID-19", seed=0, slices=8, size=192, **tags):
    files = scan_files(label, seed, size, slices, synthetic=False, **tags)
    return [dcmread(io.BytesIO(content)) for _, content in files]


def saved(folder, datasets):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.dcm" for number in range(len(datasets))]
    for path, dataset in zip(paths, datasets, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def name_peer(site, ae_title, port=None, host=HOST, **options):
    with site.session() as db:
        peer = peers.save(db, peers.PeerEntry(ae_title=ae_title, host=host, port=port, **options))
        db.commit()
        return peer


def dcmtk(name):
    """pynetdicom installs programs with the same names."""
    return Path(program("dcmqridx")).with_name(name)


def storescu(port, paths, *options, title="SCANNER", called="DRAPNET"):
    """Started, and not waited for."""
    command = [dcmtk("storescu"), "-aet", title, "-aec", called, *options, HOST, port, *paths]
    return subprocess.Popen([str(word) for word in command])


def listener(site, folder, **settings):
    """The listener's own process, for `site`. It has `.port`."""
    port = free_port()
    own = {"data_dir": site.settings.data_dir, "database_url": site.settings.database_url or ""}
    env = environment(**{**own, "min_free_bytes": 0, **settings})
    command = [sys.executable, "-m", "app.pacs", "--host", HOST, "--port", port]
    process = Process(command, Path(folder, "listener.log"), lambda: listening(port), env=env)
    process.port = port
    return process


@contextmanager
def archive(port, status=0, contexts=AllStoragePresentationContexts, senders=()):
    """A PACS named ARCHIVE that answers every C-STORE with `status`. Gives the list of what it got."""
    got = []
    theirs = AE("ARCHIVE")
    theirs.supported_contexts = contexts
    theirs.add_supported_context(Verification)
    theirs.require_called_aet, theirs.require_calling_aet = True, list(senders)
    handlers = [(evt.EVT_C_STORE, lambda event: got.append(event.dataset) or status)]
    server = theirs.start_server((HOST, port), block=False, evt_handlers=handlers)
    try:
        yield got
    finally:
        server.shutdown()


def on_loopback(folder):
    """The environment for a program that would listen on every address."""
    source, library = Path(__file__).with_name("loopback.c"), folder / "loopback.so"
    subprocess.run([program("gcc"), "-shared", "-fPIC", "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library)}


class Dcmqrscp(Process):
    """DCMTK's archive, named DCMTK, holding `datasets`. With `our_port`, it can call us back."""

    def __init__(self, folder, datasets, our_port=None):
        self.port, store = free_port(), folder / "store"
        paths = saved(store, datasets)
        subprocess.run([program("dcmqridx"), store, *paths], check=True)
        hosts = f"drapnet = (DRAPNET, {HOST}, {our_port})" if our_port else ""
        (folder / "archive.cfg").write_text(
            f"NetworkTCPPort = {self.port}\nMaxPDUSize = 131072\nMaxAssociations = 16\n"
            f"HostTable BEGIN\n{hosts}\nHostTable END\n"
            f"AETable BEGIN\nDCMTK {store} R (500, 1024mb) ANY\nAETable END\n"
        )
        command = [program("dcmqrscp"), "--config", folder / "archive.cfg"]
        env = on_loopback(folder) | {"TCP_NODELAY": "1"}
        super().__init__(command, folder / "log", lambda: listening(self.port), env=env)


class Orthanc(Process):
    """A PACS named ORTHANC that knows us as the modality `drapnet`. `.api` is its REST API."""

    def __init__(self, folder, our_port, certificates=None):
        folder.mkdir()
        self.port, http_port = free_port(), free_port()
        self.api = httpx.Client(base_url=f"http://{HOST}:{http_port}", timeout=120, trust_env=False)
        configuration = {
            "StorageDirectory": str(folder),
            "HttpPort": http_port,
            "RemoteAccessAllowed": False,
            "DicomAet": "ORTHANC",
            "DicomPort": self.port,
            "DicomCheckCalledAet": True,
            "DicomCheckModalityHost": True,
            "DicomAlwaysAllowEcho": False,
            "DicomAlwaysAllowStore": False,
            "DicomModalities": {"drapnet": ["DRAPNET", HOST, our_port]},
            "SyncStorageArea": False,
        }
        if certificates:
            configuration |= {
                "DicomTlsEnabled": True,
                "DicomTlsCertificate": str(certificates / "peer.pem"),
                "DicomTlsPrivateKey": str(certificates / "peer.key"),
                "DicomTlsTrustedCertificates": str(certificates / "authority.pem"),
                "DicomModalities": {
                    "drapnet": {"AET": "DRAPNET", "Host": HOST, "Port": our_port, "UseDicomTls": True}
                },
            }
        (folder / "orthanc.json").write_text(json.dumps(configuration))
        command = [program("Orthanc"), folder / "orthanc.json"]
        env = on_loopback(folder)
        super().__init__(
            command, folder / "log", lambda: listening(http_port) and listening(self.port), env=env
        )
