"""The shape of `Case.scan`."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict


class GeometryRecord(TypedDict):
    positions: Sequence[float]
    thickness: float | None
    spacing: Sequence[float] | None


class ScanRecord(TypedDict):
    """What the reader knew of a scan. The fields are those of `files.scan.Scan`."""

    version: Literal[1]
    kind: Literal["dicom", "nifti", "picture"]
    oriented: bool
    details: dict[str, Any]
    geometry: GeometryRecord
    unread: int
    """How many slices were sent but could not be read."""
    acquisitions: NotRequired[Sequence[str]]
    uid_per_slice: NotRequired[bool]
