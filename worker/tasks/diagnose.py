"""The diagnose task: read an upload, run the ensemble, and store its cases in one transaction."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

from sqlalchemy.orm import Session

from drapnet.cases import matching, parts
from drapnet.cases.joining import joined_scan
from drapnet.cases.locking import lock_if_present
from drapnet.cases.matching import Match
from drapnet.cases.pixels import SavedSlices, SliceWriter, case_prefix
from drapnet.cases.same_scan import Stack
from drapnet.diagnosis.answer import NOTHING_DIAGNOSED
from drapnet.diagnosis.finding import CaseFinding, Refusal
from drapnet.errors import Unavailable
from drapnet.files.reader import read
from drapnet.files.scan import Scan, Slice, Source
from drapnet.jobs import job_queue
from drapnet.jobs.leases import Lease, LeaseLost, finishing_together
from drapnet.schema import SkippedFile
from drapnet.store import reserve
from drapnet.store.outages import DISK_FULL
from drapnet.store.site import remove_if_commit_fails
from drapnet.store.tables.base import new_id
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import completion, failures
from drapnet.uploads.intake import DiagnosePayload
from drapnet.uploads.queues import queue_for
from worker.tasks import filing, models
from worker.tasks.filing import Arrival, Read

DUPLICATE = "It repeats another file of this upload, which is read once."


class _NotJoinedYet(Exception):
    """Rolls back the transaction, so that no lock is held while the model reads a joined scan."""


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
        self._earlier = _earlier_cases(lease, upload, self.scans)
        self._writers: dict[Scan, SliceWriter] = {}
        self._arrivals: list[Arrival] = []
        self._pictures: set[object] = set()
        self._unfiled: dict[str, SavedSlices] = {}
        self._new_ids: set[str] = set()
        cleanup.callback(self._discard)

    def keep_slice(self, scan: Scan, one: Slice, case_id: str | None = None) -> None:
        if scan not in self._writers:
            if not (case_id := case_id or self._earlier.get(scan)):
                self._new_ids.add(case_id := new_id())
            self._writers[scan] = SliceWriter(self.lease.site.blobs, case_id)
        self._writers[scan].add(one)
        self._done += 1
        self.lease.progress(done=self._done, total=self.total)

    def keep_outcome(self, scan: Scan, outcome: CaseFinding | Refusal) -> None:
        stack = Stack(scan, self._writers[scan].rows if scan in self._writers else [])
        if isinstance(outcome, Refusal) and not self._has_a_case(stack):
            self._skipped += outcome.skipped
        elif scan.kind != "dicom" and not self._is_first_copy(stack):
            self._skipped += [SkippedFile(file=one, code="duplicate", reason=DUPLICATE) for one in scan.files]
        else:
            self._arrivals.append(Arrival(self._publish(scan, outcome), self._earlier.get(scan)))
        if writer := self._writers.pop(scan, None):
            writer.discard()

    def commit(self) -> None:
        """If another upload changes a case meanwhile, the part is joined to it again."""
        while True:
            try:
                return Work.commit_together([self])
            except _NotJoinedYet:
                late = [(one, one.match) for one in self._arrivals if one.match and not one.is_ready]
            self.total += sum(len(match.kept) + len(one.own.saved.rows) for one, match in late)
            if _moves_to_the_scans_queue(self.lease, queue_for(files=0, size=0, slices=self.total)):
                return
            for arrival, match in late:
                self._join(arrival, match)

    @staticmethod
    def commit_together(works: Sequence["Work"]) -> None:
        with finishing_together([work.lease for work in works]) as db:
            filed = [(work, saved) for work in works for saved in work._file(db)]
            remove_if_commit_fails(db, [work._unfiled.pop(saved.blob).blob for work, saved in filed])

    def _file(self, db: Session) -> list[SavedSlices]:
        if not completion.is_current(db, self.upload):
            return []
        filing.match_all(db, self.upload, self._arrivals)
        if not all(arrival.is_ready for arrival in self._arrivals):
            raise _NotJoinedYet
        skipped = self._skipped + [file for arrival in self._arrivals for file in arrival.skipped]
        found = any(arrival.gives_a_case for arrival in self._arrivals)
        completion.conclude(db, self.upload, skipped, None if found else NOTHING_DIAGNOSED)
        return filing.file_all(db, self.upload, self._arrivals)

    def _join(self, arrival: Arrival, match: Match) -> None:
        site, case = self.lease.site, match.case
        scan = joined_scan(site.blobs, match, arrival.own.stack)
        try:
            outcome = models.serving(site).diagnose(
                scan, lambda _, one: self.keep_slice(scan, one, case.id), grows=True
            )
        except FileNotFoundError:
            with site.session() as db:
                latest = lock_if_present(db, case.id)
                if latest and latest.result_id == match.result_id:
                    raise
        else:
            arrival.joined, arrival.joined_with = self._publish(scan, outcome), match.result_id

    def _publish(self, scan: Scan, outcome: CaseFinding | Refusal) -> Read:
        saved = self._writers[scan].publish()
        self._unfiled[saved.blob] = saved
        return Read(scan, saved, outcome)

    def _has_a_case(self, stack: Stack) -> bool:
        """A late part with no lung in it still belongs to its scan."""
        if not (stack.slices and stack.placed):
            return False
        with self.lease.site.session() as db:
            return matching.find(db, self.upload, stack, self._earlier.get(stack.scan), set()) is not None

    def _is_first_copy(self, stack: Stack) -> bool:
        known = len(self._pictures)
        self._pictures.add((stack.scan.kind, stack.scan.geometry, *stack.keys))
        return len(self._pictures) > known

    def _discard(self) -> None:
        blobs = self.lease.site.blobs
        for writer in self._writers.values():
            writer.discard()
        for saved in self._unfiled.values():
            if saved.case_id in self._new_ids:
                blobs.delete_tree(case_prefix(saved.case_id))
            else:
                blobs.delete(saved.blob)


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
        # SQLite has one writer at a time, and each commit holds the others up until the disk has it.
        if len(works) > 1 and site.engine.name == "sqlite":
            with suppress(_NotJoinedYet, LeaseLost):
                return Work.commit_together(works)
        for work in works:
            work.commit()


def give_up(db: Session, payload: DiagnosePayload, reason: str) -> None:
    """A DICOM series' earlier answer must not pass for one on its late slices too."""
    if (upload := failures.hold(db, payload, reason)) and upload.origin == "dicom":
        filing.mark_unreadable(db, upload, parts.files_sent(db, upload.id))


def _open(lease: Lease[DiagnosePayload], cleanup: ExitStack) -> Work | None:
    with lease.site.session() as db:
        upload = completion.find(db, lease.payload["upload"])
        files = completion.files_of(db, lease.payload["upload"])
    if upload is None or upload.job_id != lease.id:
        lease.finish()
        return None
    openers = {}
    for blob in {file.blob for file in files}:
        openers[blob] = partial(_open_blob, lease, cleanup.enter_context(lease.site.blobs.local(blob)))
        lease.progress()
    sources = [Source(name, openers[blob], (start, size)) for name, blob, start, size in files]
    work = Work(lease, upload, sources, cleanup)
    queue = queue_for(files=len(files), size=sum(file.size for file in files), slices=work.total)
    return None if _moves_to_the_scans_queue(lease, queue) else work


def _moves_to_the_scans_queue(lease: Lease[DiagnosePayload], queue: str) -> bool:
    if moves := lease.queue == job_queue.SLICES != queue:
        lease.retry(queue=queue)
    return moves


def _earlier_cases(lease: Lease[DiagnosePayload], upload: Upload, scans: Sequence[Scan]) -> dict[Scan, str]:
    if upload.origin != "dicom":
        return {}
    with lease.site.session() as db:
        return matching.earlier_cases(db, upload, scans)


def _open_blob(lease: Lease[DiagnosePayload], path: Path) -> IO[bytes]:
    # Sorting thousands of files takes a while, and this is the sign that it goes on.
    lease.progress()
    return path.open("rb", buffering=0)
