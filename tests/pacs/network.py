"""The other end of a DICOM link, on loopback: a sender, a scripted archive, and Orthanc."""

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


def storescu(port, paths, *options, title="SCANNER", called="DRAPNET"):
    """Started, and not waited for."""
    command = [program("storescu"), "-aet", title, "-aec", called, *options, HOST, port, *paths]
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


class Orthanc(Process):
    """A PACS named ORTHANC that knows us as the modality `drapnet`. `.api` is its REST API."""

    def __init__(self, folder, our_port):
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
        (folder / "orthanc.json").write_text(json.dumps(configuration))
        command = [program("Orthanc"), folder / "orthanc.json"]
        source, library = Path(__file__).with_name("loopback.c"), folder / "loopback.so"
        subprocess.run([program("gcc"), "-shared", "-fPIC", "-o", library, source], check=True)
        env = {"LD_PRELOAD": str(library)}
        super().__init__(
            command, folder / "log", lambda: listening(http_port) and listening(self.port), env=env
        )
