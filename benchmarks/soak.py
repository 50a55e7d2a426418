"""Nothing acknowledged is lost or doubled while things fail, no file is left over, and memory stays flat.

    python -m benchmarks.soak --uploads 1000 --faults 20 --requests 10000

It starts its own servers on loopback, and exits with 1 if a promise was broken. As root, the site lies
on a small disk in memory, which it also fills.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from sqlalchemy import func, select

from benchmarks.soak_sites import FORMS, Target
from benchmarks.soak_troubles import Troubles
from drapnet.files.isolation import MAX_DECODERS
from drapnet.labels import LABELS
from drapnet.phantom.files import dicom_bytes, scan_files
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result
from drapnet.store.tables.uploads import Upload
from tests.live import token_for
from tests.servers import wait_until

CLIENTS = 16
PATIENCE_SECONDS = 300
# The order of a batch's sums depends on what else is in it.
ROUNDING = 1e-4
FLAT = 1.05
PATIENT = "PATIENT-OF-THE-SOAK."

Files = list[tuple[str, tuple[str, bytes]]]


def make_inputs() -> list[Files]:
    """Slices of each class, and a scan that is long enough for the scans' queue."""
    slices = [
        [("a.dcm", dicom_bytes(label, seed, 256, PatientID=PATIENT))] for seed, label in enumerate(LABELS * 2)
    ]
    inputs = [*slices * 3, list(scan_files("COVID-19", seed=99, size=256, slices=10, PatientID=PATIENT))]
    return [[("files", file) for file in files] for files in inputs]


def of_patient(files: Files, patient: str) -> Files:
    """The same scan again would get its earlier case."""
    own = patient.rjust(len(PATIENT), "X").encode()
    return [(part, (name, content.replace(PATIENT.encode(), own))) for part, (name, content) in files]


@dataclass
class Outcome:
    acknowledged: int = 0
    votes: int = 0
    retries: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    broken: list[str] = field(default_factory=list)


class Soak:
    """Uploads are let out in rounds, and each round's fault strikes at a random point within it."""

    def __init__(self, target: Target, seed: int = 0, outage_seconds: float = 10) -> None:
        self.target = target
        self._troubles = Troubles(target, outage_seconds)
        self.faults = target.faults | self._troubles.faults
        self.outcome = Outcome()
        self._random = random.Random(seed)
        self._inputs = make_inputs()
        self._readers = [_client(target, "junior", f"reader-{n}") for n in range(CLIENTS)]
        self._admin = _client(target, "admin", "admin")
        self._uploads: dict[int, str] = {}
        self._votes: dict[int, tuple[str, str]] = {}
        self._counting = threading.Lock()

    def run(self, uploads: int, faults: int) -> Outcome:
        undisturbed = [
            self._post(self._admin, files, f"calm-{n}", 120) for n, files in enumerate(self._inputs)
        ]
        names = list(self.faults)
        plan = [name for _ in range(faults) for name in self._random.sample(names, len(names))][:faults]
        with ThreadPoolExecutor(CLIENTS) as pool:
            sending = []
            for turn, fault in enumerate(plan):
                first, last = uploads * turn // faults, uploads * (turn + 1) // faults
                sending += [pool.submit(self._send, number) for number in range(first, last)]
                moment = self._random.randint(first + 1, (first + last + 1) // 2)
                wait_until(lambda n=moment: len(self._uploads) >= n, "uploads", PATIENCE_SECONDS)
                self.outcome.broken += self.faults[fault]() or []
                self.outcome.faults[fault] += 1
                self.target.wait_until_ready()
            for sent in sending:
                sent.result()
        self.outcome.acknowledged, self.outcome.votes = len(self._uploads), len(self._votes)
        for number in self._uploads:
            self._check_upload(number, undisturbed[number % len(undisturbed)])
        self._check_votes()
        self._check_counts(uploads + len(undisturbed))
        self.outcome.broken += self._troubles.unnamed_files()
        return self.outcome

    def _insist(self, client: httpx.Client, method: str, url: str, **options: object) -> httpx.Response:
        """Repeat a request until it is answered, as a careful client would."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                response = client.request(method, url, **options)
                if response.is_success:
                    return response
                if response.status_code != 503:
                    self.outcome.broken.append(f"{method} {url} gave {response.status_code}: {response.text}")
                if response.is_client_error:
                    response.raise_for_status()
            with self._counting:
                self.outcome.retries += 1
            time.sleep(0.5)
        raise TimeoutError(f"{method} {url} got no answer in {PATIENCE_SECONDS} s.")

    def _post(self, client: httpx.Client, files: Files, key: str, wait: int) -> dict:
        url, files = f"/predict?wait={wait}", of_patient(files, key)
        return self._insist(client, "POST", url, files=files, headers={"Idempotency-Key": key}).json()

    def _finished(self, client: httpx.Client, upload_id: str) -> dict:
        def ended() -> dict | None:
            body = self._insist(client, "GET", f"/uploads/{upload_id}?wait=10").json()
            return body if body["status"] in ("done", "failed") else None

        return wait_until(ended, f"upload {upload_id}", PATIENCE_SECONDS)

    def _send(self, number: int) -> None:
        """Half the senders wait for their answer and vote on it. The others leave at once."""
        client, waits = self._readers[number % CLIENTS], number % 2
        body = self._post(client, self._inputs[number % len(self._inputs)], f"soak-{number}", waits * 5)
        self._uploads[number] = body["id"]
        if waits:
            for case in body["cases"] or self._finished(client, body["id"])["cases"]:
                label = LABELS[number // 2 % len(LABELS)]
                self._insist(client, "PUT", f"/cases/{case['id']}/vote", json={"label": label})
                self._votes[number] = (case["id"], label)

    def _check_upload(self, number: int, undisturbed: dict) -> None:
        body = self._finished(self._admin, self._uploads[number])
        if len(body["cases"]) != 1 or body["skipped"]:
            self.outcome.broken.append(f"Upload {number} ended as {body}")
        elif not self._same(body["cases"][0], undisturbed["cases"][0]):
            self.outcome.broken.append(f"Upload {number} differs from the undisturbed answer")

    def _same(self, case: dict, other: dict) -> bool:
        def verdict(one: dict) -> list[object]:
            pixels = self._admin.get(f"/cases/{one['id']}/slices/0/pixels").raise_for_status().content
            slices = [(part["file"], part["label"], part["key"]) for part in one["slices"]]
            return [one["label"], one["needs_review"], slices, pixels]

        gap = max(abs(case["probabilities"][label] - other["probabilities"][label]) for label in LABELS)
        return gap <= ROUNDING and verdict(case) == verdict(other)

    def _check_votes(self) -> None:
        for case_id, label in self._votes.values():
            votes = self._admin.get(f"/cases/{case_id}").json()["reading"]["votes"]
            if [vote["label"] for vote in votes] != [label]:
                self.outcome.broken.append(f"The vote {label} on {case_id} became {votes}")

    def _check_counts(self, expected: int) -> None:
        with self.target.api.site.session() as db:
            for table in (Upload, Case, Result):
                if (count := db.scalar(select(func.count()).select_from(table))) != expected:
                    self.outcome.broken.append(f"{count} {table.__tablename__} for {expected} uploads")


def _client(target: Target, role: str, name: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token_for(target.api.site, role, name)[1]}"}
    return httpx.Client(base_url=target.api.url, headers=headers, timeout=180, trust_env=False)


def memory_over(target: Target, requests: int) -> list[dict[int, float]]:
    """Each process's resident MB after each fifth of the requests. One request in ten is an upload."""
    inputs = make_inputs()
    reader, admin = _client(target, "senior", "memory"), _client(target, "admin", "admin")

    def ten_requests(number: int) -> None:
        files = of_patient(inputs[number % len(inputs)], f"memory-{number}")
        answer = reader.post("/predict?wait=120", files=files).raise_for_status().json()
        [case] = answer["cases"]
        picture = case["slices"][len(case["slices"]) // 2]
        pictures = [picture[f"{kind}_url"] for kind in ("image", "heatmap", "overlay")]
        for url in (*pictures, f"/uploads/{answer['id']}", f"/cases/{case['id']}", "/cases"):
            reader.get(url).raise_for_status()
        reader.put(f"/cases/{case['id']}/vote", json={"label": "HC"}).raise_for_status()
        admin.get("/metrics").raise_for_status()
        reader.get(f"/no-such-page-{number}")

    samples = []
    with ThreadPoolExecutor(8) as pool:
        for fifth in range(5):
            list(pool.map(ten_requests, range(requests * fifth // 50, requests * (fifth + 1) // 50)))
            samples.append({process.pid: process.memory_info().rss / 2**20 for process in target.processes()})
    return samples


def _report_memory(target: Target, requests: int) -> list[str]:
    """A worker starts decoders as it needs them, up to a limit, so later ones are counted apart."""
    samples = memory_over(target, requests)
    megabytes = [sum(sample[pid] for pid in samples[0]) for sample in samples]
    later = samples[-1].keys() - samples[0].keys()
    print("  memory, MB    ", *map(round, megabytes), f"over {requests} requests")
    print(f"  started later  {len(later)} processes, {sum(samples[-1][pid] for pid in later):.0f} MB")
    flat = megabytes[-1] <= megabytes[0] * FLAT and len(later) < MAX_DECODERS * len(target.programs)
    return [] if flat else ["Memory grew after the first fifth of the requests"]


def _report(form: str, options: argparse.Namespace) -> list[str]:
    broken = []
    with tempfile.TemporaryDirectory(prefix="drapnet-soak-") as folder, FORMS[form](Path(folder)) as target:
        print(form)
        if options.uploads:
            outcome = Soak(target, options.seed).run(options.uploads, options.faults)
            broken += outcome.broken
            print("  faults        ", ", ".join(f"{name} ×{n}" for name, n in sorted(outcome.faults.items())))
            print(f"  acknowledged   {outcome.acknowledged} uploads and {outcome.votes} votes")
            print(f"  retried        {outcome.retries} requests")
        if options.requests:
            broken += _report_memory(target, options.requests)
        if left := target.stop():
            broken.append(f"{left} processes outlived SIGTERM")
    print(f"  broken         {len(broken)} promises", *broken[:20], sep="\n    ")
    return broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--form", choices=FORMS, help="by default, both")
    parser.add_argument("--uploads", type=int, default=120)
    parser.add_argument("--faults", type=int, default=10)
    parser.add_argument("--requests", type=int, default=0, help="then watch memory over this many")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.uploads and not 0 < options.faults <= options.uploads // 2:
        parser.error("--faults must be from 1 to half of --uploads")
    broken = [_report(form, options) for form in ([options.form] if options.form else FORMS)]
    raise SystemExit(any(broken))


if __name__ == "__main__":
    main()
