"""The site's labelled cases, each on its side of the split."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet.files.patients import issued_key, issuer_of, patient_key
from drapnet.files.scan import Details
from drapnet.labelled.final_labels import FinalLabel, final_labels
from drapnet.labelled.identity import details_by_case, keyed, patients_by_case, rows_of_cases, site_secret
from drapnet.labelled.near_duplicates import lookalikes
from drapnet.labelled.split import Marked, place
from drapnet.store.site import site_of
from drapnet.store.tables.base import insert_rows
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.registry import IdIssuer, Side, SplitMark
from drapnet.store.tables.results import SliceResult


@dataclass(frozen=True)
class Placed:
    final: FinalLabel
    side: Side | None
    """None where the patient has turned up on both sides. No model is judged on such a case."""
    patient: str
    """The same for all cases that share a patient or an image. It is one of their case ids."""
    images: frozenset[str]
    """The pixel hashes of its slices that hold lung. Blank slices are alike in all patients."""
    details: Details


def split_site_and_commit(db: Session, tick: Callable[[], object] = lambda: None) -> list[Placed]:
    """Give every labelled case its side, and keep the new patients' sides for good."""
    return split_and_commit(db, list(final_labels(db)), tick)


def split_and_commit(
    db: Session, labelled: Sequence[FinalLabel], tick: Callable[[], object] = lambda: None
) -> list[Placed]:
    """The same for some of the labelled cases."""
    case_ids = [final.case_id for final in labelled]
    details, images = details_by_case(db, case_ids), _lung_images(db, case_ids)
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
            db.rollback()  # An export and a retraining split the same patients at once. The first stands.
    sides, groups = placement.sides, placement.patients
    return [
        Placed(final, sides.get(case), groups[case], frozenset(images[case]), details[case])
        for case, final in ((final.case_id, final) for final in finals)
    ]


def _other_keys(details: Details, issuers: Iterable[str]) -> list[str | None]:
    """What the patient may have been called in cases that are now deleted: the ID with or without issuer."""
    return [patient_key(details, issuer) for issuer in ([""] if issuer_of(details) else issuers)]


def _lung_images(db: Session, case_ids: Sequence[str]) -> dict[str, set[str]]:
    hashes = (
        select(Case.id, Slice.hash)
        .join(SliceResult, SliceResult.result_id == Case.result_id)
        .join(Slice, Slice.id == SliceResult.slice_id)
    )
    images = defaultdict(set)
    for case_id, image in rows_of_cases(db, hashes, case_ids):
        images[case_id].add(image)
    return images


def _mark(secret: bytes, name: str) -> str:
    return keyed(secret, hashlib.sha256(name.encode()).hexdigest()[:24])
