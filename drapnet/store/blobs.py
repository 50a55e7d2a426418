"""Files by key, in a folder or in S3. A blob is whole and durable before anyone can see it."""

import os
import secrets
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from drapnet.errors import StorageAway

PROBES = "probes"


class Blobs(ABC):
    """Keys look like `cases/ID/pixels`, and are made by our code, never by a sender.

    A missing key raises FileNotFoundError. Storage that is away or refuses raises another OSError.
    """

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    def create(self) -> None:
        """Set up the storage of a new site."""
        self.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)

    def draft(self) -> IO[bytes]:
        """A new local file, to be closed by `publish` or `discard`."""
        return tempfile.NamedTemporaryFile(dir=self.scratch, delete=False)

    def discard(self, draft: IO[bytes]) -> None:
        """Drop a draft. After `publish` it does nothing."""
        Path(draft.name).unlink(missing_ok=True)
        with suppress(OSError):  # On a full disk, the last flush fails too.
            draft.close()

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """Stream a blob. It appears when the block ends without an error."""
        draft = self.draft()
        try:
            yield draft
            self.publish(draft, key)
        finally:
            self.discard(draft)

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as draft:
            draft.write(data)

    def check(self) -> None:
        """Raise unless a blob can be stored and deleted."""
        key = f"{PROBES}/{secrets.token_hex(16)}"
        self.write(key, b"probe")
        self.delete(key)

    def delete_all(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.delete(key)

    def keys(self, prefix: str = "") -> Iterator[str]:
        """Every key in a folder of keys, at any depth."""
        return (key for key, _ in self.listing(prefix))

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.scratch).free

    @abstractmethod
    def sync_early(self, draft: IO[bytes]) -> None:
        """Do now what `publish` would have to do with the part that is written."""

    @abstractmethod
    def publish(self, draft: IO[bytes], key: str) -> None: ...

    @abstractmethod
    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes: ...

    @abstractmethod
    def local(self, key: str) -> AbstractContextManager[Path]:
        """The blob as a local file, to be read during the block."""

    @abstractmethod
    def open(self, key: str) -> IO[bytes]:
        """The blob as a stream, which needs no local disk."""

    @abstractmethod
    def listing(self, prefix: str = "") -> Iterator[tuple[str, datetime]]:
        """Like `keys`, with the time when each blob was written."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a blob, if it is there."""

    @abstractmethod
    def delete_tree(self, prefix: str) -> None:
        """Remove a folder of keys, if it is there."""


class FolderBlobs(Blobs):
    """The folder of drafts is also the sign that the storage is mounted."""

    DRAFTS = ".drafts"

    def __init__(self, root: Path) -> None:
        super().__init__(root / self.DRAFTS)
        self.root = root

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().create()

    def draft(self) -> IO[bytes]:
        with self._mounted():
            return super().draft()

    def free_bytes(self) -> int:
        self._require_mounted()
        return super().free_bytes()

    def sync_early(self, draft: IO[bytes]) -> None:
        os.fsync(draft.fileno())

    def publish(self, draft: IO[bytes], key: str) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        draft.close()
        path = self.root / key
        with self._mounted():
            self._require_mounted()
            new_folders = [folder for folder in path.parents[: key.count("/")] if not folder.exists()]
            for folder in reversed(new_folders):
                folder.mkdir(mode=0o700, exist_ok=True)
            Path(draft.name).replace(path)
            for entry in (path, *new_folders):
                _sync_folder(entry.parent)

    def open(self, key: str) -> IO[bytes]:
        with self._mounted():
            return (self.root / key).open("rb")

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        with self.open(key) as file:
            file.seek(start)
            return file.read(-1 if size is None else size)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        with self._mounted():
            (self.root / key).stat()
            yield self.root / key

    def listing(self, prefix: str = "") -> Iterator[tuple[str, datetime]]:
        for folder, inner, names in os.walk(self.root / prefix):
            inner[:] = [name for name in inner if not name.startswith(".")]
            for path in (Path(folder, name) for name in names if not name.startswith(".")):
                with suppress(FileNotFoundError):
                    written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                    yield path.relative_to(self.root).as_posix(), written
        self._require_mounted()

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), self._mounted():
            (self.root / key).unlink()

    def delete_tree(self, prefix: str) -> None:
        # A file that another process removes meanwhile would stop `rmtree` halfway.
        while (self.root / prefix).exists():
            with suppress(FileNotFoundError):
                shutil.rmtree(self.root / prefix)
        self._require_mounted()

    @contextmanager
    def _mounted(self) -> Iterator[None]:
        """A file is only missing if its storage is there."""
        try:
            yield
        except FileNotFoundError:
            self._require_mounted()
            raise

    def _require_mounted(self) -> None:
        if self.scratch.is_dir():
            return
        if not (self.root / "models").is_dir():
            raise StorageAway(
                f"The storage folder {self.root} is missing or empty. Mount it again, or correct "
                "DRAPNET_STORAGE_URL."
            )
        # A site's folder that was copied without its hidden files.
        self.scratch.mkdir(mode=0o700, exist_ok=True)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
