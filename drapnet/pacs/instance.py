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
    modality: str
    description: str


def identify(path: Path, sop_uid: str) -> Instance:
    """A file that can't be parsed is taken in too, and the reader then says what is wrong with it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        try:
            tags = parse(Extent(file.fileno(), 0, size)).tags
        except Exception:
            tags = Dataset()
    series = [text_of(tags, keyword).rstrip("^= ") for keyword in _SERIES]
    place = [text_of(tags, keyword) for keyword in _PLACE]
    return Instance(
        path,
        size,
        digest,
        series_key=_hash(*series),
        key=_hash(*series, sop_uid, *place)[:32],
        modality=text_of(tags, "Modality"),
        description=text_of(tags, "SeriesDescription"),
    )


def _hash(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
