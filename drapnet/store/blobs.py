"""Files by key, in a folder or in S3. A blob is whole and durable before anyone can see it."""

import os
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO


class Blobs(ABC):
    """Keys look like `cases/ID/pixels`, and are made by our code, never by a sender.

    A missing key raises FileNotFoundError.
    """

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        scratch.mkdir(mode=0o700, parents=True, exist_ok=True)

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

    def remove_drafts(self, older_than: timedelta) -> None:
        for draft in self.scratch.iterdir():
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - older_than.total_seconds():
                    draft.unlink()

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.scratch).free

    @abstractmethod
    def publish(self, draft: IO[bytes], key: str) -> None: ...

    @abstractmethod
    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes: ...

    @abstractmethod
    def local(self, key: str) -> AbstractContextManager[Path]:
        """The blob as a local file, to be read during the block."""

    @abstractmethod
    def keys(self, prefix: str = "") -> Iterator[str]:
        """Every key in a folder of keys, at any depth."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a blob, if it is there."""

    @abstractmethod
    def delete_tree(self, prefix: str) -> None:
        """Remove a folder of keys, if it is there."""

    @abstractmethod
    def check(self) -> None:
        """Raise unless the storage answers."""


class FolderBlobs(Blobs):
    DRAFTS = ".drafts"

    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(root / self.DRAFTS)
        self.root = root

    def publish(self, draft: IO[bytes], key: str) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        draft.close()
        path = self.root / key
        new_folders = [folder for folder in path.parents[: key.count("/")] if not folder.exists()]
        for folder in reversed(new_folders):
            folder.mkdir(mode=0o700, exist_ok=True)
        Path(draft.name).replace(path)
        for entry in (path, *new_folders):
            _sync_folder(entry.parent)

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        with (self.root / key).open("rb") as file:
            file.seek(start)
            return file.read(size)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        yield (self.root / key).resolve(strict=True)

    def keys(self, prefix: str = "") -> Iterator[str]:
        for folder, _, names in os.walk(self.root / prefix):
            if not Path(folder).is_relative_to(self.scratch):
                yield from (Path(folder, name).relative_to(self.root).as_posix() for name in names)

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def delete_tree(self, prefix: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / prefix)

    def check(self) -> None:
        self.discard(self.draft())


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
