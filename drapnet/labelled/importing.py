"""Bringing in cases that a site has already confirmed. They take the same path as any upload."""

import hashlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.errors import Refused, TooLarge
from drapnet.files.dataset import Row
from drapnet.files.patients import is_placeholder, issued_key
from drapnet.files.reader import read_details
from drapnet.files.scan import Details
from drapnet.labels import CLEAR
from drapnet.reading_room import case_state, rulings, teaching
from drapnet.reading_room.ballots import Confirmation
from drapnet.store.site import site_of
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import intake

IN_FLIGHT = 8
"""Enough to fill a worker's batch, and too few to keep a reader's upload waiting."""


@dataclass
class Imported:
    cases: Counter[str] = field(default_factory=Counter)
    """By label."""
    known: int = 0
    """Cases that an earlier import brought in."""
    synthetic: int = 0
    unpicked: int = 0
    """Whole scans of a disease that the model did not find, so that no slice is known to show it."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Each file that gave no case, with the reason."""


@dataclass
class Batch:
    """The files of one series, or one file of another kind."""

    label: str
    patient: str | None
    """None where the headers' own patient stands."""
    rows: list[Row] = field(default_factory=list)


def import_rows(
    db: Session, rows: Sequence[Row], wait: Callable[[], object], advance: Callable[[int], object]
) -> Imported:
    """Diagnose the files and confirm their labels. Run again, it adds only what is missing. Commits.

    `wait` lets the workers get on, and `advance` is told how many more files are done.
    """
    done = Imported()
    earlier = select(Upload.fingerprint, Upload.id).where(
        Upload.origin == "import", Upload.status != "failed"
    )
    uploads = {upload.fingerprint: upload.id for upload in db.execute(earlier)}
    labels: dict[str, str] = {}
    reading: deque[tuple[Batch, str]] = deque()

    def settle_oldest() -> None:
        batch, upload_id = reading.popleft()
        _confirm(db, _when_read(db, upload_id, wait), batch, done)
        advance(len(batch.rows))

    for batch in _batches(rows, done):
        try:
            fingerprint = _fingerprint(batch)
            if labels.setdefault(fingerprint, batch.label) != batch.label:
                done.skipped += [
                    (row.name, "The same file is listed under another label.") for row in batch.rows
                ]
                continue
            if fingerprint not in uploads:
                uploads[fingerprint] = _submit(db, batch, fingerprint)
        except (FileNotFoundError, IsADirectoryError, PermissionError, TooLarge) as error:
            reason = f"It can't be opened: {error.strerror}." if isinstance(error, OSError) else str(error)
            done.skipped += [(row.name, reason) for row in batch.rows]
            continue
        reading.append((batch, uploads[fingerprint]))
        if len(reading) >= IN_FLIGHT:
            settle_oldest()
    while reading:
        settle_oldest()
    return done


def confirm_listed(db: Session, case: Case, label: str) -> bool:
    """Record the diagnosis that a site's own list gives. False if the case already has one that stands."""
    standing = case_state.record_of(db, case.id).rulings.get("confirmation")
    # A senior's later word on the case outranks the list that it came from.
    if standing and (standing.label == label or standing.method != "import"):
        return False
    chosen = teaching.imported_slices(case.slice_count)
    form = Confirmation.model_validate({"label": label, "method": "import", "slices": chosen})
    rulings.confirm(db, case, None, form)
    return True


def _batches(rows: Iterable[Row], done: Imported) -> list[Batch]:
    batches: dict[tuple[str | None, ...], Batch] = {}
    for row in rows:
        if row.label == CLEAR:
            done.skipped.append((row.name, "`clear` marks a slice of an ill patient, and is no diagnosis."))
            continue
        details = read_details(row.file) or Details()
        is_dicom = details != Details()
        series = (
            (details.study_uid, details.series_uid, details.series_number) if is_dicom else (str(row.file),)
        )
        patient = None if row.patient in (details.patient_key, issued_key(details)) else row.patient
        batch = batches.setdefault((row.patient, *series), Batch(row.label, patient))
        if batch.label != row.label:
            raise Refused(
                f"{batch.rows[0].name} and {row.name} are slices of one series, labelled {batch.label} and "
                f"{row.label}. Give a series one label. Nothing was imported."
            )
        batch.rows.append(row)
    return list(batches.values())


def _fingerprint(batch: Batch) -> str:
    digests = []
    for row in batch.rows:
        with row.file.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(repr((batch.patient, sorted(digests))).encode()).hexdigest()


def _submit(db: Session, batch: Batch, fingerprint: str) -> str:
    intake.check_disk(site_of(db))
    files = [(row.name, row.file) for row in batch.rows]
    # A data set may number its patients from 0, which as an ID would name nobody.
    patient = (
        f"No. {batch.patient} of an import"
        if batch.patient and is_placeholder(batch.patient)
        else batch.patient
    )
    return intake.submit_files_and_commit(
        db, files, origin="import", patient_id=patient, fingerprint=fingerprint
    ).id


def _when_read(db: Session, upload_id: str, wait: Callable[[], object]) -> Upload:
    while (upload := db.get_one(Upload, upload_id, populate_existing=True)).status not in ("done", "failed"):
        db.rollback()
        wait()
    return upload


def _confirm(db: Session, upload: Upload, batch: Batch, done: Imported) -> None:
    done.skipped += [(file["file"], file["reason"]) for file in upload.skipped]
    if upload.status == "failed" and not upload.skipped:
        done.skipped += [(row.name, upload.detail or "It could not be read.") for row in batch.rows]
    for case in db.scalars(select(Case).where(Case.upload_id == upload.id)).all():
        if not confirm_listed(db, case, batch.label):
            done.known += 1
            continue
        chosen = teaching.imported_slices(case.slice_count)
        db.commit()
        done.cases[batch.label] += 1
        done.synthetic += case.synthetic
        done.unpicked += not chosen and not teaching.key_slices_teach(batch.label, case.label)
