"""How long `drapnet pull` takes for a list of studies in Orthanc, from the CSV to the last confirmed case.

python -m benchmarks.pull [--studies 50] [--slices 60] [--get]
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

from pydicom import dcmread, uid
from sqlalchemy import func, select

from benchmarks.c_store import HOST, wait_for
from benchmarks.server import Server, free_port, serve
from benchmarks.timing import print_table
from drapnet.phantom.files import scan_files
from drapnet.settings import Settings
from drapnet.store.site import Site
from drapnet.store.tables.pacs import ReceivedSeries
from tests.pacs.network import Orthanc


def fill(orthanc: Orthanc, studies: int, slices: int) -> None:
    """One 512×512 phantom scan, as that many patients."""
    datasets = [dcmread(io.BytesIO(content)) for _, content in scan_files("COVID-19", slices=slices)]
    for number in range(studies):
        study, series = uid.generate_uid(), uid.generate_uid()
        for one in datasets:
            one.PatientID, one.AccessionNumber, one.SOPInstanceUID = (
                f"P{number}",
                f"A{number}",
                uid.generate_uid(),
            )
            one.StudyInstanceUID, one.SeriesInstanceUID = study, series
            # Otherwise the scans would be repeats of each other.
            one.PixelData = number.to_bytes(2, "little") + one.PixelData[2:]
            file = io.BytesIO()
            one.save_as(file, enforce_file_format=True)
            orthanc.api.post("/instances", content=file.getvalue()).raise_for_status()


def timed_pull(server: Server, listed: Path) -> tuple[float, str]:
    started = time.perf_counter()
    summary = server.drapnet("pull", str(listed), "--peer", "ORTHANC")
    return time.perf_counter() - started, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--slices", type=int, default=60, help="In each study.")
    parser.add_argument("--get", action="store_true", help="Run no listener, so that C-GET is used.")
    options = parser.parse_args()
    port = free_port()
    with (
        tempfile.TemporaryDirectory(prefix="drapnet-benchmark-") as scratch,
        Orthanc(Path(scratch, "orthanc"), port) as orthanc,
        serve(args=[] if options.get else ["--dicom-port", str(port)]) as server,
    ):
        fill(orthanc, options.studies, options.slices)
        listed = Path(scratch, "list.csv")
        listed.write_text("accession,label\n" + "".join(f"A{n},COVID-19\n" for n in range(options.studies)))
        server.drapnet("peers", "add", "ORTHANC", "--host", HOST, "--port", str(orthanc.port))
        if not options.get:
            wait_for(server, "arriving", 0)
        seconds, summary = timed_pull(server, listed)
        again, _ = timed_pull(server, listed)
        with Site(Settings(data_dir=server.data_dir, database_url=None, storage_url=None)).session() as db:
            images = db.scalar(select(func.sum(ReceivedSeries.instances))) or 0
    rows = [
        ("Fetch, read and confirm", f"{seconds:.0f} s, {images / seconds:.0f} slices/s"),
        ("The same list again", f"{again:.1f} s"),
        ("Outcome", summary),
    ]
    way = "C-GET" if options.get else "C-MOVE"
    print_table(f"{options.studies} studies of {options.slices} slices by {way}", ("Measure", "Result"), rows)


if __name__ == "__main__":
    main()
