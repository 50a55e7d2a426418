"""The site's patients, and the keyed digests by which they are known after their cases are deleted."""

import hmac
from collections.abc import Iterator, Sequence
from typing import TypeVarTuple

from sqlalchemy import Row, Select, select
from sqlalchemy.orm import Session

from drapnet.files.patients import group_patients, issued_key
from drapnet.files.scan import Details
from drapnet.model.manifest import Seen, fingerprint
from drapnet.store.tables.cases import Case
from drapnet.store.tables.registry import SiteSecret

BATCH = 5000

Columns = TypeVarTuple("Columns")


def site_secret(db: Session) -> bytes:
    """It is made with the database, and a backup carries it."""
    return bytes.fromhex(db.get_one(SiteSecret, "patients").value)


def keyed(secret: bytes, digest: str) -> str:
    """IDs are short, so anyone could find the ID behind a plain digest by trying them all."""
    return hmac.new(secret, digest.encode(), "sha256").hexdigest()[:24]


def keyed_fingerprint(secret: bytes, patient: str) -> str:
    """How `Seen.keyed_patients` stores a patient's key or a data set's name for them."""
    return keyed(secret, fingerprint(patient))


def rows_of_cases(db: Session, query: Select[*Columns], case_ids: Sequence[str]) -> Iterator[Row[*Columns]]:
    """In batches, since a query takes only so many parameters."""
    for start in range(0, len(case_ids), BATCH):
        yield from db.execute(query.where(Case.id.in_(case_ids[start : start + BATCH])))


def details_by_case(db: Session, case_ids: Sequence[str]) -> dict[str, Details]:
    """A case that has just been deleted is left out."""
    rows = rows_of_cases(db, select(Case.id, Case.scan["details"]), case_ids)
    return {case_id: Details(**details or {}) for case_id, details in rows}


def patients_by_case(details: dict[str, Details]) -> dict[str, str]:
    """A key that one patient's cases share. Cases that name nobody are left out."""
    patients = zip(details, group_patients(list(details.values())), strict=True)
    return {case_id: patient for case_id, patient in patients if patient}


class Learnt:
    """Tells whether a model was trained on a patient or an image. Such a case is no evidence for it."""

    def __init__(self, seen: Seen, secret: bytes | None) -> None:
        """Without the secret of the site that trained the model, only its images are recognised."""
        self._secret = secret if seen.keyed_patients else None
        self._pictures, self._patients = set(seen.pictures), {*seen.patients, *seen.keyed_patients}

    def picture(self, pixel_hash: str) -> bool:
        return fingerprint(pixel_hash) in self._pictures

    def patient(self, details: Details) -> bool:
        """An import stores a data set's name for a patient as their ID, so that is tried too."""
        if details.patient_key is None:
            return False
        return self.named(details.patient_key, issued_key(details), details.patient_id)

    def named(self, *patients: str | None) -> bool:
        """By `Case.patient_key`, or by a data set's name for the patient."""
        digests = {fingerprint(patient) for patient in patients if patient}
        if self._secret:
            digests |= {keyed(self._secret, digest) for digest in digests}
        return not digests.isdisjoint(self._patients)
