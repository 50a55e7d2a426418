"""The site's labelled cases, each on its side of the split."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet.labelled.final_labels import FinalLabel, final_labels
from drapnet.labelled.near_duplicates import lookalikes
from drapnet.labelled.split import Marked, place
from drapnet.store.site import site_of
from drapnet.store.tables.base import insert_rows
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.reading_room import StoredFinalLabel
from drapnet.store.tables.registry import Side, SplitMark
from drapnet.store.tables.results import SliceResult


@dataclass(frozen=True)
class Placed:
    final: FinalLabel
    side: Side
    patient: str
    """The same for all cases that share a patient or an image. It is one of their case ids."""
    images: frozenset[str]
    """The pixel hashes of its slices that hold lung. Blank slices are alike in all patients."""


def split_site(db: Session, tick: Callable[[], object] = lambda: None) -> list[Placed]:
    """Give every labelled case its side, and keep the new patients' sides for good. Commits."""
    finals = list(final_labels(db))
    images = _lung_images(db)
    alike = lookalikes(site_of(db).blobs, finals, tick)
    marked = []
    for final in finals:
        names = {final.patient or final.study, *images[final.case_id], *alike[final.case_id]}
        marked.append(Marked(final.case_id, final.label, frozenset(map(_mark, names))))
    while True:
        placement = place(marked, {row.mark: row.side for row in db.execute(select(SplitMark.__table__))})
        try:
            insert_rows(
                db, SplitMark, [{"mark": mark, "side": side} for mark, side in placement.new_marks.items()]
            )
            db.commit()
            break
        except IntegrityError:
            db.rollback()  # An export and a retraining dealt the same patients at once. The first stands.
    return [
        Placed(final, side, placement.patients[final.case_id], frozenset(images[final.case_id]))
        for final in finals
        if (side := placement.sides.get(final.case_id))
    ]


def held_out(db: Session) -> set[str]:
    """The ids of the cases that no model may learn from. Commits."""
    return {case.final.case_id for case in split_site(db) if case.side == "holdout"}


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


def _mark(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:24]
