"""The soak's faults that kill no process. Each returns the promises that it saw broken."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from pynetdicom import AE, AllStoragePresentationContexts, evt
from sqlalchemy import select

from benchmarks.soak_sites import Target
from drapnet.phantom.files import dicom_bytes
from drapnet.store.tables.metadata import metadata
from tests.live import PASSWORD
from tests.servers import HOST, free_port, wait_until
from tests.small_disk import fill
from worker.tasks import leftovers

STORAGE, DISK, PACS, DELETION = "storage away", "disk full", "frozen PACS", "delete while read"
PATIENCE_SECONDS = 300


class Troubles:
    def __init__(self, target: Target, seconds: float) -> None:
        """An outage lasts for `seconds`."""
        self._site, self._url, self._seconds = target.api.site, target.api.url, seconds
        self._admin, self._senior = target.api.client("admin", "keeper"), target.api.client("senior")
        self.faults: dict[str, Callable[[], list[str]]] = {
            STORAGE: self._take_storage_away,
            PACS: self._freeze_pacs,
            DELETION: self._delete_while_read,
        }
        if self._site.settings.data_dir.is_mount():
            self.faults[DISK] = self._fill_disk

    def _take_storage_away(self) -> list[str]:
        folder = self._site.blobs.scratch.parent
        away = folder.rename(folder.with_name("away"))
        time.sleep(self._seconds)
        ready = httpx.get(f"{self._url}/readyz", timeout=60)
        away.rename(folder)
        return _unless(ready.status_code == 503, "/readyz missed that the storage was away")

    def _fill_disk(self) -> list[str]:
        case = self._new_case()
        filler = fill(self._site.settings.data_dir)
        time.sleep(self._seconds)
        ready = httpx.get(f"{self._url}/readyz", timeout=60)
        signed_in = httpx.post(
            f"{self._url}/session", json={"name": "keeper", "password": PASSWORD}, timeout=60
        )
        deleted = self._admin.delete(case)
        filler.unlink()
        return [
            *_unless("disk" in ready.text, f"With the disk full, /readyz said {ready.text}"),
            *_unless(signed_in.is_success, f"With the disk full, signing in gave {signed_in.text}"),
            *_unless(deleted.is_success, f"With the disk full, deleting gave {deleted.text}"),
        ]

    def _freeze_pacs(self) -> list[str]:
        case, thawed = self._new_case(), threading.Event()

        def delivery() -> dict:
            return self._senior.get(f"{case}/deliveries").json()["deliveries"][0]

        with _pacs_that_stops_reading(thawed) as port:
            self._admin.post("/admin/peers", json={"ae_title": "PACS", "host": HOST, "port": port})
            self._senior.post(f"{case}/deliveries").raise_for_status()
            wait_until(
                lambda: delivery()["attempts"], "the sender to give up on a frozen PACS", PATIENCE_SECONDS
            )
            thawed.set()
            self._admin.post(f"/admin/pacs/deliveries/{delivery()['id']}/retry")
            wait_until(lambda: delivery()["state"] != "waiting", "the delivery", PATIENCE_SECONDS)
        ended = delivery()
        self._admin.delete(case).raise_for_status()
        return _unless(ended["state"] == "sent", f"A delivery ended as {ended}")

    def _delete_while_read(self) -> list[str]:
        case, reading = self._new_case(), threading.Barrier(7)
        tails = ("", "/slices/0/image.png", "/slices/0/overlay.png", "/slices/0/pixels", "/dicom")
        requests = [*(("GET", case + tail, None) for tail in tails), ("PUT", f"{case}/vote", {"label": "HC"})]

        def until_gone(request: tuple[str, str, object]) -> httpx.Response:
            method, path, body = request
            self._senior.request(method, path, json=body)
            reading.wait()
            while (response := self._senior.request(method, path, json=body)).is_success:
                pass
            return response

        with ThreadPoolExecutor(len(requests)) as pool:
            ends = pool.map(until_gone, requests)
            reading.wait()
            self._admin.delete(case).raise_for_status()
            return [
                f"{end.url.path} gave {end.text} during a deletion" for end in ends if end.status_code != 404
            ]

    def _new_case(self) -> str:
        files = {"files": ("a.dcm", dicom_bytes(size=256))}
        answer = self._senior.post("/predict?wait=120", files=files).raise_for_status().json()
        return f"/cases/{answer['cases'][0]['id']}"

    def unnamed_files(self) -> list[str]:
        """Run the site's own sweep, then look at every file. Call it when the site is idle."""
        self._site.settings.leftover_seconds = 1e-6
        leftovers.remove(self._site)
        with self._site.session() as db:
            tables = [table for table in metadata.sorted_tables if "blob" in table.c]
            named = {blob for table in tables for blob in db.scalars(select(table.c.blob))}
            named |= {
                f"models/{one}.zip" for one in db.scalars(select(metadata.tables["model_versions"].c.version))
            }
        folder = self._site.blobs.scratch.parent
        stored = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
        return [f"No row names {key}" for key in stored - named] + [
            f"{key} is lost" for key in named - stored
        ]


def _unless(kept: bool, broken: str) -> list[str]:
    return [] if kept else [broken]


@contextmanager
def _pacs_that_stops_reading(thawed: threading.Event) -> Iterator[int]:
    """It accepts an association, and hangs at the first data until it is thawed."""

    def hang(event: evt.Event) -> None:
        if event.assoc.is_established:
            thawed.wait()

    pacs, port = AE("PACS"), free_port()
    pacs.supported_contexts = AllStoragePresentationContexts
    handlers = [(evt.EVT_DATA_RECV, hang), (evt.EVT_C_STORE, lambda _: 0)]
    pacs.start_server((HOST, port), block=False, evt_handlers=handlers)
    try:
        yield port
    finally:
        thawed.set()
        pacs.shutdown()
