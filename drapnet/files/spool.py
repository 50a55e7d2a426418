"""Bytes on local disk, which a decoder process can be handed without a copy."""

import io
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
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
    """One file of an upload: a run of bytes in a file on disk. It holds no descriptor of its own."""

    name: str
    size: int
    holder: Callable[[], AbstractContextManager[IO[bytes]]]
    offset: int

    @contextmanager
    def extent(self) -> Iterator[Extent]:
        with self.holder() as file:
            yield self.within(file)

    def within(self, holder: IO[bytes]) -> Extent:
        return Extent(holder.fileno(), self.offset, self.size)

    def part(self, name: str, start: int, size: int) -> "Stored":
        return Stored(name, size, self.holder, self.offset + start)


@contextmanager
def extents_of(files: Sequence[Stored]) -> Iterator[list[Extent]]:
    """Files that lie in one holder share its descriptor."""
    with ExitStack() as stack:
        opened = {holder: stack.enter_context(holder()) for holder in {file.holder for file in files}}
        yield [file.within(opened[file.holder]) for file in files]


class Spool:
    """One temporary file for all that an upload unpacks to.

    It has no name, so a path in a zip leads nowhere, and a killed worker leaves no patient's scan behind.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def keep(self, name: str, chunks: Iterable[bytes]) -> Stored:
        file = self._open()
        offset = file.tell()
        try:
            file.writelines(chunks)
        except BaseException:
            file.seek(offset)
            file.truncate()
            raise
        file.flush()
        return Stored(name, file.tell() - offset, self._lend, offset)

    def reserve(self, name: str, size: int) -> Stored:
        """Room for decoder processes to fill."""
        file = self._open()
        offset = file.tell()
        file.truncate(file.seek(offset + size))
        return Stored(name, size, self._lend, offset)

    def _open(self) -> IO[bytes]:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - open for as long as a scan refers to it
            weakref.finalize(self, self._file.close)
        return self._file

    def _lend(self) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(self._open())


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
