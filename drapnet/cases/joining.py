"""One scan from a case's stored slices and a new part of it. The originals are gone by then."""

from dataclasses import replace
from functools import partial

from drapnet.cases.matching import Match
from drapnet.cases.same_scan import Stack
from drapnet.cases.scans import load_slices
from drapnet.files.scan import Geometry, Scan
from drapnet.files.suitability import suitability
from drapnet.store.blobs import Blobs


def joined_scan(blobs: Blobs, match: Match, new: Stack) -> Scan:
    """Its slices load a few at a time, and need no session."""
    old = match.stored
    rows = sorted([*match.kept, *new.slices], key=lambda row: -(row["position"] or 0))
    positions = tuple(row["position"] for row in rows if row["position"] is not None)
    geometry = Geometry(
        positions if new.placed else (), rows[len(rows) // 2]["thickness"], new.scan.geometry.spacing
    )

    # Each side's slices are taken to make up for those that the other lost.
    lost = max(0, old.lost - (len(rows) - len(old.slices)), new.lost - len(match.kept))
    other_uid = old.scan.details.series_uid != new.scan.details.series_uid
    return replace(
        new.scan,
        count=len(rows),
        slices=partial(load_slices, blobs, rows),
        details=old.scan.details if other_uid else new.scan.details,
        geometry=geometry,
        suitability=suitability(new.scan.details, geometry, derived=False),
        lost=lost,
        acquisitions=tuple(sorted({*old.scan.acquisitions, *new.scan.acquisitions})),
        uid_per_slice=other_uid or old.scan.uid_per_slice or new.scan.uid_per_slice,
    )
