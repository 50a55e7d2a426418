"""Extract zip and 7z members, in a decoder process: their codecs may hang, crash or hoard memory too."""

import copy
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from drapnet.files import limits
from drapnet.files.scan import Unreadable
from drapnet.files.spool import Extent

DEFLATE64 = 9
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, DEFLATE64, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


class Slot(NamedTuple):
    """Where in the target an archive's member goes."""

    member: int
    start: int
    size: int


class _Writer:
    """Fills one slot, and never writes beyond it."""

    def __init__(self, target: Extent, slot: Slot) -> None:
        self._target, self._slot = target, slot
        self._written = 0

    @property
    def full(self) -> bool:
        return self._written == self._slot.size

    def write(self, chunk: bytes | bytearray) -> int:
        if self._written + len(chunk) > self._slot.size:
            raise ValueError("A member is larger than its archive declares.")
        rest = memoryview(chunk)
        while rest:
            at = self._target.offset + self._slot.start + self._written
            try:
                count = os.pwrite(self._target.descriptor, rest, at)
            except OSError as error:
                raise TargetError(error.errno, error.strerror) from None
            self._written += count
            rest = rest[count:]
        return len(chunk)


class TargetError(OSError):
    """Our own disk has failed, which is no fault of the archive."""


def from_zip(extent: Extent, target: Extent, slots: list[Slot]) -> list[int]:
    """Returns the members that are damaged."""
    archive = zipfile.ZipFile(extent.open())
    members, failed = archive.infolist(), []
    for slot in slots:
        writer = _Writer(target, slot)
        try:
            for chunk in _unzipped(archive, members[slot.member]):
                writer.write(chunk)
            whole = writer.full
        except TargetError:
            raise
        except Exception:
            whole = False
        if not whole:
            failed.append(slot.member)
    return failed


def _unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.compress_type != DEFLATE64:
        with archive.open(member) as content:
            yield from iter(lambda: content.read(limits.MEGABYTE), b"")
        return
    import inflate64

    # zipfile lacks this method, which Windows uses for large folders, but it can give the packed bytes.
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    inflater, checksum = inflate64.Inflater(), 0
    with archive.open(stored) as content:
        while packed := content.read(8 * 1024):
            yield (chunk := inflater.inflate(packed))
            checksum = zlib.crc32(chunk, checksum)
    if checksum != member.CRC:
        raise zipfile.BadZipFile


def list_7z(extent: Extent) -> list[tuple[str, int]]:
    """The name and size of each file."""
    import py7zr

    try:
        with py7zr.SevenZipFile(extent.open()) as archive:
            if not archive.needs_password():
                return [(file.filename, file.uncompressed) for file in archive.list() if file.is_file]
    except py7zr.PasswordRequired:
        pass
    raise Unreadable("encrypted", "The archive has a password. Unpack it, and send the files.")


def from_7z(extent: Extent, target: Extent, slots: list[Slot]) -> list[int]:
    """Members are compressed together, so damage to one is damage to all."""
    import py7zr
    from py7zr.io import NullIO, WriterFactory

    class Member(_Writer, NullIO):
        def __init__(self, slot: Slot) -> None:
            _Writer.__init__(self, target, slot)

    class Members(WriterFactory):
        def create(self, filename: str) -> Member:
            return writers[int(filename.rpartition("/")[2])]

    writers = {slot.member: Member(slot) for slot in slots}
    file: IO[bytes] = extent.open()
    with py7zr.SevenZipFile(file) as archive:
        # Numbers for names: the sender's may repeat, or climb out of the folder, which py7zr refuses.
        for number, member in enumerate(member for member in archive.files if member.is_file):
            member.file_properties()["filename"] = str(number)
        try:
            archive.extract(targets=[str(number) for number in writers], factory=Members())
        except py7zr.UnsupportedCompressionMethodError:
            reason = "The archive is compressed with an unusual method. Unpack it, and send the files."
            raise Unreadable("unsupported", reason) from None
    return [member for member, writer in writers.items() if not writer.full]
