"""Blobs in S3. The server's address and keys come from the usual `AWS_*` variables."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from aiohttp import ClientError
from botocore.exceptions import BotoCoreError
from fsspec import url_to_fs

from drapnet.store.blobs import Blobs

PART_BYTES = 16 * 2**20


@contextmanager
def _reaching() -> Iterator[None]:
    """Callers know a storage outage by OSError, which these libraries' errors are not."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise ConnectionError("S3 is not answering.") from error


class S3Blobs(Blobs):
    def __init__(self, url: str, scratch: Path) -> None:
        super().__init__(scratch)
        self.fs, root = url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
        self.fs.retries = 2
        self.root = root.rstrip("/")

    @_reaching()
    def publish(self, draft: IO[bytes], key: str) -> None:
        draft.close()
        self.fs.put_file(draft.name, f"{self.root}/{key}", chunksize=PART_BYTES, max_concurrency=2)
        self.discard(draft)

    @_reaching()
    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        end = None if size is None else start + size
        return b"" if size == 0 else self.fs.cat_file(f"{self.root}/{key}", start=start or None, end=end)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        with tempfile.NamedTemporaryFile(dir=self.scratch) as copy:
            with _reaching():
                self.fs.get_file(f"{self.root}/{key}", copy.name, max_concurrency=1)
            yield Path(copy.name)

    @_reaching()
    def keys(self, prefix: str = "") -> Iterator[str]:
        folder = f"{self.root}/{prefix}".rstrip("/")
        # SeaweedFS keeps a folder that has been emptied, and s3fs then lists the folder as a file.
        return (path.removeprefix(f"{self.root}/") for path in self.fs.find(folder) if path != folder)

    @_reaching()
    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(f"{self.root}/{key}")

    @_reaching()
    def delete_tree(self, prefix: str) -> None:
        if paths := [f"{self.root}/{key}" for key in self.keys(prefix)]:
            self.fs.rm(paths)

    @_reaching()
    def check(self) -> None:
        self.fs.call_s3("head_bucket", Bucket=self.root.partition("/")[0])
