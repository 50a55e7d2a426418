"""The diagnose task: read an upload, run the ensemble, and store its cases in one transaction."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from drapnet.cases import results
from drapnet.cases.pixels import SavedSlices, SliceWriter
from drapnet.diagnosis.answer import NOTHING_DIAGNOSED
from drapnet.diagnosis.finding import CaseFinding, Refusal
from drapnet.errors import Unavailable
from drapnet.files.reader import read
from drapnet.files.scan import Scan, Slice, Source
from drapnet.jobs import job_queue
from drapnet.jobs.leases import Lease
from drapnet.pacs import deliveries, series
from drapnet.pacs.fetching import earlier_scans
from drapnet.schema import SkippedFile
from drapnet.store import reserve
from drapnet.store.outages import DISK_FULL
from drapnet.store.site import remove_if_commit_fails
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import completion
from drapnet.uploads.intake import DiagnosePayload
from drapnet.uploads.queues import queue_for
from worker.tasks import models


class Work:
    """One upload on its way through. Pixels go to storage as they pass, and only findings are held."""

    def __init__(
        self, lease: Lease[DiagnosePayload], upload: Upload, sources: list[Source], cleanup: ExitStack
    ) -> None:
        reading = read(sources, upload.one_case)
        self.lease = lease
        self.upload = upload
        self.scans = reading.scans
        self.total = sum(scan.count for scan in self.scans)
        self._done = 0
        self._skipped = [SkippedFile(**vars(file)) for file in reading.skipped]
        self._case_ids = dict(zip(self.scans, _case_ids(lease, upload, self.scans), strict=True))
        self._writers: dict[Scan, SliceWriter] = {}
        self._found: list[tuple[Scan, SavedSlices, CaseFinding]] = []
        cleanup.callback(self._discard)

    def keep_slice(self, scan: Scan, one: Slice) -> None:
        if scan not in self._writers:
            self._writers[scan] = SliceWriter(self.lease.site.blobs, self._case_ids[scan])
        self._writers[scan].add(one)
        self._done += 1
        self.lease.progress(done=self._done, total=self.total)

    def keep_outcome(self, scan: Scan, outcome: CaseFinding | Refusal) -> None:
        self._skipped += outcome.skipped
        if isinstance(outcome, CaseFinding):
            self._found.append((scan, self._writers[scan].publish(), outcome))
        if writer := self._writers.pop(scan, None):
            writer.discard()

    def commit(self) -> None:
        problem = None if self._found else NOTHING_DIAGNOSED
        with self.lease.finishing() as db:
            if not completion.conclude(db, self.upload, self._skipped, problem):
                return
            for scan, saved, finding in self._found:
                known = self.upload.origin == "dicom" and db.get(Case, saved.case_id) is not None
                (results.renew_case if known else results.add_case)(db, self.upload, scan, saved, finding)
                if self.upload.origin == "dicom":
                    deliveries.send_automatically(db, saved.case_id, self.upload)
                    earlier_scans.request(db, saved.case_id, self.upload)
            published, self._found = [saved.blob for _, saved, _ in self._found], []
            remove_if_commit_fails(db, published)

    def _discard(self) -> None:
        for writer in self._writers.values():
            writer.discard()
        for _, saved, _ in self._found:
            self.lease.site.blobs.delete(saved.blob)


def run(lease: Lease[DiagnosePayload]) -> None:
    run_together([lease])


def run_together(leases: Sequence[Lease[DiagnosePayload]]) -> None:
    """The small scans of all these uploads share forward passes."""
    site = leases[0].site
    if site.free_bytes() < reserve.FLOOR_BYTES:
        raise Unavailable(DISK_FULL)
    diagnoser = models.serving(site)
    with ExitStack() as cleanup:
        works = [work for lease in leases if (work := _open(lease, cleanup))]
        work_of = {scan: work for work in works for scan in work.scans}
        outcomes = diagnoser.diagnose_all(
            list(work_of), lambda scan, _, one: work_of[scan].keep_slice(scan, one)
        )
        for work in works:
            for scan in work.scans:
                work.keep_outcome(scan, next(outcomes))
            work.commit()


def _open(lease: Lease[DiagnosePayload], cleanup: ExitStack) -> Work | None:
    with lease.site.session() as db:
        upload = completion.find(db, lease.payload["upload"])
        files = completion.files_of(db, lease.payload["upload"])
    if upload is None or upload.job_id != lease.id:
        lease.finish()
        return None
    paths = {}
    for blob in {file.blob for file in files}:
        paths[blob] = cleanup.enter_context(lease.site.blobs.local(blob))
        lease.progress()
    sources = [Source(f.name, partial(_open_blob, lease, paths[f.blob]), (f.start, f.size)) for f in files]
    work = Work(lease, upload, sources, cleanup)
    queue = queue_for(files=len(files), size=sum(file.size for file in files), slices=work.total)
    if lease.queue == job_queue.SLICES != queue:
        lease.retry(queue=queue)
        return None
    return work


def _case_ids(lease: Lease[DiagnosePayload], upload: Upload, scans: Sequence[Scan]) -> list[str]:
    if upload.origin != "dicom":
        return [results.case_id_for(upload.id, number) for number in range(len(scans))]
    with lease.site.session() as db:
        return series.case_ids(db, upload.id, scans)


def _open_blob(lease: Lease[DiagnosePayload], path: Path) -> IO[bytes]:
    # Sorting thousands of files takes a while, and this is the sign that it goes on.
    lease.progress()
    return path.open("rb")
