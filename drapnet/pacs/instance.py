"""Where a received instance belongs, from its header alone."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydicom.dataset import Dataset

from drapnet.files.dicom_file import parse, text_of
from drapnet.files.spool import Extent

# UIDs alone won't do: anonymisers give several patients one series UID, or every slice one instance UID.
_SERIES = ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID")
_PLACE = ("InstanceNumber", "ImagePositionPatient")


@dataclass(frozen=True)
class Instance:
    path: Path
    size: int
    digest: str
    """Of the whole file."""
    series_key: str
    key: str
    """The same when it is sent again, even in another transfer syntax."""
    study_uid: str
    series_uid: str
    sop_uid: str
    modality: str
    description: str


def identify(path: Path, sop_uid: str) -> Instance:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    tags = header_of(path)
    series = [text_of(tags, keyword).rstrip("^= ") for keyword in _SERIES]
    place = [text_of(tags, keyword) for keyword in _PLACE]
    return Instance(
        path,
        path.stat().st_size,
        digest,
        series_key=_hash(*series),
        key=_hash(*series, sop_uid, *place)[:32],
        study_uid=series[2],
        series_uid=series[3],
        sop_uid=sop_uid,
        modality=text_of(tags, "Modality"),
        description=text_of(tags, "SeriesDescription"),
    )


def header_of(path: Path) -> Dataset:
    """Empty for a file that can't be parsed. That is taken in too, and the reader says what is wrong."""
    with path.open("rb") as file:
        try:
            return parse(Extent(file.fileno(), 0, path.stat().st_size)).tags
        except Exception:
            return Dataset()


def _hash(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
