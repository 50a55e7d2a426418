"""List the files in a zip, 7z or tar, and bring them to where a decoder process can read them."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import accumulate
from typing import NamedTuple

from drapnet.files import limits
from drapnet.files.extraction import ZIP_METHODS, Slot
from drapnet.files.formats import ACCEPTED, Format, is_clutter
from drapnet.files.isolation import decoders
from drapnet.files.parallel import ahead
from drapnet.files.scan import Unreadable
from drapnet.files.spool import Spool, Stored

# Java programs, such as the viewer on a patient's disc, and office documents are zips too.
_PROGRAM_MARKS = ("META-INF/MANIFEST.MF", "[Content_Types].xml")

# Room for `MAX_FILES` long paths. zipfile loads the whole directory before anything can be counted.
_MAX_DIRECTORY = 12 * limits.MEGABYTE

_BATCH_BYTES = 8 * limits.MEGABYTE
_MOST_BATCHES = 64
"""Each batch reads the zip's directory again."""


class PastLimit(Unreadable):
    """Refuses the whole of what the sender sent, since part of a scan could pass for all of it."""


class Entry(NamedTuple):
    name: str
    size: int
    place: int
    """Its number in a zip or 7z, or where it starts in a tar."""
    refusal: Unreadable | None = None


def entries(archive: Stored, kind: Format) -> list[Entry]:
    listed = sorted(_LISTERS[kind](archive), key=lambda entry: entry.name)
    if any(entry.name in _PROGRAM_MARKS for entry in listed):
        raise Unreadable("unsupported", f"This is a program or an office document. {ACCEPTED}")
    return [entry._replace(name=_tidy(entry.name)) for entry in listed if not is_clutter(entry.name)]


def extract(
    archive: Stored, kind: Format, listed: list[Entry], spool: Spool
) -> Iterator[tuple[str, Stored | Unreadable]]:
    """Each entry's full name, and its content or why it has none."""
    if kind == "tar":
        holder, failed, starts = archive, set(), {entry.place: entry.place for entry in listed}
    else:
        wanted = sorted((entry.place, entry.size) for entry in listed if not entry.refusal)
        ends = accumulate(size for _, size in wanted)
        slots = [Slot(place, end - size, size) for (place, size), end in zip(wanted, ends, strict=True)]
        holder = spool.reserve(archive.name, sum(slot.size for slot in slots))
        failed, starts = _fill(archive, kind, holder, slots), {slot.member: slot.start for slot in slots}
    for entry in listed:
        name = f"{archive.name}/{entry.name}"
        refusal = damaged_archive() if entry.place in failed else entry.refusal
        yield name, refusal or holder.part(name, starts[entry.place], entry.size)


def _fill(archive: Stored, kind: Format, holder: Stored, slots: list[Slot]) -> set[int]:
    """A zip's members are compressed one by one, so several decoders share them."""
    count = min(holder.size // _BATCH_BYTES + 1, _MOST_BATCHES, len(slots)) if kind == "zip" else 1
    batches = [slots[start::count] for start in range(count)]

    def fill(batch: list[Slot]) -> list[int]:
        return decoders.ask((f"from_{kind}", batch), archive, holder)

    threads = decoders.worth_asking(len(slots))
    with closing(ahead(fill, batches, threads, depth=count)) as failures:
        return {member for failed in failures for member in failed}


def _zip_entries(archive: Stored) -> list[Entry]:
    with archive.extent() as extent, extent.open() as file:
        members = zipfile.ZipFile(_ShortReads(file.raw)).infolist()
    return [
        Entry(member.filename, member.file_size, place, _why_not(member))
        for place, member in enumerate(members)
        if not member.filename.endswith(("/", "\\"))
    ]


def _why_not(member: zipfile.ZipInfo) -> Unreadable | None:
    if member.flag_bits & 1:
        return Unreadable("encrypted", "The zip has a password. Unpack it, and send the files.")
    if member.compress_type not in ZIP_METHODS:
        method = zipfile.compressor_names.get(member.compress_type, "an unknown method")  # type: ignore[attr-defined]
        reason = f"The zip is compressed with {method}. Unpack it, and send the files or an ordinary zip."
        return Unreadable("unsupported", reason)
    return None


def _7z_entries(archive: Stored) -> list[Entry]:
    # 7-Zip packs programs, such as a disc's viewer, with a filter that py7zr lacks.
    program = Unreadable("unsupported", f"This is a program. {ACCEPTED}")
    return [
        Entry(name, size, place, program if name.lower().endswith((".exe", ".dll")) else None)
        for place, (name, size) in enumerate(decoders.ask(("list_7z",), archive))
    ]


def _tar_entries(archive: Stored) -> list[Entry]:
    """A tar has no directory, so one that is cut short can't tell what it has lost."""
    listed = []
    with archive.extent() as extent, extent.open() as file:
        with tarfile.TarFile(fileobj=_ShortReads(file.raw), encoding="utf-8", errors="replace") as tar:
            for count, member in enumerate(tar):
                if count > 2 * limits.MAX_FILES:
                    raise too_many_files()
                if member.isreg() and not member.issparse():
                    listed.append(Entry(member.name, member.size, member.offset_data))
            end = extent.read(tar.offset, tarfile.BLOCKSIZE)
        if end != bytes(tarfile.BLOCKSIZE):
            raise damaged_archive()
    return listed


_LISTERS: dict[Format, Callable[[Stored], list[Entry]]] = {
    "zip": _zip_entries,
    "7z": _7z_entries,
    "tar": _tar_entries,
}
ARCHIVES = tuple(_LISTERS)


class _ShortReads(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > _MAX_DIRECTORY:
            raise too_many_files()
        return super().read(size)


def _tidy(path: str) -> str:
    """A member's path as text to show, with nothing in it that could lead out of a folder."""
    parts = path.replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))[-400:]


def damaged_archive() -> Unreadable:
    return Unreadable("damaged", "The archive is damaged or cut short. Pack or copy it again.")


def too_many_files() -> PastLimit:
    reason = f"The upload holds more than the limit of {limits.MAX_FILES:,} files. Send it in parts."
    return PastLimit("too_many_files", reason)
