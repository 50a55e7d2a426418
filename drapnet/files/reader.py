"""From the files of an upload to scans whose slices decode on demand."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from drapnet.files import limits, series
from drapnet.files.formats import ACCEPTED
from drapnet.files.frames import Header, Pixels, too_many_frames
from drapnet.files.isolation import decoders
from drapnet.files.losses import Losses
from drapnet.files.members import Member
from drapnet.files.messages import MOST_FILES
from drapnet.files.parallel import ahead_in_batches
from drapnet.files.scan import Details, Geometry, Reading, Scan, Skipped, Slice, Source, Unreadable
from drapnet.files.sources import sources_from
from drapnet.files.spool import Stored
from drapnet.files.suitability import suitability
from drapnet.files.unpack import Item, unpack

_SLICES_AHEAD = 32
"""Of 512×512. Enough for the next batch to be decoded while the model works on this one."""


def read(sources: Iterable[Source], one_case: bool = False) -> Reading:
    """Read the headers and sort the files into cases. With `one_case`, all loose pictures form one."""
    members: list[Member] = []
    skipped: list[Skipped] = []
    items = unpack(sources)
    threads = decoders.worth_asking(len(items))
    with closing(
        ahead_in_batches(_read_headers, items, threads, 2 * MOST_FILES * threads, MOST_FILES)
    ) as files:
        for found, left_out in files:
            members += found
            skipped += left_out
            if len(members) > limits.MAX_UPLOAD_FRAMES:
                limit = f"the limit of {limits.MAX_UPLOAD_FRAMES:,} frames"
                reason = f"The upload holds more than {limit}. Send it in parts."
                return Reading([], [Skipped(members[0].file.name, "too_large", reason)])

    stacks: list[list[Member]] = []
    for case in series.group((member for member in members if not member.header.cut_short), one_case):
        if len(case) > limits.MAX_FRAMES:
            skipped.append(too_many_frames(len(case)).skipped(case[0].file.name))
            continue
        distinct, repeats = _without_repeats(series.in_order(case))
        skipped += repeats
        stacks += [stack for stack in series.separate(distinct) if stack]
    cut_short = [member for member in members if member.header.cut_short]
    told = {member.file.name for member in cut_short}
    losses = Losses(cut_short, (file for file in skipped if file.file not in told), stacks)
    scans = sorted((_scan(stack, losses.of(stack)) for stack in stacks), key=lambda scan: scan.name)
    skipped.sort(key=lambda item: (item.file, item.code, item.reason))
    return Reading(scans, skipped)


def read_slice(path: Path | str) -> Slice:
    """The slice in one file, or the middle one of a volume, exactly as an upload would give it."""
    found = [_read_headers([item])[0] for item in unpack(sources_from([path]))]
    members = series.in_order([member for some, _ in found for member in some if not member.header.cut_short])
    problems = [problem for _, some in found for problem in some]
    result = _decode([members[len(members) // 2]])[0] if members else next(iter(problems), None)
    if isinstance(result, Slice):
        return result
    raise Unreadable(result.code, result.reason) if result else Unreadable("empty", ACCEPTED)


def read_details(path: Path | str) -> Details | None:
    """What one file says of its patient, with no pixel decoded. None if it holds nothing that we read."""
    for item in unpack(sources_from([path])):
        if not isinstance(item, Skipped) and item[1] != "dicom":
            return Details()
        for member in _read_headers([item])[0][0]:
            return member.header.details
    return None


def warm_up() -> None:
    """Start the decoder processes now, so that the first upload does not wait for them."""
    decoders.warm_up()


def _read_headers(items: Sequence[Item]) -> list[tuple[list[Member], list[Skipped]]]:
    files = [item for item in items if not isinstance(item, Skipped)]
    headers = iter(decoders.ask_each([(("header", kind), file) for file, kind in files]))
    return [([], [item]) if isinstance(item, Skipped) else _members(item[0], next(headers)) for item in items]


def _members(file: Stored, header: Header | Unreadable) -> tuple[list[Member], list[Skipped]]:
    if isinstance(header, Unreadable):
        return [], [header.skipped(file.name)]
    left_out = header.left_out
    partly = [Skipped(file.name, left_out.code, f"Some frames are left out. {left_out}")] if left_out else []
    problems = [header.cut_short.skipped(file.name)] if header.cut_short else partly
    return [Member(file, header, frame) for frame in header.frames], problems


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


def _scan(members: list[Member], lost: int) -> Scan:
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
        lost=lost,
        acquisitions=tuple(sorted({member.frame.acquisition for member in members})),
        uid_per_slice=any(
            member.header.details.series_uid != first.header.details.series_uid for member in members
        ),
    )


def _slices(members: list[Member]) -> Iterator[Slice | Skipped]:
    largest = max(rows * columns for rows, columns in (member.frame.shape for member in members))
    threads = decoders.worth_asking(len(members))
    slices = max(_SLICES_AHEAD, 8 * threads)
    depth = min(slices, max(1, slices * 512 * 512 // largest))
    return ahead_in_batches(_decode, members, threads, depth, MOST_FILES)


def _decode(members: Sequence[Member]) -> list[Slice | Skipped]:
    answers = decoders.ask_each([(("decode", member.frame.recipe), member.file) for member in members])
    return [
        answer.skipped(member.file.name) if isinstance(answer, Unreadable) else _slice(member, *answer)
        for member, answer in zip(members, answers, strict=True)
    ]


def _slice(member: Member, pixels: Pixels, digest: str) -> Slice:
    frame = member.frame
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
