"""Turn an upload into its image files: open archives and compressed volumes, within the limits."""

import io
import os
import posixpath
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain

from drapnet.files import archives, limits, streams
from drapnet.files.archives import ARCHIVES, PastLimit, damaged_archive, too_many_files
from drapnet.files.formats import ACCEPTED, HEAD, VOLUMES, Format, is_clutter, sniff
from drapnet.files.frames import damaged
from drapnet.files.grid import Grid
from drapnet.files.isolation import decoders
from drapnet.files.scan import Skipped, Source, Unreadable
from drapnet.files.spool import Spool, Stored

Item = tuple[Stored, Format | Grid] | Skipped
"""A volume comes as its plain voxels, with the header that describes them."""

_Found = tuple[Stored, Format] | Skipped

_ALL = 2**62

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, ValueError, NotImplementedError, RecursionError)


def unpack(sources: Iterable[Source]) -> list[Item]:
    sources = sorted(sources, key=lambda source: source.name)
    if len(sources) > limits.MAX_FILES:
        return [too_many_files().skipped(sources[0].name)]
    unpacker = _Unpacker(files=len(sources))
    found: list[_Found] = []
    for source in sources:
        if is_clutter(source.name):
            continue
        try:
            found += list(unpacker.source(source))
        except Unreadable as refusal:
            found.append(refusal.skipped(source.name))
        if unpacker.received > limits.MAX_BYTES:
            return [_too_many_bytes().skipped(source.name)]
    return unpacker.with_voxels(found) or [_nothing_inside().skipped(source.name) for source in sources]


class _Unpacker:
    def __init__(self, files: int) -> None:
        self.files = files
        self.received = 0
        self._unpacked = 0
        self._allowance = limits.FREE_EXPANSION
        self._spool = Spool()
        self._expanded: set[Stored] = set()

    def source(self, source: Source) -> Iterator[_Found]:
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
            kind = sniff(head, source.name)
            if on_disk:
                stored = Stored(source.name, size, source.open, offset)
            else:
                stored = self._spool.keep(source.name, chain([head], streams.chunks(file, size - len(head))))
        self.received += stored.size
        self._allowance += limits.MAX_EXPANSION * stored.size
        if self.received <= limits.MAX_BYTES:
            yield from self._contents(stored, kind, depth=0)

    def with_voxels(self, found: list[_Found]) -> list[Item]:
        """Give each volume's header its voxels, which may be compressed, or in a file beside it."""
        files = [one for one in found if not isinstance(one, Skipped)]
        by_name = {file.name.replace("\\", "/").casefold(): file for file, _ in files}
        items: list[Item] = [one for one in found if isinstance(one, Skipped)]
        taken = set()
        for file, kind in files:
            if kind not in VOLUMES:
                continue
            try:
                grid: Grid = decoders.ask(("grid", kind), file)
                taken.add(holder := _beside(file, grid.data_file, by_name) if grid.data_file else file)
                items.append(self._plain_voxels(file.name, holder, grid))
            except Unreadable as refusal:
                items.append(refusal.skipped(file.name))
        for file, kind in files:
            if kind not in VOLUMES and file not in taken:
                items.append(_no_header().skipped(file.name) if kind == "voxels" else (file, kind))
        return items

    def _plain_voxels(self, name: str, holder: Stored, grid: Grid) -> Item:
        if not grid.compression or (grid.data_file and holder in self._expanded):
            return holder.part(name, 0, holder.size), grid
        self._check(self._unpacked + grid.size)
        with holder.extent() as extent, extent.open() as file:
            file.seek(max(grid.start, 0))
            try:
                voxels = self._spool.keep(name, self._counted(streams.expanded(file, grid.compression)))
            except ValueError:
                raise damaged("The compressed voxels are damaged or cut short") from None
        return voxels, grid._replace(start=0)

    def _contents(self, stored: Stored, kind: Format, depth: int) -> Iterator[_Found]:
        if kind not in ARCHIVES and kind not in streams.COMPRESSED:
            yield stored, kind
            return
        if depth >= limits.MAX_NESTING:
            reason = f"Archives are nested deeper than the limit of {limits.MAX_NESTING}. Unpack them first."
            raise Unreadable("too_deep", reason)
        try:
            yield from (self._archive if kind in ARCHIVES else self._stream)(stored, kind, depth + 1)
        except _DAMAGE:
            raise damaged_archive() from None

    def _stream(self, stored: Stored, kind: Format, depth: int) -> Iterator[_Found]:
        with stored.extent() as extent, extent.open() as file:
            chunks = streams.expanded(file, kind)
            first = next(chunks, b"")
            kind = sniff(first[:HEAD], stored.name)
            content = self._spool.keep(stored.name, self._counted(chain([first], chunks)))
        self._expanded.add(content)
        # A compressed tar is one archive.
        yield from self._contents(content, kind, depth - (kind == "tar"))

    def _archive(self, stored: Stored, kind: Format, depth: int) -> Iterator[_Found]:
        entries = archives.entries(stored, kind)
        if not entries:
            raise _nothing_inside()
        if self.files + len(entries) - 1 > limits.MAX_FILES:
            raise too_many_files()
        if kind != "tar":
            self._count(sum(entry.size for entry in entries))
        self.files += len(entries) - 1
        for name, content in archives.extract(stored, kind, entries, self._spool):
            try:
                if isinstance(content, Unreadable):
                    raise content
                with content.extent() as extent:
                    head = extent.read(0, HEAD)
                yield from self._contents(content, sniff(head, name), depth)
            except PastLimit:
                raise
            except Unreadable as refusal:
                yield refusal.skipped(name)

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._count(len(chunk))
            yield chunk

    def _count(self, size: int) -> None:
        self._check(self._unpacked + size)
        self._unpacked += size

    def _check(self, unpacked: int) -> None:
        if unpacked > limits.MAX_BYTES:
            raise _too_many_bytes()
        if unpacked > self._allowance:
            raise PastLimit(
                "too_large",
                f"The archive unpacks to more than the limit of {limits.MAX_EXPANSION} times its size, "
                "which no CT scan does. Send the image files themselves.",
            )


def _beside(header: Stored, data_file: str, by_name: dict[str, Stored]) -> Stored:
    """Only among the files that were sent. A header may hold a path of the machine that wrote it."""
    folder, path = posixpath.dirname(header.name.replace("\\", "/")), data_file.replace("\\", "/")
    for name in (path, posixpath.basename(path)):
        if found := by_name.get(posixpath.normpath(posixpath.join(folder, name)).casefold()):
            return found
    reason = "This header's voxels are in another file, which is missing or unreadable. Send both together."
    raise Unreadable("unsupported", reason)


def _no_header() -> Unreadable:
    reason = f"This is not an image, or it is a volume's voxels without their .mhd or .nhdr file. {ACCEPTED}"
    return Unreadable("unsupported", reason)


def _nothing_inside() -> Unreadable:
    return Unreadable("not_image", f"There is no image in it. {ACCEPTED}")


def _too_many_bytes() -> PastLimit:
    size = f"{limits.MAX_BYTES / limits.GIGABYTE:g} GB"
    return PastLimit("too_large", f"The upload is over the limit of {size}, once unpacked. Send it in parts.")
