"""Blobs in S3. The server's address and keys come from the usual `AWS_*` variables."""

import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

from aiohttp import ClientError
from botocore.exceptions import BotoCoreError
from fsspec import url_to_fs

from drapnet.errors import StorageAway
from drapnet.store.blobs import Blobs

PART_BYTES = 16 * 2**20
DELETERS = 16
# Older servers reject the checksums that botocore would add to every request.
CHECKSUMS = dict.fromkeys(("request_checksum_calculation", "response_checksum_validation"), "when_required")


@contextmanager
def _reaching() -> Iterator[None]:
    """Callers know a storage outage by OSError, which these libraries' errors are not."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StorageAway("S3 is not answering. Check AWS_ENDPOINT_URL and the keys.") from error


class S3Blobs(Blobs):
    def __init__(self, url: str, scratch: Path) -> None:
        super().__init__(scratch)
        self.fs, root = url_to_fs(
            url, use_listings_cache=False, skip_instance_cache=True, config_kwargs=dict(CHECKSUMS)
        )
        self.fs.retries = 2
        self.root = root.rstrip("/")

    @_reaching()
    def sync_early(self, draft: IO[bytes]) -> None:
        """A draft is sent whole, and need never reach the local disk."""

    def publish(self, draft: IO[bytes], key: str) -> None:
        draft.close()
        try:
            self.fs.put_file(draft.name, f"{self.root}/{key}", chunksize=PART_BYTES, max_concurrency=2)
        except FileNotFoundError:
            self._require_bucket()
            raise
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
    def open(self, key: str) -> IO[bytes]:
        return self.fs.open(f"{self.root}/{key}", block_size=PART_BYTES)

    @_reaching()
    def listing(self, prefix: str = "") -> Iterator[tuple[str, datetime]]:
        found = self.fs.find(f"{self.root}/{prefix}".rstrip("/"), detail=True)
        # SeaweedFS keeps a folder that has been emptied, and s3fs then lists the folder too.
        return (
            (path.removeprefix(f"{self.root}/"), about["LastModified"])
            for path, about in found.items()
            if about["type"] == "file" and path.startswith(f"{self.root}/{prefix}".rstrip("/") + "/")
        )

    @_reaching()
    def delete(self, key: str) -> None:
        bucket, _, name = f"{self.root}/{key}".partition("/")
        try:
            self.fs.call_s3("delete_object", Bucket=bucket, Key=name)
        except FileNotFoundError:
            # Some servers answer 404 for a key that is gone, and all do for a bucket that is.
            self._require_bucket()

    def delete_all(self, keys: Iterable[str]) -> None:
        """One request for each. A bulk delete hides refusals inside a 200, and older MinIO rejects it."""
        with ThreadPoolExecutor(DELETERS) as pool:
            list(pool.map(self.delete, keys))

    def delete_tree(self, prefix: str) -> None:
        self.delete_all(self.keys(prefix))

    def _require_bucket(self) -> None:
        try:
            self.fs.call_s3("head_bucket", Bucket=self.root.partition("/")[0])
        except FileNotFoundError:
            raise StorageAway(
                "The S3 bucket does not exist. Create it, or correct DRAPNET_STORAGE_URL."
            ) from None
