"""Expand one compressed stream, a megabyte at a time."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from typing import IO

from drapnet.files import limits

COMPRESSED = ("gzip", "bzip2", "xz")

_OPENERS = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_ALL = 2**62


def chunks(file: IO[bytes], size: int = _ALL) -> Iterator[bytes]:
    while size > 0 and (chunk := file.read(min(size, limits.MEGABYTE))):
        size -= len(chunk)
        yield chunk


def expanded(file: IO[bytes], compression: str) -> Iterator[bytes]:
    """Raises ValueError if the stream is damaged or cut short."""
    try:
        if compression == "zlib":
            yield from _inflated(file)
        else:
            yield from chunks(_OPENERS[compression](file))  # type: ignore[operator]
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        # gzip and bz2 report damage as an OSError too, but with no number.
        if getattr(error, "errno", None):
            raise
        raise ValueError from None


def _inflated(file: IO[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    while not inflater.eof:
        packed = inflater.unconsumed_tail or file.read(64 * 1024)
        chunk = inflater.decompress(packed, limits.MEGABYTE)
        if not (packed or chunk or inflater.eof):
            raise EOFError
        yield chunk
