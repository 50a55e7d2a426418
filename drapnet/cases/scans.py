"""A stored case as a scan again, for another model to read."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.cases.pixels import load_pixels
from drapnet.files import scan
from drapnet.store.blobs import Blobs
from drapnet.store.tables.cases import Case, Slice


def describe(source: scan.Scan, unread: int) -> dict[str, Any]:
    """What `Case.scan` holds. `unread` slices could not be decoded."""
    return {
        "version": 1,
        "kind": source.kind,
        "oriented": source.oriented,
        "details": vars(source.details),
        "geometry": asdict(source.geometry),
        "unread": unread,
    }


def details_of(case: Case) -> scan.Details:
    """Patient, study and series, as the files spelt them."""
    return scan.Details(**case.scan.get("details", {}))


def slices_of(db: Session, case_id: str) -> list[Slice]:
    """From head to feet."""
    return list(db.scalars(select(Slice).where(Slice.case_id == case_id).order_by(Slice.index)))


def placement_of(stored: Slice) -> scan.Placement | None:
    return scan.Placement(*map(tuple, stored.placement)) if stored.placement else None


def load_slice(blobs: Blobs, stored: Slice) -> scan.Slice:
    between_rows, between_columns = stored.row_spacing, stored.column_spacing
    return scan.Slice(
        pixels=load_pixels(blobs, stored),
        units=stored.units,
        file=stored.file,
        hash=stored.hash,
        frame=stored.frame,
        sop_uid=stored.sop_uid or "",
        sop_class_uid=stored.sop_class_uid or "",
        position=stored.position,
        spacing=(between_rows, between_columns) if between_rows and between_columns else None,
        thickness=stored.thickness,
        placement=placement_of(stored),
    )


def stored_scan(db: Session, blobs: Blobs, case: Case) -> scan.Scan:
    """Its slices load one at a time, and need no session. Slices that were lost stay lost."""
    stored = slices_of(db, case.id)
    geometry, unread = case.scan["geometry"], case.scan["unread"]

    def slices() -> Iterator[scan.Slice | scan.Skipped]:
        yield from (load_slice(blobs, one) for one in stored)
        yield from [scan.Skipped("", "damaged", "This slice could not be read when it was sent.")] * unread

    spacing = tuple(geometry["spacing"]) if geometry["spacing"] else None
    return scan.Scan(
        name=stored[0].file,
        kind=case.scan["kind"],
        count=len(stored) + unread,
        slices=slices,
        files=tuple(dict.fromkeys(one.file for one in stored)),
        details=details_of(case),
        geometry=scan.Geometry(tuple(geometry["positions"]), geometry["thickness"], spacing),
        oriented=case.scan["oriented"],
        synthetic=case.synthetic,
        suitability=case.lung_rank,
    )
