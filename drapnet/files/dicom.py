"""Read a DICOM header: whose scan it is, whether it is axial CT, and where each frame lies."""

import math

from pydicom import uid
from pydicom.dataset import Dataset

from drapnet.files import dicom_pixels
from drapnet.files.dicom_file import DicomFile, bytes_of, parse, text_of, value_of
from drapnet.files.dicom_kinds import (
    CT_CLASSES,
    check_description,
    check_is_a_slice,
    check_is_ct,
    check_units,
)
from drapnet.files.dicom_pixels import Layout
from drapnet.files.frames import Frame, Header, check_size, damaged, recipe
from drapnet.files.hounsfield import Scale
from drapnet.files.orientation import Turn, normal, upright
from drapnet.files.scan import SYNTHETIC_MARK, Details, Placement, Unreadable
from drapnet.files.spool import Extent

DETAILS = {
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "issuer": "IssuerOfPatientID",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "age": "PatientAge",
    "study_uid": "StudyInstanceUID",
    "study_id": "StudyID",
    "study_date": "StudyDate",
    "study_time": "StudyTime",
    "study_description": "StudyDescription",
    "accession": "AccessionNumber",
    "referring_physician": "ReferringPhysicianName",
    "series_uid": "SeriesInstanceUID",
    "series_number": "SeriesNumber",
    "series_description": "SeriesDescription",
    "frame_of_reference_uid": "FrameOfReferenceUID",
    "manufacturer": "Manufacturer",
    "scanner_model": "ManufacturerModelName",
    "character_set": "SpecificCharacterSet",
}

KEPT_AS_BYTES = (
    "PatientID",
    "PatientName",
    "IssuerOfPatientID",
    "StudyID",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
)

_DIRECTIONS = {
    "L": (1, 0, 0),
    "R": (-1, 0, 0),
    "P": (0, 1, 0),
    "A": (0, -1, 0),
    "H": (0, 0, 1),
    "F": (0, 0, -1),
}


def header(extent: Extent) -> Header:
    file = parse(extent)
    tags = file.tags
    sop_class = text_of(tags, "SOPClassUID") or text_of(file.meta, "MediaStorageSOPClassUID")
    check_is_ct(file, sop_class)
    image_type = text_of(tags, "ImageType")
    derived = image_type.startswith("DERIVED")
    check_is_a_slice(image_type)
    description = f"{text_of(tags, 'SeriesDescription')} {text_of(tags, 'DerivationDescription')}"
    check_description(description, derived, _number(tags, "SliceThickness"))
    dicom_pixels.check_syntax(file.syntax)
    count = int(_number(tags, "NumberOfFrames") or 1)
    layout = _layout(file, count)
    try:
        spans, cut_short = dicom_pixels.frame_spans(extent, file, layout, count), None
    except Exception as error:
        spans, cut_short = [(0, 0)] * count, error if isinstance(error, Unreadable) else damaged()

    shared = value_of(tags, "SharedFunctionalGroupsSequence") or []
    per_frame = value_of(tags, "PerFrameFunctionalGroupsSequence") or []
    frames, left_out = [], None
    for index, span in enumerate(spans):
        groups = _Groups(tags, [*per_frame[index : index + 1], *shared[:1]])
        try:
            frames.append(_frame(index, span, layout, groups, is_ct=sop_class in CT_CLASSES))
        except Unreadable as refusal:
            left_out = refusal
    if not frames:
        raise left_out or damaged()
    kernel = text_of(_Groups(tags, [*per_frame[:1], *shared[:1]])["CTReconstruction"], "ConvolutionKernel")
    return Header(
        "dicom",
        frames,
        _details(tags, kernel),
        sop_uid=text_of(tags, "SOPInstanceUID"),
        sop_class_uid=sop_class,
        instance=_number(tags, "InstanceNumber") or 0,
        time=text_of(tags, "AcquisitionTime") or text_of(tags, "ContentTime"),
        derived=derived,
        synthetic=text_of(tags, "ImageComments") == SYNTHETIC_MARK,
        left_out=left_out,
        cut_short=cut_short,
    )


def _details(tags: Dataset, kernel: str) -> Details:
    source_bytes = {keyword: raw.hex() for keyword in KEPT_AS_BYTES if (raw := bytes_of(tags, keyword))}
    texts = {name: text_of(tags, keyword) for name, keyword in DETAILS.items()}
    return Details(kernel=kernel, source_bytes=source_bytes, **texts)


class _Groups:
    """Where one frame's attributes are: in a functional group of Enhanced CT, or else at the top."""

    def __init__(self, tags: Dataset, groups: list[Dataset]) -> None:
        self.tags = tags
        self._groups = groups

    def __getitem__(self, name: str) -> Dataset:
        if not self._groups:
            return self.tags
        sequences = (value_of(group, f"{name}Sequence") for group in self._groups)
        return next((sequence[0] for sequence in sequences if sequence), self.tags)


def _layout(file: DicomFile, count: int) -> Layout:
    tags = file.tags
    rows, columns, allocated = (
        int(text_of(tags, keyword)) for keyword in ("Rows", "Columns", "BitsAllocated")
    )
    check_size(rows, columns, count)
    samples = int(_number(tags, "SamplesPerPixel") or 1)
    photometric = text_of(tags, "PhotometricInterpretation")
    encapsulated = file.pixels_size is None
    subsampled = photometric.endswith("422") and not encapsulated
    if allocated not in (8, 16, 32) or samples not in (1, 3) or photometric == "PALETTE COLOR" or subsampled:
        raise Unreadable("not_ct", "The pixels are not stored as CT's are. Send the original CT series.")
    if not encapsulated and dicom_pixels.CODECS[file.syntax] != "native":
        # Tools that decompress sometimes leave the old transfer syntax in place.
        file = file._replace(syntax=str(uid.ExplicitVRLittleEndian))
    signed = bool(_number(tags, "PixelRepresentation"))
    return Layout(
        file.syntax,
        file.deflated,
        encapsulated,
        rows,
        columns,
        samples,
        planar=bool(_number(tags, "PlanarConfiguration")),
        bits_allocated=allocated,
        bits_stored=min(int(_number(tags, "BitsStored") or allocated), allocated),
        signed=signed,
        photometric=photometric,
        padding=_padding(tags, signed),
    )


def _padding(tags: Dataset, signed: bool) -> tuple[int, int] | None:
    ends = [_number(tags, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if ends[0] is None:
        return None
    # Writers mix up the signed and the unsigned VR.
    half = 0x8000 if signed else 0
    values = [(int(end) + half) % 0x10000 - half for end in ends if end is not None]
    return min(values), max(values)


def _frame(index: int, span: tuple[int, int], layout: Layout, groups: _Groups, is_ct: bool) -> Frame:
    kind = groups["CTImageFrameType"]
    check_is_a_slice(f"{text_of(kind, 'FrameType')} {text_of(kind, 'VolumeBasedCalculationTechnique')}")
    directions = _directions(groups)
    turn = upright(*directions) if directions else Turn()
    measures = groups["PixelMeasures"]
    spacing = _numbers(measures, "PixelSpacing", 2)
    spacing = spacing if spacing and min(spacing) > 0 else None

    position, centre = _number(groups.tags, "SliceLocation"), None
    if corner := _numbers(groups["PlanePosition"], "ImagePositionPatient", 3):
        across, down = directions or (_DIRECTIONS["L"], _DIRECTIONS["P"])
        position = sum(a * b for a, b in zip(corner, normal(across, down), strict=True))
        height, width = (
            (spacing[0] * (layout.rows - 1), spacing[1] * (layout.columns - 1)) if spacing else (0, 0)
        )
        x, y = (round(corner[i] + (across[i] * width + down[i] * height) / 2, 1) for i in (0, 1))
        centre = (x, y)
    cosines = _cosines(groups)

    content = groups["FrameContent"]
    passes = ("AcquisitionNumber", "FrameAcquisitionNumber", "TemporalPositionIndex", "StackID")
    rescale = _rescale(groups["PixelValueTransformation"], layout, is_ct)
    return Frame(
        index,
        turn.pair(layout.rows, layout.columns),
        recipe(dicom_pixels.decode, layout=layout, span=span, rescale=rescale, turn=turn),
        position=None if position is None else round(position, 2),
        centre=centre,
        spacing=turn.pair(*spacing) if spacing else None,
        thickness=abs(_number(measures, "SliceThickness") or 0) or None,
        oriented=directions is not None,
        acquisition="/".join(text_of(content, keyword) for keyword in passes),
        placement=Placement(corner, cosines, tuple(turn)) if corner and cosines else None,
    )


def _cosines(groups: _Groups) -> tuple[float, ...] | None:
    cosines = _numbers(groups["PlaneOrientation"], "ImageOrientationPatient", 6)
    return cosines if cosines and abs(math.hypot(*normal(cosines[:3], cosines[3:])) - 1) < 0.1 else None


def _directions(groups: _Groups) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    if cosines := _cosines(groups):
        return cosines[:3], cosines[3:]
    letters = [word[:1] for word in text_of(groups.tags, "PatientOrientation").split("\\")]
    if len(letters) == 2 and all(letter in _DIRECTIONS for letter in letters):
        return _DIRECTIONS[letters[0]], _DIRECTIONS[letters[1]]
    return None


def _rescale(tags: Dataset, layout: Layout, is_ct: bool) -> Scale | None:
    """The slope and intercept, or None where the file gives no reason to believe in Hounsfield units."""
    check_units(text_of(tags, "RescaleType"))
    slope, intercept = _number(tags, "RescaleSlope") or 1.0, _number(tags, "RescaleIntercept")
    identity = slope == 1 and not intercept
    if intercept is None or (identity and not (is_ct and layout.signed and layout.bits_stored > 8)):
        return None
    return Scale(slope, intercept)


def _numbers(tags: Dataset, keyword: str, count: int) -> tuple[float, ...] | None:
    if not (text := text_of(tags, keyword)):
        return None
    try:
        numbers = tuple(map(float, text.replace(",", ".").split("\\")))
    except ValueError:
        return None
    return numbers if len(numbers) == count and all(abs(number) < 1e12 for number in numbers) else None


def _number(tags: Dataset, keyword: str) -> float | None:
    numbers = _numbers(tags, keyword, 1)
    return numbers[0] if numbers else None
