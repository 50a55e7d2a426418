"""Which slices of a data set's files carry their label. Most slices of an ill patient's scan look healthy."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.dataset import Row
from drapnet.files.reader import read, read_details
from drapnet.files.scan import Details, Scan, Slice, Unreadable
from drapnet.files.sources import sources_from
from drapnet.labels import CLEAR, HEALTHY
from drapnet.reading_room.teaching import CHOSEN_SLICES

MOST_PER_VOLUME = 16
"""Neighbouring slices teach much the same."""
CHOSEN_PICTURES = 20
"""More pictures of one patient than this are a whole scan, and not a choice of its slices."""
LEAST_PERCENT = 1.0
"""The share of a slice's lung that must be opaque before the slice can carry the name of a disease."""

NO_DISEASE = "Its mask or its `lesion` column says that it shows no disease."
NONE_FOUND = (
    "It belongs to a whole ill scan, and the shipped model found no disease in it. "
    "Mark the slices that show disease: add a `lesion_mask`, `lesion` or `lesion_slices` column."
)


class Chosen(NamedTuple):
    slice: Slice
    lesions: NDArray[np.bool_] | None = None
    """(rows, columns): the data set's mask."""
    by_model: bool = False
    """Whether the shipped model chose it, since nobody had marked the scan's slices."""


class SliceChooser:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._in_whole_series = _in_whole_series(rows)

    def slices_of(self, row: Row) -> Iterator[Chosen]:
        """At least one slice of the row's file, or else `Unreadable` with the reason."""
        scan = _scan_in(row)
        if row.label in (HEALTHY, CLEAR):
            yield from map(Chosen, _spread(scan, range(scan.count)).values())
        elif row.lesion_mask:
            yield from _under_mask(scan, _scan_in(Row(row.lesion_mask, row.label)))
        elif (marked := _marked_slices(row, scan.count)) is not None:
            yield from map(Chosen, _spread(scan, marked).values())
        elif scan.count > CHOSEN_SLICES or row.file in self._in_whole_series:
            yield from (Chosen(one, by_model=True) for one in self._opaque_slices(scan))
        else:
            yield from map(Chosen, _spread(scan, range(scan.count)).values())

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        return Diagnoser()

    def _opaque_slices(self, scan: Scan) -> list[Slice]:
        """Those on which the opacity network and the ensemble agree. Each errs alone, in other places."""
        decoded: dict[int, Slice] = {}
        found = self._diagnoser.diagnose(scan, decoded.__setitem__)
        if not isinstance(found, CaseFinding):
            raise Unreadable(found.skipped[0].code, found.skipped[0].reason)
        # A nodule fills too little of a slice to pass the test of percent.
        with_lesion = {lesion.slice for lesion in found.lesions if found.finding == "abnormal"}
        opaque = [
            index
            for index, one in enumerate(found.slices)
            if one.lung
            and one.lung.label != HEALTHY
            and (index in with_lesion or (one.lung.opacity_percent or 0) >= LEAST_PERCENT)
        ]
        if not opaque:
            raise Unreadable("no_disease", NONE_FOUND)
        return [decoded[index] for index in _evenly(opaque)]


def _in_whole_series(rows: Sequence[Row]) -> set[Path]:
    """The files of long DICOM series, and of patients with a scan's worth of pictures.

    Where some are `clear`, someone has labelled them one by one, and is trusted.
    """
    series = defaultdict(list)
    for row in rows:
        if row.label != HEALTHY:
            series[row.patient or row.name, read_details(row.file) not in (None, Details())].append(row)
    return {
        row.file
        for (_, dicom), own in series.items()
        if len(own) > (CHOSEN_SLICES if dicom else CHOSEN_PICTURES) and all(row.label != CLEAR for row in own)
        for row in own
    }


def _scan_in(row: Row) -> Scan:
    reading = read(sources_from([row.file]), one_case=True)
    if not reading.scans:
        why = reading.skipped[0] if reading.skipped else None
        raise Unreadable(why.code, why.reason) if why else Unreadable("empty", "It holds no slice.")
    return max(reading.scans, key=lambda scan: (scan.suitability, scan.count))


def _marked_slices(row: Row, count: int) -> Sequence[int] | None:
    """By `lesion`, which is 1 or 0 for a slice, or `lesion_slices`, as in `26-38 51` from 0 at the head."""
    if count == 1 and (said := row.extra.get("lesion", "").lower()):
        if said in ("0", "0.0", "no", "false"):
            raise Unreadable("no_disease", NO_DISEASE)
        return [0]
    if not (listed := row.extra.get("lesion_slices")):
        return None
    spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", part) for part in re.split(r"[\s,;]+", listed)]
    ends = [(int(span[1]), int(span[2] or span[1])) for span in spans if span]
    if len(ends) < len(spans) or not all(first <= last < count for first, last in ends):
        raise Unreadable("damaged", "Its `lesion_slices` must name slices that it has, as in `26-38 51`.")
    return sorted({index for first, last in ends for index in range(first, last + 1)})


def _under_mask(scan: Scan, mask: Scan) -> Iterator[Chosen]:
    if mask.count != scan.count:
        raise Unreadable("damaged", f"Its lesion mask has {mask.count} slices, and it has {scan.count}.")
    lesions = {}
    for index, one in enumerate(mask.slices()):
        if not isinstance(one, Slice):
            raise Unreadable(one.code, f"Its lesion mask can't be read. {one.reason}")
        if one.pixels.any():
            lesions[index] = one.pixels != 0
    if not lesions:
        raise Unreadable("no_disease", NO_DISEASE)
    for index, one in _spread(scan, list(lesions)).items():
        if (shape := lesions[index].shape) != one.pixels.shape:
            raise Unreadable("damaged", f"Its lesion mask is {shape} pixels, and it is {one.pixels.shape}.")
        yield Chosen(one, lesions[index])


def _spread(scan: Scan, indices: Sequence[int]) -> dict[int, Slice]:
    wanted = set(_evenly(indices))
    decoded = {index: one for index, one in enumerate(scan.slices()) if index in wanted}
    slices = {index: one for index, one in decoded.items() if isinstance(one, Slice)}
    for one in decoded.values():
        if not slices and not isinstance(one, Slice):
            raise Unreadable(one.code, one.reason)
    return slices


def _evenly(indices: Sequence[int]) -> list[int]:
    count = min(len(indices), MOST_PER_VOLUME)
    return [indices[(2 * part + 1) * len(indices) // (2 * count)] for part in range(count)]
