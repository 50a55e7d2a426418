"""Find the case that a scan repeats, or is a part of.

A service account may learn nothing of what others sent. So its scans meet only its own cases, and no one
else's slices are added to those. An import's label is for the files that it lists, so an import neither joins
a case nor is joined.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select, union_all
from sqlalchemy.orm import Session

from drapnet.accounts.roles import able_to
from drapnet.cases import parts
from drapnet.cases.pixels import SliceRow
from drapnet.cases.same_scan import Stack, has_unique_uid, key_of, may_have_own_uids, relation
from drapnet.cases.scans import row_of, scan_from, slices_of
from drapnet.files.patients import patient_key
from drapnet.files.scan import Scan
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.uploads import Upload

_MOST_CANDIDATES = 20
_LOCK_SPACE, _LOCKS = 15, 64

_PRIVATE = select(User.id).where(User.role.not_in(able_to("see_every_case")))
_SENDER = bindparam("sender", type_=User.id.type)
_CANDIDATES = (
    select(Case.id)
    .where(
        Case.synthetic == bindparam("synthetic"),
        func.coalesce(Case.patient_id, "") == bindparam("patient"),
        func.coalesce(Case.study_date, "") == bindparam("date"),
        (Case.owner_id == _SENDER) | ~_PRIVATE.where(User.id == _SENDER).exists(),
    )
    .order_by(Case.created_at.desc())
    .limit(_MOST_CANDIDATES)
)
_HOLDERS = select(Slice.case_id).where(Slice.hash.in_([bindparam(name) for name in ("top", "mid", "end")]))
_BY_PIXELS_UID_OR_PATIENT = union_all(
    *(
        _CANDIDATES.where(clue).subquery().select()
        for clue in (
            Case.id.in_(_HOLDERS),
            Case.series_uid == bindparam("uid"),
            Case.patient_key == bindparam("key"),
        )
    )
)


@dataclass(frozen=True)
class Match:
    case: Case
    result_id: str
    """The case's at the time. With any other, its slices may have changed."""
    stored: Stack
    kept: list[SliceRow]
    """The stored slices that stay in the case, although the new scan lacks them."""
    changes: bool
    """Whether the case gains or loses a slice."""
    joinable: bool
    """Whether this sender's files may change the case."""


def lock(db: Session, stacks: Iterable[Stack]) -> None:
    """Until the transaction ends, no other can store a scan that one of these could match."""
    # SQLite has one writer at a time.
    if db.get_bind().dialect.name == "postgresql":
        for number in sorted({zlib.crc32(_lock_name(stack).encode()) % _LOCKS for stack in stacks}):
            db.execute(select(func.pg_advisory_xact_lock(_LOCK_SPACE, number)))


def find(db: Session, upload: Upload, new: Stack, earlier: str | None, taken: set[str]) -> Match | None:
    """`earlier` is the case that this DICOM series gave when it was last read. `taken` are left out."""
    if earlier and (match := _match(db, upload, new, earlier, read_before=True)):
        return match
    if upload.origin == "import":
        return None
    found = (_match(db, upload, new, one) for one in sorted(_candidates(db, upload, new) - taken))
    return min(filter(None, found), key=lambda match: (not match.joinable, match.changes), default=None)


def earlier_cases(db: Session, upload: Upload, scans: Sequence[Scan]) -> dict[Scan, str]:
    """The cases that a DICOM series gave when it was last read. It may hold several stacks."""
    pairs = [
        (len(files.intersection(scan.files)), number, case_id)
        for case_id, files in parts.files_sent(db, upload.id).items()
        if (case := db.get(Case, case_id)) and is_joinable(db, upload, case)
        for number, scan in enumerate(scans)
    ]
    matched: dict[Scan, str] = {}
    for shared, number, case_id in sorted(pairs, reverse=True):
        if shared and scans[number] not in matched and case_id not in matched.values():
            matched[scans[number]] = case_id
    return matched


def _lock_name(stack: Stack) -> str:
    details = stack.scan.details
    if stack.scan.kind == "dicom":
        return details.patient_id + details.study_date
    return min(one["hash"] for one in stack.slices)


def _candidates(db: Session, upload: Upload, new: Stack) -> set[str]:
    details, hashes = new.scan.details, [one["hash"] for one in new.slices]
    uid_tells = has_unique_uid(details)
    wanted = {
        "sender": upload.owner_id,
        "synthetic": upload.synthetic or new.scan.synthetic,
        "patient": details.patient_id,
        "date": details.study_date,
        "top": hashes[0],
        "mid": hashes[len(hashes) // 2],
        "end": hashes[-1],
        # Null is equal to nothing.
        "uid": details.series_uid if uid_tells else None,
        "key": patient_key(details) if may_have_own_uids(new) or not uid_tells else None,
    }
    return set(db.connection().scalars(_BY_PIXELS_UID_OR_PATIENT, wanted))


def _match(db: Session, upload: Upload, new: Stack, case_id: str, read_before: bool = False) -> Match | None:
    if (case := db.get(Case, case_id, populate_existing=True)) is None:
        return None
    result_id, rows = case.result_id, slices_of(db, case_id)
    if not rows:
        return None
    stored = [row_of(one) for one in rows]
    old = Stack(scan_from(site_of(db).blobs, case, stored), stored)
    if not read_before and relation(new, old) is None:
        return None
    # A DICOM series is read from all its files, so a slice that only it sent, and now lacks, is gone.
    others = parts.sent_by_others(db, case, upload.id) if read_before else {one["id"] for one in stored}
    keys = set(new.keys)
    fresh = keys - set(old.keys)
    # A slice that is sent again takes the place of its earlier copy.
    replaced = {position for _, position in fresh} if new.placed else set()
    kept = [one for one in old.slices if one["id"] in others and key_of(one) not in keys]
    kept = [one for one in kept if one["position"] not in replaced]
    changes = keys | set(map(key_of, kept)) != set(old.keys)
    joinable = read_before or is_joinable(db, upload, case)
    return Match(case, result_id, old, kept, changes, joinable) if joinable or not changes else None


def is_joinable(db: Session, upload: Upload, case: Case) -> bool:
    if case.upload_id == upload.id:
        return True
    if db.scalar(select(Upload.origin).where(Upload.id == case.upload_id)) == "import":
        return False
    return case.owner_id == upload.owner_id or db.scalar(_PRIVATE.where(User.id == case.owner_id)) is None
