"""File an upload's scans: each becomes a new case, joins its case, or leads to the case that it repeats."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from drapnet.cases import matching, parts, results, stale
from drapnet.cases.locking import lock_if_present
from drapnet.cases.matching import Match
from drapnet.cases.pixels import SavedSlices
from drapnet.cases.same_scan import Stack, key_of
from drapnet.cases.scans import row_of, slices_of
from drapnet.diagnosis.finding import CaseFinding, Refusal
from drapnet.files.scan import Scan
from drapnet.pacs import deliveries
from drapnet.pacs.fetching import earlier_scans
from drapnet.schema import SkippedFile
from drapnet.store.tables.results import Result
from drapnet.store.tables.uploads import Upload
from drapnet.validation import site_rules


@dataclass(frozen=True, eq=False)
class Read:
    """A scan that has been through the model, with its slices in storage."""

    scan: Scan
    saved: SavedSlices
    outcome: CaseFinding | Refusal

    @property
    def stack(self) -> Stack:
        return Stack(self.scan, self.saved.rows)


@dataclass(eq=False)
class Arrival:
    """One scan of the upload."""

    own: Read
    earlier: str | None
    """The case that it gave when this DICOM series was last read."""
    match: Match | None = None
    joined: Read | None = None
    """Together with the stored slices of `match`."""
    joined_with: str | None = None
    """The `result_id` of the match that it was joined with."""

    @property
    def needs_joining(self) -> bool:
        match = self.match
        if match is None or not match.joinable:
            return False
        in_place = not match.kept and self.own.saved.case_id == match.case.id
        return match.changes and not in_place

    @property
    def is_ready(self) -> bool:
        return not self.needs_joining or bool(self.match and self.joined_with == self.match.result_id)

    @property
    def read(self) -> Read:
        return self.joined if self.joined and self.needs_joining else self.own

    @property
    def gives_a_case(self) -> bool:
        repeats = self.match is not None and not self.match.changes
        return repeats or isinstance(self.read.outcome, CaseFinding)

    @property
    def skipped(self) -> list[SkippedFile]:
        """Of its own files. A part with no lung in it is not skipped once it has joined its case."""
        own = self.own.outcome
        if self.gives_a_case and isinstance(own, Refusal):
            stored = {row["file"] for row in self.own.saved.rows}
            return [file for file in own.skipped if file.file not in stored]
        if not self.gives_a_case and isinstance(refusal := self.read.outcome, Refusal) and refusal is not own:
            why = refusal.skipped[-1]
            return [why.model_copy(update={"file": file}) for file in self.own.scan.files]
        return own.skipped


def match_all(db: Session, upload: Upload, arrivals: list[Arrival]) -> None:
    """The matches hold until the transaction ends."""
    matching.lock(db, (arrival.own.stack for arrival in arrivals))
    taken = {arrival.earlier for arrival in arrivals if arrival.earlier}
    for arrival in arrivals:
        while match := matching.find(db, upload, arrival.own.stack, arrival.earlier, taken):
            # A deletion or a rerun may have come first.
            if (case := lock_if_present(db, match.case.id)) and case.result_id == match.result_id:
                taken.add(case.id)
                break
        arrival.match = match


def file_all(db: Session, upload: Upload, arrivals: list[Arrival]) -> list[SavedSlices]:
    """Returns the slices that cases have taken. The others are the caller's to remove."""
    unreadable = set(parts.files_sent(db, upload.id) if upload.origin == "dicom" else ())
    filed = []
    for arrival in arrivals:
        read, match = arrival.read, arrival.match
        if match and arrival.gives_a_case:
            filed += _add_to_case(db, upload, arrival, match)
            unreadable.discard(match.case.id)
        elif match:
            unreadable.add(match.case.id)
        elif isinstance(read.outcome, CaseFinding):
            results.add_case(db, upload, read.scan, read.saved, read.outcome)
            site_rules.apply_to_new_result(db, read.saved.case_id)
            filed.append(read.saved)
            if upload.origin == "dicom":
                _tell_the_pacs(db, upload, read.saved.case_id)
    mark_unreadable(db, upload, unreadable)
    return filed


def mark_unreadable(db: Session, upload: Upload, case_ids: Iterable[str]) -> None:
    """The upload has more of these cases' scans, and gave no answer on them."""
    for case_id in sorted(case_ids):
        case = lock_if_present(db, case_id)
        if not (case and matching.is_joinable(db, upload, case)):
            parts.forget(db, case_id, upload.id)
        elif stale.mark(db, case_id):
            site_rules.apply_to_new_result(db, case_id)
            deliveries.send_automatically(db, case_id, upload)


def _add_to_case(db: Session, upload: Upload, arrival: Arrival, match: Match) -> list[SavedSlices]:
    case, read, stored = match.case, arrival.read, match.stored.slices
    parts.record_first(db, case, {row["id"]: row["file"] for row in stored})
    all_again = not match.changes and arrival.own.stack.keys == match.stored.keys
    renews, has_new_result = False, match.changes
    if isinstance(read.outcome, CaseFinding):
        if renews := match.changes or (all_again and arrival.earlier == case.id):
            results.renew_case(db, upload, read.scan, read.saved, read.outcome)
        if all_again and (has_new_result := _is_outdated(db, match, arrival, read.outcome)):
            results.add_result(db, case.id, [row["id"] for row in stored], read.outcome)

    if match.changes:
        stored = [row_of(one) for one in slices_of(db, case.id)]
    ids = {key_of(row): row["id"] for row in stored}
    parts.record(db, case.id, upload.id, {ids[key_of(row)]: row["file"] for row in arrival.own.saved.rows})
    if renews or has_new_result:
        db.refresh(case)
    if has_new_result:
        site_rules.apply_to_new_result(db, case.id)
    if has_new_result or upload.origin == "dicom":
        _tell_the_pacs(db, upload, case.id)
    return [read.saved] if renews else []


def _is_outdated(db: Session, match: Match, arrival: Arrival, finding: CaseFinding) -> bool:
    """Whether the same slices call for a new result all the same."""
    current = db.get_one(Result, match.result_id)
    other_losses = arrival.earlier == match.case.id and arrival.own.stack.lost != match.stored.lost
    return current.model != finding.model or other_losses or stale.is_stale(current)


def _tell_the_pacs(db: Session, upload: Upload, case_id: str) -> None:
    deliveries.send_automatically(db, case_id, upload)
    earlier_scans.request(db, case_id, upload)
