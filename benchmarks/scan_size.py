"""Time and peak memory of one upload through `drapnet serve`, at 300 slices and at 3,000. Linux only."""

import re
import resource
import secrets
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import psutil
import typer

from benchmarks.server import Server, serve
from benchmarks.timing import print_table
from drapnet.phantom.anatomy import LUNG_HEIGHT
from drapnet.phantom.files import dicom_dataset

DRAWN = 30
"""Drawing costs more than diagnosing, so each drawn slice stands at several neighbouring positions."""

OPEN_FILES = 1024


def write_series(folder: Path, slices: int, size: int) -> list[Path]:
    drawn = [dicom_dataset("COVID-19", size=size, level=(index + 0.5) / DRAWN) for index in range(DRAWN)]
    paths = [folder / f"{index}.dcm" for index in range(slices)]
    for index, path in enumerate(paths):
        dataset = drawn[index * DRAWN // slices]
        dataset.ImagePositionPatient[2] = round(-LUNG_HEIGHT * index / slices, 2)
        dataset.save_as(path, enforce_file_format=True)
    return paths


def multipart(paths: list[Path], boundary: str) -> Iterator[bytes]:
    """httpx would hold every file open at once."""
    for path in paths:
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="files"; filename="{path.name}"\r\n\r\n'
        yield head.encode() + path.read_bytes() + b"\r\n"
    yield f"--{boundary}--\r\n".encode()


def diagnose(server: Server, paths: list[Path]) -> float:
    """Seconds from the first byte sent to the answer."""
    boundary = secrets.token_hex(16)
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    with server.client() as client:
        started = time.perf_counter()
        answer = client.post("/predict", content=multipart(paths, boundary), headers=headers)
        body = answer.raise_for_status().json()
        while body["status"] in ("queued", "running"):
            time.sleep(0.25)
            body = client.get(answer.headers["Location"]).json()
        seconds = time.perf_counter() - started
    if [len(case["slices"]) for case in body["cases"]] != [len(paths)]:
        raise RuntimeError(
            f"The upload did not become one whole case: {body['status']}, {body['skipped'][:1]}"
        )
    return seconds


def peak_megabytes(process: psutil.Process) -> float:
    """The kernel's high-water mark, which misses no moment between two samples."""
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(peak[1]) / 1024 if peak else 0.0


def measure(slices: int, size: int) -> list[str]:
    # A server for each size, so that the peaks are this upload's own.
    with tempfile.TemporaryDirectory() as folder, serve() as server:
        paths = write_series(Path(folder), slices, size)
        seconds = diagnose(server, paths)
        api = psutil.Process(server.process.pid)
        children = api.children(recursive=True)
        decoders = [child for child in children if "drapnet.files.decoder" in child.cmdline()]
        worker = max(peak_megabytes(child) for child in children if child not in decoders)
        sent = sum(path.stat().st_size for path in paths) / 1024**2
        figures = (sent, peak_megabytes(api), worker, sum(map(peak_megabytes, decoders)))
    return [
        f"{slices:,}",
        f"{seconds:.1f}",
        f"{1000 * seconds / slices:.1f}",
        *(f"{f:,.0f}" for f in figures),
    ]


def main(
    slices: Annotated[list[int] | None, typer.Option(min=2, help="May be given several times.")] = None,
    size: Annotated[int, typer.Option(help="Pixels a side.")] = 512,
) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, OPEN_FILES), hard))
    print_table(
        f"One series of loose {size}×{size} DICOM files, under ulimit -n {OPEN_FILES}",
        ("Slices", "Seconds", "ms a slice", "Sent MB", "API MB", "Worker MB", "Decoders MB"),
        [measure(count, size) for count in slices or (300, 3000)],
    )


if __name__ == "__main__":
    typer.run(main)
