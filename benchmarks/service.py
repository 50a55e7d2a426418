"""Uploads through a real `drapnet serve`, with sign-in and storage, against the plain build and ResNet-18."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from statistics import median
from typing import Any

import httpx

from benchmarks.ensemble import fresh_images
from benchmarks.plain import PlainEnsemble
from benchmarks.resnet import ResNetWithHeat
from benchmarks.server import Server, free_port, running, serve
from benchmarks.timing import Figure, Rivals, seconds, side_by_side
from benchmarks.uploads import Uploads
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.reader import read
from drapnet.files.scan import Scan, Slice
from drapnet.files.sources import source_of
from drapnet.imaging.heatmap import png
from drapnet.model.bundle import Bundle
from training.evaluation.masks import served_heat

CLIENTS = {"cpu": 8, "cuda": 32}
SCAN_SLICES = 300
PLAIN_BATCH = 4
"""On a scan. Larger batches leave the processor's cache, and are slower."""
LITSERVE_SETTINGS = ((1, 2), (4, 2), (4, 1), (8, 1))
"""Batch size and workers."""

Send = Callable[[httpx.Client, bytes], object]


def figures(bundle: Bundle, device: str, effort: float) -> Iterator[Figure]:
    uploads = Uploads()
    print(f"Uploads are made from {'a real scan' if uploads.real else 'the phantom'}.", file=sys.stderr)
    with serve({"DRAPNET_DEVICE": device}) as server:
        yield from _throughput(server, uploads, bundle, device, effort)
        yield _one_slice(server, uploads, Diagnoser(bundle, device), effort)
        yield _whole_scan(server, uploads, PlainEnsemble(bundle, device), effort)


def _throughput(
    server: Server, uploads: Uploads, bundle: Bundle, device: str, effort: float
) -> Iterator[Figure]:
    clients, on_cpu = CLIENTS[device], device == "cpu"
    count, rounds = max(round(15 * clients * effort), clients), max(round(3 * effort), 1)
    resnet, plain = ResNetWithHeat(device), PlainEnsemble(bundle, device)
    images = fresh_images(bundle.manifest.preprocessing, 16)
    unsent = [uploads.slices(count) for _ in range(2 * (1 + rounds))]
    with _clients(server.client, clients) as send_all:
        rivals: Rivals = {
            "alone": lambda: send_all(_diagnose, unsent.pop()),
            "pictures": lambda: send_all(_diagnose_and_fetch, unsent.pop()),
            "heat": partial(resnet.predict, resnet.inputs(images)),
            "masks": partial(plain.outline, images),
        }
        times = side_by_side(rivals, rounds, rest=0.05)
    alone, with_pictures = count / times["alone"], count / times["pictures"]

    settings = LITSERVE_SETTINGS if effort >= 1 else LITSERVE_SETTINGS[1:2]
    rates = {setting: _litserve(*setting, device, uploads, max(count // 3, clients)) for setting in settings}
    (batch, workers), best = max(rates.items(), key=lambda entry: entry[1])
    rival = f"Plain build behind LitServe (batch {batch}, workers {workers}): {best:.1f} slices/s"
    measure = f"POST /predict, {clients} clients"
    yield Figure(measure, f"{alone:.1f} slices/s", rival, f"{alone / best:.1f}×", "5×" if on_cpu else "300/s")
    measure, ours = f"{measure}, each heatmap and mask fetched", f"{with_pictures:.1f} slices/s"
    for masks, taken in (("no", times["heat"]), ("plain", times["heat"] + times["masks"])):
        rival = f"ResNet-18 in process, batch 16, {masks} masks: {16 / taken:.1f} slices/s"
        yield Figure(measure, ours, rival, f"{with_pictures * taken / 16:.1f}×", "4×" if on_cpu else "")


def _litserve(batch: int, workers: int, device: str, uploads: Uploads, count: int) -> float:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.plain_server", *map(str, (port, batch, workers, device))]
    url = f"http://127.0.0.1:{port}"
    connect = partial(httpx.Client, base_url=url, timeout=600, trust_env=False)

    def send(http: httpx.Client, file: bytes) -> None:
        http.post("/predict", files={"files": file}).raise_for_status()

    with running(command, f"{url}/health", os.environ), _clients(connect, CLIENTS[device]) as send_all:
        send_all(send, uploads.slices(CLIENTS[device]))
        rate = count / seconds(partial(send_all, send, uploads.slices(count)))
    print(f"LitServe with batch {batch} and workers {workers}: {rate:.1f} slices/s", file=sys.stderr)
    return rate


@contextmanager
def _clients(
    connect: Callable[[], httpx.Client], count: int
) -> Iterator[Callable[[Send, list[bytes]], None]]:
    """Each client sends its next file when it has the answer to its last."""
    with ExitStack() as stack, ThreadPoolExecutor(count) as threads:
        clients = [stack.enter_context(connect()) for _ in range(count)]

        def send_all(send: Send, files: list[bytes]) -> None:
            waiting = iter(files)
            list(threads.map(lambda http: [send(http, file) for file in waiting], clients))

        yield send_all


def _one_slice(server: Server, uploads: Uploads, diagnoser: Diagnoser, effort: float) -> Figure:
    rounds = max(round(40 * effort), 1)
    files = uploads.slices(rounds + 1)
    sent, kept = iter(files), iter(files)

    def in_process() -> bytes:
        finding = diagnoser.diagnose(_scan_of([next(kept)]))
        assert isinstance(finding, CaseFinding)
        return png(served_heat(finding, finding.slices[0]))

    with server.client() as http:
        rivals = {"api": lambda: _diagnose_and_fetch(http, next(sent)), "own": in_process}
        times = side_by_side(rivals, rounds, rest=0.05)
    api, own = 1000 * times["api"], 1000 * times["own"]
    measure = "One slice, its heatmap and its mask through the API"
    return Figure(measure, f"{api:.1f} ms", f"In process: {own:.1f} ms", f"{api - own:+.1f} ms")


def _whole_scan(server: Server, uploads: Uploads, plain: PlainEnsemble, effort: float) -> Figure:
    """The plain build reads with our decoder, and has no upload to receive or store.

    It runs long enough to average out a busy moment. Ours is the median of two scans before it and two after.
    """
    scans = [uploads.lossless_scan(max(round(SCAN_SLICES * min(effort, 1)), 10)) for _ in range(4)]
    files = scans[0]

    def plain_build() -> None:
        slices = (one.pixels for one in _scan_of(files).slices() if isinstance(one, Slice))
        while batch := list(islice(slices, PLAIN_BATCH)):
            plain.diagnose(batch)

    with server.client() as http:
        before = [seconds(partial(_diagnose_and_fetch, http, *scan)) for scan in scans[:2]]
        theirs = seconds(plain_build)
        ours = median(before + [seconds(partial(_diagnose_and_fetch, http, *scan)) for scan in scans[2:]])
    target = "15×" if plain.device == "cpu" else "1.0 s"
    measure = f"A {len(files)}-slice JPEG Lossless scan, upload to answer"
    return Figure(measure, f"{ours:.1f} s", f"Plain build: {theirs:.1f} s", f"{theirs / ours:.1f}×", target)


def _diagnose(http: httpx.Client, *files: bytes) -> dict[str, Any]:
    """The case that the files make. A refusal or a lost slice would be fast, so it stops the benchmark."""
    parts = [("files", (f"{index}.dcm", file)) for index, file in enumerate(files)]
    response = http.post("/predict", files=parts).raise_for_status()
    location = response.headers.get("location", "")
    while response.json()["status"] in ("queued", "running"):
        response = http.get(location, params={"wait": 30}).raise_for_status()
    (case,) = response.json()["cases"]
    assert len(case["slices"]) == len(files)
    return case


def _diagnose_and_fetch(http: httpx.Client, *files: bytes) -> None:
    for one in _diagnose(http, *files)["slices"]:
        if one["key"]:
            http.get(one["heatmap_url"]).raise_for_status()
            http.get(one["mask_url"]).raise_for_status()


def _scan_of(files: Sequence[bytes]) -> Scan:
    return read([source_of(f"{index}.dcm", file) for index, file in enumerate(files)]).scans[0]
