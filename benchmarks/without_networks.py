"""A JPEG Lossless scan through the worker with no network, against only decoding and compressing it.

All that runs on the device is taken out, by giving back what it found in a first reading.
"""

import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Annotated
from unittest.mock import patch

import imagecodecs
import psutil
import typer
from pydicom import dcmread
from pydicom.encaps import get_frame

from benchmarks.timing import print_table
from benchmarks.uploads import Uploads
from drapnet.cases import pixels
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.recent_readings import RecentReadings
from drapnet.diagnosis.slice_reader import Group, SliceReader
from drapnet.files import messages, reader
from drapnet.files.parallel import CORES, in_order
from drapnet.jobs import job_queue, leases
from drapnet.memory import keep_freed_buffers
from drapnet.model import cores
from drapnet.settings import Settings
from drapnet.store.site import Site, open_site
from drapnet.uploads import intake
from worker.tasks import diagnose, models


class Recording:
    """Stands in for `SliceReader.read`, which it calls once for each slice."""

    def __init__(self) -> None:
        self._read, self._recent = SliceReader.read, RecentReadings()

    def __call__(self, reader: SliceReader, groups: Sequence[Group]) -> None:
        if unread := [group for group in groups if not self._recent.restore(group)]:
            self._read(reader, unread)
            for group in unread:
                self._recent.keep(group)


def write_series(folder: Path, slices: int) -> tuple[list[Path], list[bytes]]:
    """The scan that `benchmarks.service` sends: its files, and the JPEG stream in each."""
    paths = [folder / f"{index}.dcm" for index in range(slices)]
    for path, content in zip(paths, Uploads().lossless_scan(slices), strict=True):
        path.write_bytes(content)
    return paths, [get_frame(dcmread(path).PixelData, 0) for path in paths]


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
    """As `timed`, but the last figure leaves out the work that is spread over the cores.

    That is receiving pixels from the decoders, compressing and writing them, and `on_cores`.
    """
    with site.session() as db:
        intake.submit_files_and_commit(db, [(path.name, path) for path in paths], origin="import")
    [lease] = leases.claim(site, job_queue.SCANS)
    spent = []

    def counted(function: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            started = time.thread_time()
            result = function(*arguments)
            spent.append(time.thread_time() - started)
            return result

        return call

    with (
        patch.object(pixels.SliceWriter, "_store", counted(pixels.SliceWriter._store)),
        patch.object(messages, "_read", counted(messages._read)),
        patch.object(cores, "in_order", lambda pool, work, *rest: in_order(pool, counted(work), *rest)),
    ):
        seconds, cpu, own = timed(lambda: diagnose.run(lease))
    return seconds, cpu, own - sum(spent)


def main(slices: Annotated[int, typer.Option(min=20, max=1500)] = 300, rounds: int = 5) -> None:
    keep_freed_buffers(16)
    reader.warm_up()
    cores.keep_to_one_core()
    recording = Recording()
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(models, "serving", return_value=Diagnoser(device="cpu")),
        patch.object(SliceReader, "read", lambda *arguments: recording(*arguments)),
    ):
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
            (
                "CPU seconds that are not spread over the cores",
                f"{serial:.2f}",
                f"{cpu:.2f}",
                f"{serial / cpu:.0%}",
            ),
        ],
    )


if __name__ == "__main__":
    typer.run(main)
