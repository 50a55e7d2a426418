"""Stored slices: one blob for a case, with each slice compressed on its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from imagecodecs import zstd_decode, zstd_encode
from numpy.typing import NDArray

from drapnet.files import scan
from drapnet.store.blobs import Blobs
from drapnet.store.tables.base import new_id
from drapnet.store.tables.cases import Slice

FORMAT = b"\x01"
"""Zstandard over all the low bytes, then all the high bytes, which are nearly constant."""


def case_prefix(case_id: str) -> str:
    return f"cases/{case_id}"


def pack(pixels: NDArray[np.int16]) -> bytes:
    planes = np.ascontiguousarray(pixels, "<i2").view(np.uint8).reshape(-1, 2).T
    return FORMAT + zstd_encode(planes.tobytes(), level=1)


def unpack(packed: bytes, shape: tuple[int, int]) -> NDArray[np.int16]:
    if packed[:1] != FORMAT:
        raise ValueError("This slice was stored in a format that this version does not know.")
    low, high = np.frombuffer(zstd_decode(packed[1:]), np.uint8).reshape(2, *shape)
    return (high.astype(np.int16) << 8) | low


def load_pixels(blobs: Blobs, stored: Slice) -> NDArray[np.int16]:
    """(rows, columns), upright, in the slice's `units`."""
    return unpack(blobs.read(stored.blob, stored.start, stored.size), (stored.rows, stored.columns))


@dataclass(frozen=True)
class SavedSlices:
    """A published blob, and the rows of `Slice` that will describe it."""

    case_id: str
    blob: str
    rows: list[dict[str, Any]]


class SliceWriter:
    """Streams one case's slices to storage, from head to feet."""

    def __init__(self, blobs: Blobs, case_id: str) -> None:
        self._blobs = blobs
        self._draft = blobs.draft()
        self._saved = SavedSlices(case_id, f"{case_prefix(case_id)}/pixels-{new_id()}", [])

    def add(self, one: scan.Slice) -> None:
        row_spacing, column_spacing = one.spacing or (None, None)
        self._saved.rows.append(
            {
                "id": new_id(),
                "case_id": self._saved.case_id,
                "index": len(self._saved.rows),
                "file": one.file,
                "frame": one.frame,
                "sop_uid": one.sop_uid or None,
                "sop_class_uid": one.sop_class_uid or None,
                "hash": one.hash,
                "units": one.units,
                "rows": one.pixels.shape[0],
                "columns": one.pixels.shape[1],
                "position": one.position,
                "thickness": one.thickness,
                "row_spacing": row_spacing,
                "column_spacing": column_spacing,
                "placement": one.placement,
                "blob": self._saved.blob,
                "start": self._draft.tell(),
                "size": self._draft.write(pack(one.pixels)),
            }
        )

    def publish(self) -> SavedSlices:
        self._blobs.publish(self._draft, self._saved.blob)
        return self._saved

    def discard(self) -> None:
        self._blobs.discard(self._draft)
