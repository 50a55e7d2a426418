"""Stored slices: one blob for a case, with each slice compressed on its own."""

import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from imagecodecs import zstd_decode, zstd_encode
from numpy.typing import NDArray

from drapnet.files import scan
from drapnet.files.parallel import CORES
from drapnet.store.blobs import Blobs
from drapnet.store.tables.base import new_id
from drapnet.store.tables.cases import Slice

FORMAT = b"\x01"
"""Zstandard over all the low bytes, then all the high bytes, which are nearly constant."""

_PIXELS_AT_ONCE = 8 * 512 * 512
"""So many are handed to another core together. The caller packs fewer itself, which is quicker."""


def case_prefix(case_id: str) -> str:
    return f"cases/{case_id}"


def pack(pixels: NDArray[np.int16]) -> bytes:
    planes = np.empty((2, *pixels.shape), np.uint8)
    np.copyto(planes[0], pixels, casting="unsafe")
    np.right_shift(pixels, 8, out=planes[1], casting="unsafe")
    return FORMAT + zstd_encode(planes, level=1)  # type: ignore[arg-type]


def unpack(packed: bytes, shape: tuple[int, int]) -> NDArray[np.int16]:
    if packed[:1] != FORMAT:
        raise ValueError("This slice was stored in a format that this version does not know.")
    low, high = np.frombuffer(zstd_decode(packed[1:]), np.uint8).reshape(2, *shape)
    return (high.astype(np.int16) << 8) | low


def load_pixels(blobs: Blobs, stored: Slice) -> NDArray[np.int16]:
    """(rows, columns), upright, in the slice's `units`."""
    return unpack(blobs.read(stored.blob, stored.start, stored.size), (stored.rows, stored.columns))


class SliceRow(TypedDict):
    """The columns of `Slice`."""

    id: str
    case_id: str
    index: int
    file: str
    frame: int
    sop_uid: str | None
    sop_class_uid: str | None
    hash: str
    units: scan.Units
    rows: int
    columns: int
    position: float | None
    thickness: float | None
    row_spacing: float | None
    column_spacing: float | None
    placement: Any
    blob: str
    start: int
    size: int


@dataclass(frozen=True)
class SavedSlices:
    """A published blob, and the rows of `Slice` that will describe it."""

    case_id: str
    blob: str
    rows: list[SliceRow]


class SliceWriter:
    """Streams one case's slices to storage, from head to feet. Other cores compress and write them."""

    def __init__(self, blobs: Blobs, case_id: str) -> None:
        self._blobs = blobs
        self._draft = blobs.draft()
        self._saved = SavedSlices(case_id, f"{case_prefix(case_id)}/pixels-{new_id()}", [])
        self._pool = ThreadPoolExecutor(CORES, "packing")
        self._held: list[tuple[SliceRow, NDArray[np.int16]]] = []
        self._storing: deque[Future[None]] = deque()
        self._writing = threading.Lock()

    @property
    def rows(self) -> list[SliceRow]:
        return self._saved.rows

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
                "start": 0,
                "size": 0,
            }
        )
        self._held.append((self.rows[-1], one.pixels))
        if len(self._held) * one.pixels.size >= _PIXELS_AT_ONCE:
            self._storing.append(self._pool.submit(self._store_and_sync, self._held))
            self._held = []
            self._wait(unfinished=CORES)

    def publish(self) -> SavedSlices:
        self._store(self._held)
        self._wait(unfinished=0)
        self._pool.shutdown(wait=False)
        self._blobs.publish(self._draft, self._saved.blob)
        return self._saved

    def discard(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._blobs.discard(self._draft)

    def _wait(self, unfinished: int) -> None:
        while len(self._storing) > unfinished:
            self._storing.popleft().result()

    def _store_and_sync(self, slices: list[tuple[SliceRow, NDArray[np.int16]]]) -> None:
        """The disk works while the networks do, and little is left for `publish`."""
        self._store(slices)
        self._blobs.sync_early(self._draft)

    def _store(self, slices: list[tuple[SliceRow, NDArray[np.int16]]]) -> None:
        for row, pixels in slices:
            packed = pack(pixels)
            with self._writing:
                row["start"], row["size"] = self._draft.tell(), self._draft.write(packed)
