"""Parse a DICOM file as far as its pixels, with or without a preamble."""

import io
import re
import struct
import zlib
from functools import cache, lru_cache
from typing import Any, BinaryIO, NamedTuple

from pydicom import uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import STR_VR

from drapnet.files import limits
from drapnet.files.frames import damaged
from drapnet.files.scan import Unreadable
from drapnet.files.spool import Extent

_PIXEL_DATA = 0x7FE00010
_UNDEFINED_LENGTH = 0xFFFFFFFF
_LONGEST_TEXT = 1024
_PLAIN = re.compile(rb"[ -<>-~]*\0*")
"""Without `=`, which pydicom strips from the end of a name."""


class Deflated(NamedTuple):
    """Where a file's deflated part starts, and a checksum by which to know it again."""

    start: int
    checksum: tuple[int, int]


class DicomFile(NamedTuple):
    meta: Dataset
    tags: Dataset
    syntax: str
    deflated: Deflated | None
    pixels_at: int | None
    """Where the pixel data's value starts in `body`, if there is any."""
    pixels_size: int | None
    """None when the pixel data is encapsulated."""


def parse(extent: Extent) -> DicomFile:
    file = body(extent, None)
    head = extent.read(0, 132)
    file.seek(132 if head[128:] == b"DICM" else 4 if head[:4] == b"DICM" else 0)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    syntax = str(meta.get("TransferSyntaxUID") or "")
    if not syntax:
        big = extent.read(file.tell(), 2) == b"\0\x08"
        syntax = uid.ExplicitVRBigEndian if big else uid.ImplicitVRLittleEndian

    deflated = None
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        deflated = Deflated(file.tell(), (extent.size, _checksum(extent)))
        file = body(extent, deflated)

    little = syntax != uid.ExplicitVRBigEndian
    # pydicom finds out for itself whether the VRs are explicit, which files do get wrong.
    implicit = syntax == uid.ImplicitVRLittleEndian
    tags = read_dataset(file, implicit, little, stop_when=lambda tag, *_: int(tag) >= _PIXEL_DATA)

    at, element = file.tell(), file.read(12)
    order = "<" if little else ">"
    if len(element) < 12 or element[:4] != struct.pack(f"{order}HH", 0x7FE0, 0x0010):
        return DicomFile(meta, tags, str(syntax), deflated, None, None)
    length_at = 8 if element[4:6] in (b"OB", b"OW", b"UN") else 4
    (size,) = struct.unpack_from(f"{order}L", element, length_at)
    return DicomFile(
        meta, tags, str(syntax), deflated, at + length_at + 4, None if size == _UNDEFINED_LENGTH else size
    )


def body(extent: Extent, deflated: Deflated | None) -> BinaryIO:
    """The bytes that `DicomFile.pixels_at` counts in."""
    if deflated is not None:
        return io.BytesIO(_inflate(extent, deflated))
    # pydicom asks for its place in the file at every element, which is slow through a window.
    return io.BytesIO(extent.read(0, extent.size)) if extent.size <= limits.MEGABYTE else extent.open()


def value_of(tags: Dataset, keyword: str) -> Any:
    """One malformed element is no reason to refuse a file."""
    try:
        return tags.get(keyword) if _tag(keyword)[0] in tags else None
    except Exception:
        return None


def text_of(tags: Dataset, keyword: str) -> str:
    tag, kind = _tag(keyword)
    if (element := tags.get_item(tag, keep_deferred=True)) is None:
        return ""
    # pydicom's value classes would cost more than parsing the file, and the usual values need none of them.
    if isinstance(element, RawDataElement) and isinstance(value := element.value, bytes):
        if kind == "US" and len(value) == 2:
            return str(int.from_bytes(value, "little" if element.is_little_endian else "big"))
        if kind in STR_VR and len(value) <= _LONGEST_TEXT and (plain := _plain_text(value)) is not None:
            return plain
    if (value := value_of(tags, keyword)) is None:
        return ""
    text = "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
    text = text[:256]
    return (text if text.isprintable() else "".join(filter(str.isprintable, text))).strip()


def bytes_of(tags: Dataset, keyword: str) -> bytes:
    """An element as the file holds it. Ask before `text_of`, since pydicom keeps only what it decoded."""
    value = getattr(tags.get_item(_tag(keyword)[0], keep_deferred=True), "value", None)
    return value if isinstance(value, bytes) and len(value) <= _LONGEST_TEXT else b""


@cache
def _tag(keyword: str) -> tuple[BaseTag, str]:
    """The tag and its VR."""
    return Tag(keyword), dictionary_VR(keyword)


# The files of a series repeat nearly every value.
@lru_cache(maxsize=512)
def _plain_text(value: bytes) -> str | None:
    if not _PLAIN.fullmatch(value):
        return None
    text = value.decode().rstrip("\0")
    return ("\\".join(map(str.strip, text.split("\\"))) if "\\" in text else text)[:256].strip()


def _checksum(extent: Extent) -> int:
    checksum = 0
    for start in range(0, extent.size, limits.MEGABYTE):
        checksum = zlib.crc32(extent.read(start, limits.MEGABYTE), checksum)
    return checksum


# A multi-frame file would otherwise be inflated again for each of its frames.
@lru_cache(maxsize=1)
def _inflate(extent: Extent, deflated: Deflated) -> bytes:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    inflated = io.BytesIO()
    step = 16 * 1024
    for start in range(deflated.start, extent.size, step):
        inflated.write(inflater.decompress(extent.read(start, step)))
        if inflated.tell() > limits.MAX_DEFLATED:
            limit = f"{limits.MAX_DEFLATED // limits.MEGABYTE} MB"
            reason = f"The file inflates to over the limit of {limit}. Send it in another transfer syntax."
            raise Unreadable("too_large", reason)
        if inflater.eof:
            return inflated.getvalue()
    raise damaged("The file is cut short")
