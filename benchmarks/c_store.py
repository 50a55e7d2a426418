"""How fast the listener takes scans from DCMTK's storescu, with every instance synced before its answer.

python -m benchmarks.c_store [--slices 100] [--senders 10]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from pydicom import uid

from benchmarks.server import Server, free_port, serve
from benchmarks.timing import print_table
from drapnet.phantom.files import dicom_dataset

HOST = "127.0.0.1"
QUIET_SECONDS = 1


def dcmtk(name: str) -> str:
    """The path of one of DCMTK's programs. pynetdicom installs slower ones with the same names."""
    found = shutil.which("dcmqridx") or sys.exit("This needs DCMTK. `make tools` installs it.")
    return str(Path(found).with_name(name))


def write_series(folder: Path, slices: int) -> list[Path]:
    """Copies of one 512×512 slice under new UIDs, as the listener never looks at pixels."""
    folder.mkdir()
    dataset = dicom_dataset("COVID-19", SeriesInstanceUID=uid.generate_uid())
    for number in range(slices):
        dataset.SOPInstanceUID, dataset.InstanceNumber = uid.generate_uid(), number + 1
        dataset.ImagePositionPatient[2] = -number
        dataset.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    return sorted(folder.iterdir())


def send(port: int, series: Sequence[list[Path]]) -> float:
    """Seconds until every series has been acknowledged, each from a sender of its own."""
    command = [dcmtk("storescu"), "-aet", "BENCHMARK", "-aec", "DRAPNET", HOST, str(port)]
    started = time.perf_counter()
    senders = [subprocess.Popen([*command, *map(str, paths)]) for paths in series]
    if {sender.wait() for sender in senders} != {0}:
        raise RuntimeError("storescu failed.")
    return time.perf_counter() - started


def wait_for(server: Server, state: str, count: int) -> list[dict]:
    with server.client() as admin:
        while True:
            traffic = admin.get("/admin/pacs").json()
            found = [one for one in traffic["received"] if one["state"] == state]
            if traffic["listening"] and len(found) >= count:
                return found
            if any(one["state"] in ("failed", "skipped") for one in traffic["received"]):
                raise RuntimeError("A series gave no case.")
            time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=100, help="In each series.")
    parser.add_argument("--senders", type=int, default=10, choices=range(2, 25), metavar="2..24")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="drapnet-benchmark-") as scratch:
        series = [write_series(Path(scratch, str(n)), options.slices) for n in range(options.senders + 1)]
        print_table("C-STORE of 512×512 slices", ("Measure", "Result"), measure(series[0], series[1:]))


def measure(one: list[Path], several: list[list[Path]]) -> list[tuple[str, str]]:
    def rate(seconds: float, count: int) -> str:
        return f"{count / seconds:.0f} instances/s, {count * one[0].stat().st_size / seconds / 1e6:.0f} MB/s"

    def served(quiet: float):
        port = free_port()
        return port, serve({"DRAPNET_DICOM_QUIET_SECONDS": str(quiet)}, args=["--dicom-port", str(port)])

    # Nothing is read during this part, so the figures are the listener's alone.
    port, site = served(3600)
    with site as server:
        server.drapnet("peers", "add", "BENCHMARK", "--host", HOST)
        wait_for(server, "arriving", 0)
        alone, together = send(port, [one]), send(port, several)
        kept = sum(found["instances"] for found in wait_for(server, "arriving", 1 + len(several)))
    port, site = served(QUIET_SECONDS)
    with site as server:
        server.drapnet("peers", "add", "BENCHMARK", "--host", HOST)
        wait_for(server, "arriving", 0)
        send(port, [one])
        acknowledged = time.perf_counter()
        wait_for(server, "read", 1)
        to_result = time.perf_counter() - acknowledged
    sent = sum(map(len, several))
    return [
        ("One sender", rate(alone, len(one))),
        (f"{len(several)} senders at once", rate(together, sent)),
        ("Instances lost", f"{len(one) + sent - kept} of {len(one) + sent}"),
        (f"Last of {len(one)} slices to result, {QUIET_SECONDS} s quiet included", f"{to_result:.1f} s"),
    ]


if __name__ == "__main__":
    main()
