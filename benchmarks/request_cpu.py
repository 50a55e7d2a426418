"""The CPU time of one `POST /predict` of one slice, in each of the site's processes.

    python -m benchmarks.request_cpu --clients 8 --processes 1

CPU time hardly depends on what else the machine does. The API's share bounds the rate of one API process.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.server import serve
from benchmarks.soak import PATIENT, of_patient
from drapnet.phantom.files import dicom_bytes


def cpu_seconds(root: psutil.Process) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for process in (root, *root.children(recursive=True)):
        words = process.cmdline()
        part = "decoders" if "drapnet.files.decoder" in words else "workers" if "worker" in words else "API"
        seconds[part] += sum(process.cpu_times()[:2])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--requests", type=int, default=400)
    parser.add_argument("--processes", help="as for `drapnet serve`")
    options = parser.parse_args()
    slices = [[("files", ("a.dcm", dicom_bytes("COVID-19", seed, PatientID=PATIENT)))] for seed in range(4)]
    with (
        serve(args=["--processes", options.processes] if options.processes else []) as server,
        server.client() as client,
        ThreadPoolExecutor(options.clients) as pool,
    ):

        def predict(number: int) -> None:
            files = of_patient(slices[number % len(slices)], f"cpu-{number}")
            client.post("/predict?wait=600", files=files).raise_for_status()

        list(pool.map(predict, range(-4 * options.clients, 0)))
        root = psutil.Process(server.process.pid)
        before, started = cpu_seconds(root), time.perf_counter()
        list(pool.map(predict, range(options.requests)))
        rate, spent = options.requests / (time.perf_counter() - started), cpu_seconds(root) - before
    print(f"{rate:.0f} slices a second with {options.clients} clients. CPU time for each:")
    for part, seconds in sorted(spent.items()):
        print(f"  {part:9} {1000 * seconds / options.requests:5.1f} ms")


if __name__ == "__main__":
    main()
