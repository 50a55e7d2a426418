"""The phantom as files: DICOM, PNG, a whole scan, a labelled data set."""

import csv
import io
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from drapnet.files.dataset import MANIFESTS, MASKS
from drapnet.files.scan import SYNTHETIC_MARK
from drapnet.imaging.windows import LUNG_WINDOW
from drapnet.labels import LABELS
from drapnet.phantom.anatomy import LUNG_HEIGHT, draw
from drapnet.phantom.canvas import FIELD_OF_VIEW

_SCAN_LEVELS = (-0.06, 1.06)


def dicom_dataset(
    label: str = "HC", seed: int = 0, size: int = 512, level: float = 0.5, synthetic: bool = True, **tags: Any
) -> Dataset:
    """A CT image. Each label and seed is a patient of its own. `tags` are DICOM keywords, and win."""

    def new_uid(*parts: object) -> str:
        return uid.generate_uid(entropy_srcs=[repr((SYNTHETIC_MARK, label, seed, *parts))])

    spacing = round(FIELD_OF_VIEW / size, 6)
    corner, height = round(-spacing * (size - 1) / 2, 4), round(-level * LUNG_HEIGHT, 2)
    # The label stays out of the header, where it would give the answer away.
    number = new_uid("patient")[-6:]
    standard = (
        {
            "SpecificCharacterSet": "ISO_IR 192",
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": new_uid("slice", size, level, sorted(tags.items())),
            "StudyInstanceUID": new_uid("study"),
            "SeriesInstanceUID": new_uid("series", size),
            "FrameOfReferenceUID": new_uid("frame of reference"),
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "Modality": "CT",
            "Manufacturer": "Phantom",
            "PatientName": f"Phantom^{number}",
            "PatientID": f"PHANTOM-{number}",
            "PatientSex": "O",
            "PatientPosition": "HFS",
            "AccessionNumber": f"A{number}",
            "StudyID": "1",
            "StudyDate": "20250101",
            "StudyTime": "120000",
            "StudyDescription": "Chest phantom",
            "SeriesDescription": "Axial",
            "BodyPartExamined": "CHEST",
            "SeriesNumber": 1,
            "InstanceNumber": 1,
            "ImagePositionPatient": [corner, corner, height],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": [spacing, spacing],
            "SliceThickness": 5,
            "Rows": size,
            "Columns": size,
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 12,
            "HighBit": 11,
            "PixelRepresentation": 0,
            "RescaleIntercept": -1024,
            "RescaleSlope": 1,
            "WindowCenter": LUNG_WINDOW.level,
            "WindowWidth": LUNG_WINDOW.width,
        }
        | dict.fromkeys(("PatientBirthDate", "ReferringPhysicianName", "PositionReferenceIndicator"), "")
        | dict.fromkeys(("KVP", "AcquisitionNumber"))
        | ({"ImageComments": SYNTHETIC_MARK} if synthetic else {})
    )
    dataset = Dataset()
    dataset.add_new("PixelData", "OW", _stored_values(label, seed, size, level))
    for keyword, value in (standard | tags).items():
        setattr(dataset, keyword, value)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def dicom_bytes(
    label: str = "HC", seed: int = 0, size: int = 512, level: float = 0.5, synthetic: bool = True, **tags: Any
) -> bytes:
    file = io.BytesIO()
    dicom_dataset(label, seed, size, level, synthetic, **tags).save_as(file, enforce_file_format=True)
    return file.getvalue()


def png_bytes(
    label: str = "HC", seed: int = 0, size: int = 512, level: float = 0.5, synthetic: bool = True
) -> bytes:
    """An 8-bit picture in a lung window."""
    return _png(draw(label, seed, size, level).pixels, synthetic)


def scan_files(
    label: str = "HC", seed: int = 0, size: int = 512, slices: int = 40, synthetic: bool = True, **tags: Any
) -> Iterator[tuple[str, bytes]]:
    """The names and contents of one series, from above the lungs to below them."""
    top, bottom = _SCAN_LEVELS
    step = (bottom - top) / slices
    for index in range(slices):
        own = {"InstanceNumber": index + 1, "SliceThickness": round(step * LUNG_HEIGHT, 2)}
        level = top + (index + 0.5) * step
        yield f"IM{index + 1:04}.dcm", dicom_bytes(label, seed, size, level, synthetic, **own | tags)


def write_scan(
    folder: Path,
    label: str = "HC",
    seed: int = 0,
    size: int = 512,
    slices: int = 40,
    synthetic: bool = True,
    **tags: Any,
) -> list[Path]:
    files = scan_files(label, seed, size, slices, synthetic, **tags)
    return [_write(folder, name, content) for name, content in files]


def write_dataset(
    folder: Path, patients: int = 4, slices: int = 3, size: int = 256, seed: int = 0, synthetic: bool = True
) -> Path:
    """CLASS/PATIENT/ pictures, their masks and a manifest, whose path it returns.

    There are `patients` of each class, and the last quarter of them form the `test` split.
    """
    rows = []
    for index in range(patients * len(LABELS)):
        number, label = index // len(LABELS), LABELS[index % len(LABELS)]
        patient = f"phantom-{seed}-{index:03}"
        split = "test" if number >= max(1, patients - max(1, patients // 4)) else "train"
        for place in range(slices):
            phantom = draw(label, 100_000 * (seed + 1) + index, size, 0.28 + 0.44 * (place + 0.5) / slices)
            file = f"{label}/{patient}/{place:02}.png"
            lesions, lungs = (f"{MASKS}/{patient}/{place:02}-{kind}.png" for kind in ("lesions", "lungs"))
            _write(folder, file, _png(phantom.pixels, synthetic))
            _write(folder, lungs, _png(phantom.lungs))
            if ill := phantom.lesions.any():
                _write(folder, lesions, _png(phantom.lesions))
            rows.append((file, label, patient, "phantom", split, lesions if ill else "", lungs))
    manifest = io.StringIO()
    header = ("file", "label", "patient", "source", "split", "lesion_mask", "lung_mask")
    csv.writer(manifest, lineterminator="\n").writerows([header, *rows])
    return _write(folder, MANIFESTS[0], manifest.getvalue().encode())


# Drawing costs more than diagnosing, and a site's sample is the same scan each time.
@lru_cache(maxsize=256)
def _stored_values(label: str, seed: int, size: int, level: float) -> bytes:
    return (draw(label, seed, size, level).pixels + 1024).astype("<u2").tobytes()


def _png(values: NDArray[np.int16] | NDArray[np.bool_], synthetic: bool = False) -> bytes:
    shade = (
        values
        if values.dtype == bool
        else (values.astype(float) - LUNG_WINDOW.level) / LUNG_WINDOW.width + 0.5
    )
    text = PngInfo()
    if synthetic:
        text.add_text("Comment", SYNTHETIC_MARK)
    file = io.BytesIO()
    Image.fromarray((shade * 255.0).clip(0, 255).round().astype(np.uint8)).save(file, "PNG", pnginfo=text)
    return file.getvalue()


def _write(folder: Path, name: str, content: bytes) -> Path:
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
