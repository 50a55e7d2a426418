"""From the files of an upload to scans whose slices decode on demand."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from drapnet.files import limits, series
from drapnet.files.formats import ACCEPTED
from drapnet.files.frames import Header, too_many_frames
from drapnet.files.isolation import MAX_DECODERS, decoders
from drapnet.files.scan import Details, Geometry, Reading, Scan, Skipped, Slice, Source, Unreadable
from drapnet.files.series import Member
from drapnet.files.sources import sources_from
from drapnet.files.suitability import suitability
from drapnet.files.unpack import Item, unpack

T = TypeVar("T")
R = TypeVar("R")

_THREADS = max(1, min(MAX_DECODERS, (os.cpu_count() or 1) // 2))

_PIXELS_AHEAD = 32 * 512 * 512
"""Enough for the next batch to be decoded while the model works on this one."""


def read(sources: Iterable[Source], one_case: bool = False) -> Reading:
    """Read the headers and sort the files into cases. With `one_case`, all loose pictures form one."""
    members: list[Member] = []
    skipped: list[Skipped] = []
    with closing(_ahead(_members, unpack(sources), depth=8)) as files:
        for found, left_out in files:
            members += found
            skipped += left_out
            if len(members) > limits.MAX_UPLOAD_FRAMES:
                limit = f"the limit of {limits.MAX_UPLOAD_FRAMES:,} frames"
                reason = f"The upload holds more than {limit}. Send it in parts."
                return Reading([], [Skipped(members[0].file.name, "too_large", reason)])

    scans = []
    for case in series.group(members, one_case):
        if len(case) > limits.MAX_FRAMES:
            skipped.append(too_many_frames(len(case)).skipped(case[0].file.name))
            continue
        distinct, repeats = _without_repeats(series.in_order(case))
        skipped += repeats
        scans += [_scan(stack) for stack in series.separate(distinct) if stack]
    scans.sort(key=lambda scan: scan.name)
    skipped.sort(key=lambda item: (item.file, item.code, item.reason))
    return Reading(scans, skipped)


def read_slice(path: Path | str) -> Slice:
    """The slice in one file, or the middle one of a volume, exactly as an upload would give it."""
    found = [_members(item) for item in unpack(sources_from([path]))]
    members = series.in_order([member for some, _ in found for member in some])
    problems = [problem for _, some in found for problem in some]
    result = _decode(members[len(members) // 2]) if members else next(iter(problems), None)
    if isinstance(result, Slice):
        return result
    raise Unreadable(result.code, result.reason) if result else Unreadable("empty", ACCEPTED)


def read_details(path: Path | str) -> Details | None:
    """What one file says of its patient, with no pixel decoded. None if it holds nothing that we read."""
    for item in unpack(sources_from([path])):
        if not isinstance(item, Skipped) and item[1] != "dicom":
            return Details()
        for member in _members(item)[0]:
            return member.header.details
    return None


def warm_up() -> None:
    """Start a decoder process now, so that the first upload does not wait for one."""
    decoders.warm_up()


def _members(item: Item) -> tuple[list[Member], list[Skipped]]:
    if isinstance(item, Skipped):
        return [], [item]
    file, kind = item
    try:
        header: Header = decoders.ask(("header", kind), file)
    except Unreadable as refusal:
        return [], [refusal.skipped(file.name)]
    left_out = header.left_out
    partly = [Skipped(file.name, left_out.code, f"Some frames are left out. {left_out}")] if left_out else []
    return [Member(file, header, frame) for frame in header.frames], partly


def _without_repeats(members: list[Member]) -> tuple[list[Member], list[Skipped]]:
    """Only frames that share a position are decoded for this, which in most scans is none."""
    kept, skipped = [], []
    for rivals in series.at_one_place(members):
        if len(rivals) == 1:
            kept += rivals
            continue
        by_hash: dict[str, Member] = {}
        for member, result in zip(rivals, _slices(rivals), strict=True):
            if isinstance(result, Skipped):
                skipped.append(result)
            elif by_hash.setdefault(result.hash, member) is not member:
                reason = "It repeats a slice of the same scan, which is read once."
                skipped.append(Skipped(member.file.name, "duplicate", reason))
        if rivals[0].frame.position is None or len(rivals) == len(members):
            kept += by_hash.values()
        else:
            kept += [by_hash[digest] for digest in sorted(by_hash)]
    return kept, list(dict.fromkeys(skipped))


def _scan(members: list[Member]) -> Scan:
    first = members[0]
    positions = tuple(member.frame.position for member in members if member.frame.position is not None)
    # An anonymiser that sets every position to zero has left none.
    if len(members) > 1 and len(set(positions)) == 1:
        positions = ()
    middle = members[len(members) // 2].frame
    geometry = Geometry(positions, middle.thickness, middle.spacing)
    return Scan(
        name=first.file.name,
        kind=first.header.kind,
        count=len(members),
        slices=partial(_slices, members),
        files=tuple(dict.fromkeys(member.file.name for member in members)),
        details=first.header.details,
        geometry=geometry,
        oriented=all(member.frame.oriented for member in members),
        synthetic=any(member.header.synthetic for member in members),
        suitability=suitability(first.header.details, geometry, first.header.derived),
    )


def _slices(members: list[Member]) -> Iterator[Slice | Skipped]:
    largest = max(rows * columns for rows, columns in (member.frame.shape for member in members))
    return _ahead(_decode, members, depth=min(32, max(1, _PIXELS_AHEAD // largest)))


def _decode(member: Member) -> Slice | Skipped:
    frame = member.frame
    try:
        pixels, digest = decoders.ask(("decode", frame.recipe), member.file)
    except Unreadable as refusal:
        return refusal.skipped(member.file.name)
    return Slice(
        pixels.values,
        pixels.units,
        member.file.name,
        digest,
        frame=frame.index,
        sop_uid=member.header.sop_uid,
        sop_class_uid=member.header.sop_class_uid,
        position=frame.position,
        spacing=frame.spacing,
        thickness=frame.thickness,
        colour=pixels.colour,
        placement=frame.placement,
    )


def _ahead(work: Callable[[T], R], items: Sequence[T], depth: int) -> Generator[R, None, None]:
    """`map`, with up to `depth` results made in the background before they are asked for."""
    if len(items) <= 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(_THREADS if len(items) >= 64 else 1, "reading")
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
