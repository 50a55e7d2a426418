"""What the DICOM objects of one result are written from, and their UIDs."""

import uuid
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from drapnet.diagnosis.review import TECHNICAL
from drapnet.files.scan import Details, Placement
from drapnet.imaging import masks
from drapnet.imaging.crop import Crop
from drapnet.schema import CaseAnswer

_NAMESPACE = uuid.UUID("6f1d7c0e-52b9-4a0b-9d43-0c8a1e7b35d2")
_SINGLE_FRAME = (uid.CTImageStorage, uid.SecondaryCaptureImageStorage)


def uid_for(*names: object) -> str:
    """The same for the same names, so that a PACS stores a result once, however often it is sent."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, ' '.join(map(str, names))).int}"


def is_usable(source_uid: str) -> bool:
    """A malformed UID is kept if it can be written at all, since the PACS files the scan under it."""
    return 0 < len(source_uid) <= 64 and source_uid.isascii() and "\\" not in source_uid


@dataclass(frozen=True)
class SourceImage:
    """One slice that was read. `shape`, `spacing` and the mask are those of the upright slice."""

    sop_class_uid: str
    sop_uid: str
    frame: int
    """From 0."""
    shape: tuple[int, int]
    spacing: tuple[float, float] | None = None
    """Millimetres between rows, and between columns."""
    placement: Placement | None = None
    packed_mask: bytes | None = None
    crop: Crop | None = None

    @property
    def frame_numbers(self) -> list[int] | None:
        return None if self.sop_class_uid in _SINGLE_FRAME else [self.frame + 1]

    def mask(self) -> NDArray[np.uint8]:
        """(rows, columns) of `masks.OUTSIDE`, `LUNG` and `OPACITY`."""
        return masks.mask_picture(self.packed_mask, self.crop, self.shape)


@dataclass(frozen=True)
class KeySlice:
    index: int
    """Into `Subject.sources`."""
    overlay: NDArray[np.uint8]
    """(rows, columns, 3) RGB, upright."""


@dataclass(frozen=True)
class Subject:
    result_id: str
    made_at: datetime
    answer: CaseAnswer
    """With its wording, and without its slices."""
    withdrawn: bool
    """The answer no longer describes the series. The objects then say only that."""
    details: Details
    oriented: bool
    thickness: float | None
    sources: list[SourceImage]
    """From head to feet."""
    key_slices: list[KeySlice]
    replaces: list[str]
    """The case's earlier results that a PACS has been sent."""

    @property
    def study_uid(self) -> str:
        """The source's own. A picture has none, and gets a study to itself."""
        own = self.details.study_uid
        return own if is_usable(own) else uid_for(self.answer.id, "study")

    @property
    def technical_doubts(self) -> list[str]:
        return [one.reason for one in self.answer.review_reasons if one.code in TECHNICAL]

    def can_refer_to(self, source: SourceImage) -> bool:
        uids = (self.details.study_uid, self.details.series_uid, source.sop_class_uid, source.sop_uid)
        return all(map(is_usable, uids))
