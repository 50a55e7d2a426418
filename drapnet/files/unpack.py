"""Turn an upload into its image files: open zips and gzips, within the limits."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from drapnet.files import limits
from drapnet.files.formats import ACCEPTED, HEAD, Format, is_clutter, sniff
from drapnet.files.scan import Skipped, Source, Unreadable
from drapnet.files.spool import Spool, Stored

Item = tuple[Stored, Format] | Skipped

_ALL = 2**62

_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError, NotImplementedError)

# Java programs, such as the viewer on a patient's disc, and office documents are zips too.
_PROGRAM_MARKS = ("META-INF/MANIFEST.MF", "[Content_Types].xml")

# Room for `MAX_FILES` long paths. zipfile loads the whole directory before anything can be counted.
_MAX_ZIP_DIRECTORY = 12 * limits.MEGABYTE


class PastLimit(Unreadable):
    """Refuses the whole of what the sender sent, since part of a scan could pass for all of it."""


def unpack(sources: Iterable[Source]) -> list[Item]:
    sources = sorted(sources, key=lambda source: source.name)
    if len(sources) > limits.MAX_FILES:
        return [_too_many_files().skipped(sources[0].name)]
    unpacker = _Unpacker(files=len(sources))
    items: list[Item] = []
    for source in sources:
        if is_clutter(source.name):
            continue
        try:
            found = list(unpacker.source(source))
        except Unreadable as refusal:
            found = [refusal.skipped(source.name)]
        items += found
        if unpacker.received > limits.MAX_BYTES:
            return [_too_many_bytes().skipped(source.name)]
    return items or [_nothing_inside().skipped(source.name) for source in sources]


class _Unpacker:
    def __init__(self, files: int) -> None:
        self.files = files
        self.received = 0
        self._unpacked = 0
        self._allowance = limits.FREE_EXPANSION
        self._spool = Spool()

    def source(self, source: Source) -> Iterator[Item]:
        try:
            file = source.open()
        except (FileNotFoundError, PermissionError, NotADirectoryError):
            reason = "The file does not exist or may not be opened. Check its path and permissions."
            raise Unreadable("unreadable", reason) from None
        with file:
            on_disk = isinstance(getattr(file, "raw", file), io.FileIO)
            offset, size = source.span or (0, os.fstat(file.fileno()).st_size if on_disk else _ALL)
            if offset:
                file.seek(offset)
            head = file.read(min(HEAD, size))
            kind = sniff(head)
            if on_disk:
                stored = Stored.in_place(source.name, source.open, offset, size)
            else:
                stored = self._spool.keep(source.name, chain([head], _chunks(file, size - len(head))))
        self.received += stored.size
        self._allowance += limits.MAX_EXPANSION * stored.size
        if self.received <= limits.MAX_BYTES:
            yield from self._contents(stored, kind, depth=0)

    def _contents(self, stored: Stored, kind: Format, depth: int) -> Iterator[Item]:
        if kind not in ("zip", "gzip"):
            yield stored, kind
            return
        if depth >= limits.MAX_NESTING:
            reason = f"Archives are nested deeper than the limit of {limits.MAX_NESTING}. Unpack them first."
            raise Unreadable("too_deep", reason)
        with stored.extent() as extent, extent.open() as file:
            try:
                if kind == "zip":
                    yield from self._zip(stored.name, file, depth + 1)
                else:
                    yield from self._member(stored.name, gzip.GzipFile(fileobj=file), depth + 1)
            except _DAMAGE:
                raise _damaged() from None

    def _zip(self, name: str, file: io.BufferedReader, depth: int) -> Iterator[Item]:
        archive = zipfile.ZipFile(_ShortReads(file.raw))
        members = [m for m in archive.infolist() if m.filename[-1:] != "/" and not is_clutter(m.filename)]
        if not members:
            raise _nothing_inside()
        if any(member.filename in _PROGRAM_MARKS for member in members):
            raise Unreadable("unsupported", f"This is a program or an office document. {ACCEPTED}")
        if self.files + len(members) - 1 > limits.MAX_FILES:
            raise _too_many_files()
        self._check(self._unpacked + sum(member.file_size for member in members))
        self.files += len(members) - 1
        for member in sorted(members, key=lambda member: member.filename):
            path = f"{name}/{_tidy(member.filename)}"
            try:
                with _open_member(archive, member) as content:
                    yield from self._member(path, content, depth)
            except PastLimit:
                raise
            except Unreadable as refusal:
                yield refusal.skipped(path)
            except _DAMAGE:
                yield _damaged().skipped(path)

    def _member(self, name: str, content: IO[bytes] | gzip.GzipFile, depth: int) -> Iterator[Item]:
        head = content.read(HEAD)
        kind = sniff(head)
        stored = self._spool.keep(name, self._counted(chain([head], _chunks(content))))
        yield from self._contents(stored, kind, depth)

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._unpacked += len(chunk)
            self._check(self._unpacked)
            yield chunk

    def _check(self, unpacked: int) -> None:
        if unpacked > limits.MAX_BYTES:
            raise _too_many_bytes()
        if unpacked > self._allowance:
            raise PastLimit(
                "too_large",
                f"The archive unpacks to more than the limit of {limits.MAX_EXPANSION} times its size, "
                "which no CT scan does. Send the image files themselves.",
            )


class _ShortReads(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > _MAX_ZIP_DIRECTORY:
            raise _too_many_files()
        return super().read(size)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise Unreadable("encrypted", "The zip has a password. Unpack it, and send the files.")
    # zipfile inflates the other methods with no bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = zipfile.compressor_names.get(member.compress_type, "an unknown method")  # type: ignore[attr-defined]
        reason = f"The zip is compressed with {method}. Unpack it, and send the files or an ordinary zip."
        raise Unreadable("unsupported", reason)
    if not 0 <= member.header_offset < _ALL:
        raise _damaged()
    return archive.open(member)


def _chunks(file: IO[bytes] | gzip.GzipFile, size: int = _ALL) -> Iterator[bytes]:
    while size > 0 and (chunk := file.read(min(size, limits.MEGABYTE))):
        size -= len(chunk)
        yield chunk


def _tidy(path: str) -> str:
    """A member's path as text to show, with nothing in it that could lead out of a folder."""
    parts = path.replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))[-400:]


def _damaged() -> Unreadable:
    return Unreadable("damaged", "The archive is damaged or cut short. Pack or copy it again.")


def _nothing_inside() -> Unreadable:
    return Unreadable("not_image", f"There is no image in it. {ACCEPTED}")


def _too_many_files() -> PastLimit:
    reason = f"The upload holds more than the limit of {limits.MAX_FILES:,} files. Send it in parts."
    return PastLimit("too_many_files", reason)


def _too_many_bytes() -> PastLimit:
    size = f"{limits.MAX_BYTES / limits.GIGABYTE:g} GB"
    return PastLimit("too_large", f"The upload is over the limit of {size}, once unpacked. Send it in parts.")
