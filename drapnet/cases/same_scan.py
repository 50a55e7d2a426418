"""Whether slices that have just been read belong to a scan that is stored. It knows no database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from drapnet.cases.pixels import SliceRow
from drapnet.files.patients import is_placeholder, patient_key
from drapnet.files.scan import Details, Scan

Relation = Literal["repeat", "part"]

_PERSON = ("patient_id", "patient_name", "issuer", "birth_date", "sex", "age")
_TRAITS = (*_PERSON, "study_date", "series_number", "kernel")
_SHORTEST_UNIQUE_UID = 16
_SAME_PLACE_MM = 2


@dataclass(frozen=True)
class Stack:
    """A scan with its slices, from head to feet."""

    scan: Scan
    slices: Sequence[SliceRow]

    @property
    def keys(self) -> list[tuple[str, float | None]]:
        return [key_of(one) for one in self.slices]

    @property
    def placed(self) -> bool:
        return self.scan.kind == "dicom" and bool(self.scan.geometry.positions)

    @property
    def lost(self) -> int:
        return self.scan.lost + self.scan.count - len(self.slices)

    @property
    def span(self) -> tuple[float, float]:
        positions = self.scan.geometry.positions
        return min(positions), max(positions)


def key_of(one: SliceRow) -> tuple[str, float | None]:
    """What a slice is known by. UIDs may be empty, or equal for all."""
    return one["hash"], one["position"]


def has_unique_uid(details: Details) -> bool:
    """Anonymisers give every series a UID such as 1.2.3. A malformed one will do, if it is long."""
    return len(details.series_uid) >= _SHORTEST_UNIQUE_UID and not is_placeholder(details.series_uid)


def may_have_own_uids(stack: Stack) -> bool:
    """Whether its UIDs may be an anonymiser's for each slice, and so say nothing about the series."""
    return stack.scan.uid_per_slice or len(stack.slices) == 1


def relation(new: Stack, old: Stack) -> Relation | None:
    """`repeat` if `old` holds all of `new`, `part` if `new` adds to it, and None if they are two scans."""
    if new.scan.kind != old.scan.kind or new.scan.oriented != old.scan.oriented:
        return None
    if new.scan.kind != "dicom":
        same = sorted(new.keys) == sorted(old.keys) and new.scan.geometry.spacing == old.scan.geometry.spacing
        return "repeat" if same else None
    if not (_same_series(new, old) and _same_field_of_view(new, old)):
        return None
    shared = set(new.keys) & set(old.keys)
    if shared == set(new.keys):
        return "repeat"
    vouched = shared or patient_key(new.scan.details) or has_unique_uid(new.scan.details)
    return "part" if vouched and new.placed and old.placed and not _is_another_pass(new, old) else None


def _same_series(new: Stack, old: Stack) -> bool:
    ours, theirs = new.scan.details, old.scan.details
    if any(getattr(ours, trait) != getattr(theirs, trait) for trait in _TRAITS):
        return False
    same_visit = (ours.study_time, ours.series_description) == (theirs.study_time, theirs.series_description)
    if (ours.study_uid, ours.series_uid) == (theirs.study_uid, theirs.series_uid):
        return has_unique_uid(ours) or (same_visit and ours.accession == theirs.accession)
    # Two lone slices at one place are of two series, however alike they are.
    rivals = len(new.slices) == len(old.slices) == 1 and new.keys[0][1] == old.keys[0][1]
    anonymised = may_have_own_uids(new) and may_have_own_uids(old) and not rivals
    return anonymised and same_visit and patient_key(ours) is not None


def _same_field_of_view(new: Stack, old: Stack) -> bool:
    ours, theirs = new.slices[0], old.slices[0]
    if (ours["rows"], ours["columns"]) != (theirs["rows"], theirs["columns"]):
        return False
    if round(ours["row_spacing"] or 0, 3) != round(theirs["row_spacing"] or 0, 3):
        return False
    if not (ours["placement"] and theirs["placement"]):
        return True
    (corner, cosines, _), (their_corner, *_) = ours["placement"], theirs["placement"]
    # The corners of a tilted stack drift to the front or the back.
    axes = 1 if math.hypot(cosines[2], cosines[5]) > 0.01 else 2
    return math.dist(corner[:axes], their_corner[:axes]) <= _SAME_PLACE_MM


def _is_another_pass(new: Stack, old: Stack) -> bool:
    """Other pixels at one place, unless the slice was sent again, or another acquisition of one stretch."""
    stored = {one["position"]: one for one in old.slices}
    uids = {one["sop_uid"] for one in old.slices}
    uids_tell = None not in uids and len(uids) == len(old.slices)
    keys = set(old.keys)
    clashes = sum(
        not (uids_tell and one["sop_uid"] == stored[one["position"]]["sop_uid"])
        for one in new.slices
        if one["position"] in stored and key_of(one) not in keys
    )
    if clashes:
        # Neighbouring rotations of a step-and-shoot scan may share one position.
        return clashes > 1 or min(len(new.slices), len(old.slices)) < 3
    if not {one["thickness"] for one in new.slices} & {one["thickness"] for one in old.slices}:
        return True
    overlap = min(new.span[1], old.span[1]) > max(new.span[0], old.span[0])
    ours, theirs = set(new.scan.acquisitions), set(old.scan.acquisitions)
    # A scanner that numbers each rotation, or each slice, gives one pass many numbers.
    return overlap and len(ours) == len(theirs) == 1 and ours != theirs
