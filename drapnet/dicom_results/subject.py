"""What the DICOM objects of one result are written from, and their UIDs."""

import uuid
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from drapnet.files.scan import Details
from drapnet.labels import Label

_NAMESPACE = uuid.UUID("6f1d7c0e-52b9-4a0b-9d43-0c8a1e7b35d2")
_SINGLE_FRAME = (uid.CTImageStorage, uid.SecondaryCaptureImageStorage)


def uid_for(*names: object) -> str:
    """The same for the same names, so a result that is sent twice is filed once (PS3.5 B.2)."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, ' '.join(map(str, names))).int}"


def is_usable(source_uid: str) -> bool:
    """A malformed UID is kept if it can be written at all, since the PACS files the scan under it."""
    return 0 < len(source_uid) <= 64 and source_uid.isascii() and "\\" not in source_uid


@dataclass(frozen=True)
class SourceImage:
    sop_class_uid: str
    sop_uid: str
    frame: int
    """From 0."""

    @property
    def frame_numbers(self) -> list[int] | None:
        return None if self.sop_class_uid in _SINGLE_FRAME else [self.frame + 1]


@dataclass(frozen=True)
class KeySlice:
    source: SourceImage
    number: int
    """From 1 at the head."""
    overlay: NDArray[np.uint8]
    """(rows, columns, 3) RGB, upright."""
    spacing: tuple[float, float] | None
    """Millimetres between rows, and between columns."""


@dataclass(frozen=True)
class Subject:
    result_id: str
    case_id: str
    made_at: datetime
    model: str
    label: Label
    probabilities: dict[str, float]
    needs_review: bool
    review_reasons: list[str]
    details: Details
    oriented: bool
    sources: list[SourceImage]
    """One for each slice."""
    key_slices: list[KeySlice]
    replaces: list[str]
    """The case's earlier results that a PACS has been sent."""

    @property
    def study_uid(self) -> str:
        """The source's own. A picture has none, and gets a study to itself."""
        own = self.details.study_uid
        return own if is_usable(own) else uid_for(self.case_id, "study")

    def can_refer_to(self, source: SourceImage) -> bool:
        uids = (self.details.study_uid, self.details.series_uid, source.sop_class_uid, source.sop_uid)
        return all(map(is_usable, uids))
