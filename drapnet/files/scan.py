"""What goes into the reader and what comes out of it."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median_low
from typing import IO, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drapnet.files import patients

Units = Literal["hounsfield", "grey"]
Kind = Literal["dicom", "nifti", "picture"]
"""`nifti` stands for a volume in any format."""

MANUFACTURER = "DRAPNet"
"""The Manufacturer of the DICOM results that we write, by which the reader knows them again."""

SYNTHETIC_MARK = "DRAPNet synthetic phantom"
"""In a phantom's DICOM ImageComments, or in its PNG Comment."""


@dataclass(frozen=True)
class Source:
    """One file as it was sent. `open` gives its bytes from the start, and may be called again."""

    name: str
    open: Callable[[], IO[bytes]]
    span: tuple[int, int] | None = None
    """The file's offset and size, where `open` gives a pack of several files."""


@dataclass(frozen=True)
class Skipped:
    """A file that gets no diagnosis. The reason quotes neither its name nor a patient's details."""

    file: str
    code: str
    reason: str


class Unreadable(Exception):
    """Why a file can't be read, in the terms of `Skipped`."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return self.reason

    def skipped(self, file: str) -> Skipped:
        return Skipped(file, self.code, self.reason)


class Placement(NamedTuple):
    """Where a DICOM frame lies as its file holds it, so that a segmentation can lie exactly on it."""

    corner: tuple[float, ...]
    """Its ImagePositionPatient."""
    cosines: tuple[float, ...]
    """Its ImageOrientationPatient."""
    turn: tuple[bool, ...]
    """The `orientation.Turn` that made its pixels upright."""


@dataclass(frozen=True, eq=False)
class Slice:
    """One decoded slice. `pixels` is (rows, columns), anterior at the top, the patient's right at the left.

    A plain picture is as its EXIF or TIFF orientation shows it. Grey values are 0..255 from an 8-bit
    picture, and may span all of int16 from a deeper one.
    """

    pixels: NDArray[np.int16]
    units: Units
    file: str
    hash: str
    """SHA-256 of the upright pixels and their shape, in hex."""
    frame: int = 0
    sop_uid: str = ""
    sop_class_uid: str = ""
    position: float | None = None
    """Millimetres along the patient's axis, growing towards the head."""
    spacing: tuple[float, float] | None = None
    """Millimetres between rows, and between columns."""
    thickness: float | None = None
    colour: float = 0.0
    """The share of pixels that were plainly coloured before they became grey."""
    placement: Placement | None = None

    @property
    def hounsfield(self) -> bool:
        return self.units == "hounsfield"


@dataclass(frozen=True)
class Details:
    """Patient, study and series as the DICOM header spells them: empty if absent, and maybe malformed."""

    patient_id: str = ""
    patient_name: str = ""
    issuer: str = ""
    birth_date: str = ""
    sex: str = ""
    age: str = ""
    study_uid: str = ""
    study_id: str = ""
    study_date: str = ""
    study_time: str = ""
    study_description: str = ""
    accession: str = ""
    referring_physician: str = ""
    series_uid: str = ""
    series_number: str = ""
    series_description: str = ""
    frame_of_reference_uid: str = ""
    kernel: str = ""
    manufacturer: str = ""
    scanner_model: str = ""
    character_set: str = ""
    source_bytes: dict[str, str] = field(default_factory=dict, hash=False)
    """The patient's and the study's text as the file holds it, in hex, by DICOM keyword.

    A file may misname its character set, and a PACS matches on these bytes, so our results repeat them.
    """

    @property
    def patient_key(self) -> str | None:
        """The same for every scan of one patient, or None where the header names no one."""
        return patients.patient_key(self)

    @property
    def study_key(self) -> str | None:
        """The same for every series of one study. An anonymiser may give two patients one study UID."""
        visit = self.study_uid or ("" if patients.is_placeholder(self.accession) else self.accession)
        person = (self.patient_id, self.patient_name, self.birth_date, self.sex)
        return _digest(*person, visit, self.study_date) if visit else None


@dataclass(frozen=True)
class Geometry:
    """Where a scan's slices lie, known before any is decoded."""

    positions: tuple[float, ...] = ()
    """One for each slice, from head to feet, so falling. Empty when the files don't say."""
    thickness: float | None = None
    spacing: tuple[float, float] | None = None

    @cached_property
    def step(self) -> float | None:
        """The usual distance between neighbouring slices, in millimetres."""
        steps = [upper - lower for lower, upper in pairwise(sorted(set(self.positions)))]
        return float(median_low(steps)) if steps else None

    @property
    def length(self) -> float:
        """Millimetres from the first slice to the last."""
        return self.positions[0] - self.positions[-1] if self.positions else 0.0

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """The (upper, lower) positions of neighbours between which at least one slice is missing."""
        step = self.step or 0.0
        pairs = zip(self.positions, self.positions[1:], strict=False)
        return [(upper, lower) for upper, lower in pairs if upper - lower > 1.5 * step]

    @property
    def missing(self) -> int:
        """How many slices would fill the gaps."""
        step = self.step
        return sum(round((upper - lower) / step) - 1 for upper, lower in self.gaps) if step else 0

    @property
    def repeated(self) -> int:
        """How many slices lie where another slice, with other pixels, lies too."""
        return len(self.positions) - len(set(self.positions))


@dataclass(frozen=True, eq=False)
class Scan:
    """One case: a DICOM series, a volume, or pictures."""

    name: str
    """Its first file."""
    kind: Kind
    count: int
    """How many items `slices()` yields."""
    slices: Callable[[], Iterator[Slice | Skipped]] = field(repr=False)
    """Decodes from head to feet, a few slices ahead of the caller. It may be called again."""
    files: tuple[str, ...] = field(default=(), repr=False)
    details: Details = field(default=Details(), repr=False)
    geometry: Geometry = field(default=Geometry(), repr=False)
    oriented: bool = False
    """The files give the patient's orientation, so left and right are known."""
    synthetic: bool = False
    suitability: float = 0.0
    """From 0 to 1. Of one study's series, the highest suits the lungs best."""
    lost: int = 0
    """How many more slices were sent, in files too damaged to be among `count`."""
    acquisitions: tuple[str, ...] = field(default=(), repr=False)
    """The passes or rotations that its slices are from."""
    uid_per_slice: bool = False
    """An anonymiser gave each slice its own series UID."""


@dataclass(frozen=True)
class Reading:
    """Everything in one upload. Neither list depends on the order in which the files came."""

    scans: list[Scan]
    skipped: list[Skipped]


def pixel_hash(pixels: NDArray[np.int16]) -> str:
    digest = hashlib.sha256(b"%d,%d," % pixels.shape)
    digest.update(np.ascontiguousarray(pixels, "<i2").data)
    return digest.hexdigest()


def _digest(*parts: str) -> str:
    return hashlib.sha256("\\".join(parts).encode()).hexdigest()
