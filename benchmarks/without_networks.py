"""A JPEG Lossless scan through the worker with no network, against only decoding and compressing it."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Annotated
from unittest.mock import patch

import imagecodecs
import numpy as np
import psutil
import typer
from pydicom import uid
from pydicom.encaps import encapsulate

from benchmarks.timing import print_table
from drapnet.cases import pixels
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files import reader
from drapnet.files.parallel import CORES
from drapnet.files.scan import Scan, Slice
from drapnet.jobs import job_queue, leases
from drapnet.phantom.anatomy import LUNG_HEIGHT
from drapnet.phantom.files import dicom_dataset
from drapnet.settings import Settings
from drapnet.store.site import Site, open_site
from drapnet.uploads import intake
from tests.stored_cases import finding_of, scan_of
from worker.tasks import diagnose, models

DRAWN = 10


class NoNetworks:
    def __init__(self, slices: int) -> None:
        self._finding = finding_of(scan_of(np.zeros((slices, 32, 32), np.int16)), "CAP")

    def diagnose_all(self, scans: Iterable[Scan], on_slice: Callable[..., None]) -> Iterator[CaseFinding]:
        for scan in scans:
            for index, one in enumerate(scan.slices()):
                assert isinstance(one, Slice)
                on_slice(scan, index, one)
            yield self._finding


def write_series(folder: Path, slices: int) -> tuple[list[Path], list[bytes]]:
    """The files, and the JPEG stream in each."""
    drawn = [dicom_dataset("COVID-19", level=(index + 0.5) / DRAWN) for index in range(DRAWN)]
    streams = [
        bytes(imagecodecs.jpeg8_encode(one.pixel_array, lossless=True, bitspersample=16)) for one in drawn
    ]
    paths = [folder / f"{index}.dcm" for index in range(slices)]
    for index, path in enumerate(paths):
        dataset = drawn[index % DRAWN]
        dataset.add_new("PixelData", "OB", encapsulate([streams[index % DRAWN]]))
        dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
        dataset.ImagePositionPatient[2] = round(-LUNG_HEIGHT * index / slices, 2)
        dataset.save_as(path, enforce_file_format=True)
    return paths, [streams[index % DRAWN] for index in range(slices)]


def timed(work: Callable[[], object]) -> tuple[float, float, float]:
    """Seconds on the clock, of CPU in all, and of CPU in this process."""

    def decoders_cpu() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

    theirs, own, started = decoders_cpu(), time.process_time(), time.perf_counter()
    work()
    seconds, own = time.perf_counter() - started, time.process_time() - own
    return seconds, own + decoders_cpu() - theirs, own


def floor(streams: list[bytes]) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda stream: len(pixels.pack(imagecodecs.jpeg_decode(stream).view("i2"))), streams))


def through_the_worker(site: Site, paths: list[Path]) -> tuple[float, float, float]:
    """As `timed`, but the last figure leaves out compression, which runs outside the GIL."""
    with site.session() as db:
        intake.submit_files_and_commit(db, [(path.name, path) for path in paths], origin="import")
    [lease] = leases.claim(site, job_queue.SCANS)
    packing, pack = [], pixels.pack

    def timed_pack(values: np.ndarray) -> bytes:
        started = time.thread_time()
        packed = pack(values)
        packing.append(time.thread_time() - started)
        return packed

    with patch.object(pixels, "pack", timed_pack):
        seconds, cpu, own = timed(lambda: diagnose.run(lease))
    return seconds, cpu, own - sum(packing)


def main(slices: Annotated[int, typer.Option(min=20)] = 300, rounds: int = 5) -> None:
    reader.warm_up()
    with tempfile.TemporaryDirectory() as folder, patch.object(models, "serving") as serving:
        serving.return_value = NoNetworks(slices)
        paths, streams = write_series(Path(folder), slices)
        site = open_site(Settings(data_dir=Path(folder, "site"), min_free_bytes=0, lease_seconds=3600))
        runs = [(*through_the_worker(site, paths), *timed(lambda: floor(streams))) for _ in range(1 + rounds)]
        site.close()
    seconds, cpu, serial, least_seconds, least_cpu, _ = map(median, zip(*runs[1:], strict=True))
    print_table(
        f"{slices} slices on {CORES} cores, from the queue to the stored case",
        ("Measure", "The worker", "Against", "Result"),
        [
            ("Seconds", f"{seconds:.2f}", f"{least_seconds:.2f}", f"{seconds / least_seconds:.2f}×"),
            ("CPU seconds", f"{cpu:.2f}", f"{least_cpu:.2f}", f"{cpu / least_cpu:.2f}×"),
            ("CPU seconds that may hold the GIL", f"{serial:.2f}", f"{cpu:.2f}", f"{serial / cpu:.0%}"),
        ],
    )


if __name__ == "__main__":
    typer.run(main)
