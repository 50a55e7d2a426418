"""The site's labelled cases, each on its side of the split."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet.files.patients import issued_key, issuer_of, patient_key
from drapnet.files.scan import Details
from drapnet.labelled.final_labels import FinalLabel, final_labels
from drapnet.labelled.identity import keyed, labelled_details, patients_by_case, site_secret
from drapnet.labelled.near_duplicates import lookalikes
from drapnet.labelled.split import Marked, place
from drapnet.store.site import site_of
from drapnet.store.tables.base import insert_rows
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.reading_room import StoredFinalLabel
from drapnet.store.tables.registry import IdIssuer, Side, SplitMark
from drapnet.store.tables.results import SliceResult


@dataclass(frozen=True)
class Placed:
    final: FinalLabel
    side: Side
    patient: str
    """The same for all cases that share a patient or an image. It is one of their case ids."""
    images: frozenset[str]
    """The pixel hashes of its slices that hold lung. Blank slices are alike in all patients."""
    details: Details


def split_site_and_commit(db: Session, tick: Callable[[], object] = lambda: None) -> list[Placed]:
    """Give every labelled case its side, and keep the new patients' sides for good."""
    labelled = list(final_labels(db))
    details, images = labelled_details(db), _lung_images(db)
    finals = [final for final in labelled if final.case_id in details]
    alike = lookalikes(site_of(db).blobs, finals, tick)
    patients, mark = patients_by_case(details), partial(_mark, site_secret(db))
    while True:
        known = {row.mark: row.side for row in db.execute(select(SplitMark.__table__))}
        old_issuers = set(db.scalars(select(IdIssuer.name)))
        issuers = old_issuers | {name for name in map(issuer_of, details.values()) if name.isprintable()}
        marked = []
        for final in finals:
            case_id, own = final.case_id, details[final.case_id]
            names = {patients.get(case_id, final.study), issued_key(own), *images[case_id], *alike[case_id]}
            earlier = {mark(key) for key in _other_keys(own, issuers) if key} & known.keys()
            marks = {mark(name) for name in names if name} | earlier
            marked.append(Marked(case_id, final.label, frozenset(marks)))
        placement = place(marked, known)
        try:
            insert_rows(db, IdIssuer, [{"name": name} for name in issuers - old_issuers if name])
            new_marks = placement.new_marks.items()
            insert_rows(db, SplitMark, [{"mark": mark, "side": side} for mark, side in new_marks])
            db.commit()
            break
        except IntegrityError:
            db.rollback()  # An export and a retraining dealt the same patients at once. The first stands.
    return [
        Placed(final, side, placement.patients[case], frozenset(images[case]), details[case])
        for final in finals
        if (side := placement.sides.get(case := final.case_id))
    ]


def held_out_and_commit(db: Session) -> set[str]:
    """The ids of the cases that no model may learn from."""
    return {case.final.case_id for case in split_site_and_commit(db) if case.side == "holdout"}


def _other_keys(details: Details, issuers: Iterable[str]) -> list[str | None]:
    """What the patient may have been called in cases that are now deleted: the ID with or without issuer."""
    return [patient_key(details, issuer) for issuer in ([""] if issuer_of(details) else issuers)]


def _lung_images(db: Session) -> dict[str, set[str]]:
    hashes = (
        select(Case.id, Slice.hash)
        .join(StoredFinalLabel, StoredFinalLabel.case_id == Case.id)
        .join(SliceResult, SliceResult.result_id == Case.result_id)
        .join(Slice, Slice.id == SliceResult.slice_id)
    )
    images = defaultdict(set)
    for case_id, image in db.execute(hashes):
        images[case_id].add(image)
    return images


def _mark(secret: bytes, name: str) -> str:
    return keyed(secret, hashlib.sha256(name.encode()).hexdigest()[:24])
