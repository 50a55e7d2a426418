"""Bytes on local disk, which a decoder process can be handed without a copy."""

import io
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO, Any, NamedTuple


class Extent(NamedTuple):
    """A run of bytes in an open file."""

    descriptor: int
    offset: int
    size: int

    def open(self) -> io.BufferedReader:
        """The run as a file of its own."""
        return io.BufferedReader(_Window(self), 16 * 1024)

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self.descriptor, max(0, min(size, self.size - start)), self.offset + start)


@dataclass(frozen=True, eq=False)
class Stored:
    """One file of an upload. It holds no descriptor of its own until `extent` is entered."""

    name: str
    size: int
    extent: Callable[[], AbstractContextManager[Extent]]

    @classmethod
    def in_place(cls, name: str, open_file: Callable[[], IO[bytes]], offset: int, size: int) -> "Stored":
        @contextmanager
        def extent() -> Iterator[Extent]:
            with open_file() as file:
                yield Extent(file.fileno(), offset, size)

        return cls(name, size, extent)


class Spool:
    """One temporary file for all that an upload unpacks to.

    It has no name, so a path in a zip leads nowhere, and a killed worker leaves no patient's scan behind.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def keep(self, name: str, chunks: Iterable[bytes]) -> Stored:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - open for as long as a scan refers to it
            weakref.finalize(self, self._file.close)
        offset = self._file.tell()
        try:
            self._file.writelines(chunks)
        except BaseException:
            self._file.seek(offset)
            self._file.truncate()
            raise
        self._file.flush()
        extent = Extent(self._file.fileno(), offset, self._file.tell() - offset)
        return Stored(name, extent.size, lambda: self._lend(extent))

    @contextmanager
    def _lend(self, extent: Extent) -> Iterator[Extent]:
        yield extent


class _Window(io.RawIOBase):
    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._extent.size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._extent.read(self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
