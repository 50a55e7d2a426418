"""A stored case as a scan again, for another model to read."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.cases.pixels import SliceRow, unpack
from drapnet.files import scan
from drapnet.files.parallel import CORES, ahead
from drapnet.store.blobs import Blobs
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.scan_record import ScanRecord


def describe(source: scan.Scan, stored: int) -> ScanRecord:
    """Only `stored` of the scan's slices could be decoded."""
    geometry = source.geometry
    return {
        "version": 1,
        "kind": source.kind,
        "oriented": source.oriented,
        "details": vars(source.details),
        "geometry": {
            "positions": geometry.positions,
            "thickness": geometry.thickness,
            "spacing": geometry.spacing,
        },
        "unread": source.lost + source.count - stored,
        "acquisitions": source.acquisitions,
        "uid_per_slice": source.uid_per_slice,
    }


def details_of(case: Case) -> scan.Details:
    """Patient, study and series, as the files spelt them."""
    return scan.Details(**case.scan.get("details", {}))


def slices_of(db: Session, case_id: str) -> list[Slice]:
    """From head to feet."""
    return list(db.scalars(select(Slice).where(Slice.case_id == case_id).order_by(Slice.index)))


def placement_of(stored: Slice) -> scan.Placement | None:
    return _placement(stored.placement)


def row_of(stored: Slice) -> SliceRow:
    return cast(SliceRow, {column: getattr(stored, column) for column in SliceRow.__annotations__})


def load_slice(blobs: Blobs, row: SliceRow) -> scan.Slice:
    between_rows, between_columns = row["row_spacing"], row["column_spacing"]
    return scan.Slice(
        pixels=unpack(blobs.read(row["blob"], row["start"], row["size"]), (row["rows"], row["columns"])),
        units=row["units"],
        file=row["file"],
        hash=row["hash"],
        frame=row["frame"],
        sop_uid=row["sop_uid"] or "",
        sop_class_uid=row["sop_class_uid"] or "",
        position=row["position"],
        spacing=(between_rows, between_columns) if between_rows and between_columns else None,
        thickness=row["thickness"],
        placement=_placement(row["placement"]),
    )


def load_slices(blobs: Blobs, rows: Sequence[SliceRow]) -> Iterator[scan.Slice]:
    return ahead(partial(load_slice, blobs), rows, CORES, depth=4 * CORES)


def stored_scan(db: Session, blobs: Blobs, case: Case) -> scan.Scan:
    return scan_from(blobs, case, [row_of(one) for one in slices_of(db, case.id)])


def scan_from(blobs: Blobs, case: Case, rows: Sequence[SliceRow]) -> scan.Scan:
    """Its slices load a few at a time, and need no session. Slices that were lost stay lost."""
    geometry = case.scan["geometry"]
    spacing = geometry["spacing"]
    return scan.Scan(
        name=rows[0]["file"],
        kind=case.scan["kind"],
        count=len(rows),
        slices=partial(load_slices, blobs, rows),
        files=tuple(dict.fromkeys(row["file"] for row in rows)),
        details=details_of(case),
        geometry=scan.Geometry(
            tuple(geometry["positions"]), geometry["thickness"], (spacing[0], spacing[1]) if spacing else None
        ),
        oriented=case.scan["oriented"],
        synthetic=case.synthetic,
        suitability=case.lung_rank,
        lost=case.scan["unread"],
        acquisitions=tuple(case.scan.get("acquisitions", ())),
        uid_per_slice=case.scan.get("uid_per_slice", False),
    )


def _placement(stored: Any) -> scan.Placement | None:
    return scan.Placement(*map(tuple, stored)) if stored else None
