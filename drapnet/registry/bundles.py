"""Bundles in the blob store, where every worker can reach them."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drapnet.model.manifest import MANIFEST_FILE
from drapnet.store.blobs import Blobs


def key_of(version: str) -> str:
    return f"models/{version}.zip"


def pack(folder: Path) -> bytes:
    """A bundle's own files as a zip. The same files give the same bytes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in [folder / MANIFEST_FILE, *sorted(folder.glob("*.safetensors"))]:
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
    return packed.getvalue()


@contextmanager
def unpacked(packed: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="drapnet-model-") as folder:
        zipfile.ZipFile(io.BytesIO(packed)).extractall(folder)
        yield Path(folder)


@contextmanager
def checkout(blobs: Blobs, version: str) -> Iterator[Path]:
    """A registered version as a local folder, for the length of the block."""
    with unpacked(blobs.read(key_of(version))) as folder:
        yield folder
