"""The DICOM Segmentation of the lungs and the opacities, on the source images' own pixel grid.

highdicom's `Segmentation` needs the source files and the whole volume in memory, and a case keeps neither.
So the frames are put together here, one slice at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from drapnet.dicom_results import concepts, header
from drapnet.dicom_results.subject import SourceImage, Subject, is_usable, uid_for
from drapnet.files.orientation import Turn
from drapnet.files.scan import MANUFACTURER, Placement
from drapnet.imaging import masks

SERIES_NUMBER = 9903

# (label, least value of the mask, category, type, colour). The lungs include their opacities.
_SEGMENTS = (
    ("Lungs", masks.LUNG, codes.SCT.AnatomicalStructure, codes.SCT.Lung, (62, -4, -30)),
    (
        "Opacities",
        masks.OPACITY,
        codes.SCT.MorphologicallyAbnormalStructure,
        codes.DCM.AbnormalOpacity,
        (72, 28, 70),
    ),
)


@dataclass(frozen=True)
class _Frame:
    segment: int
    source: SourceImage
    placement: Placement
    bits: NDArray[np.uint8]


def segmentation(subject: Subject) -> Dataset | None:
    """None where the result has no masks, or the files did not say where their slices lie."""
    placed = [(one, one.placement) for one in subject.sources if one.placement and one.spacing]
    if subject.withdrawn or not placed or len(placed) < len(subject.sources):
        return None
    shapes = {Turn(*placement.turn).pair(*one.shape) for one, placement in placed}
    if len(shapes) > 1 or not all(map(subject.can_refer_to, subject.sources)):
        return None
    frames = _frames(placed[::-1])
    if not frames:
        return None
    dataset = _empty(subject, segments=frames[-1].segment)
    dataset.Rows, dataset.Columns = shapes.pop()
    _add_geometry(dataset, subject, frames)
    dataset.NumberOfFrames = len(frames)
    dataset.add_new("PixelData", "OB", _pixel_data(frames, dataset.Rows * dataset.Columns))
    return dataset


def _frames(placed: Sequence[tuple[SourceImage, Placement]]) -> list[_Frame]:
    """By segment, and then in the order given. Empty frames are left out."""
    frames = []
    for source, placement in placed:
        turn = Turn(*placement.turn)
        unflipped = turn._replace(transpose=False).apply(source.mask())
        mask = unflipped.T if turn.transpose else unflipped
        for number, (_, least, *_) in enumerate(_SEGMENTS, 1):
            if (inside := mask >= least).any():
                frames.append(_Frame(number, source, placement, np.packbits(inside, bitorder="little")))
    return sorted(frames, key=lambda frame: frame.segment)


def _pixel_data(frames: Sequence[_Frame], pixels: int) -> bytes:
    """A frame starts at the bit after the one before it. Any eight frames fill whole bytes."""
    parts = []
    for start in range(0, len(frames), 8):
        packed = np.stack([frame.bits for frame in frames[start : start + 8]])
        bits = np.unpackbits(packed, axis=1, count=pixels, bitorder="little")
        parts.append(np.packbits(bits, bitorder="little").tobytes())
    return b"".join([*parts, bytes(sum(map(len, parts)) % 2)])


def _empty(subject: Subject, segments: int) -> Dataset:
    dataset = hd.SOPClass(
        study_instance_uid=subject.study_uid,
        series_number=SERIES_NUMBER,
        sop_instance_uid=uid_for(subject.result_id, "segmentation"),
        sop_class_uid=uid.SegmentationStorage,
        instance_number=1,
        modality="SEG",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        device_serial_number=MANUFACTURER,
        **header.own_attributes(subject, "segmentations", "outlines"),
    )
    header.complete(dataset, subject)
    instances = {one.sop_uid: one.sop_class_uid for one in subject.sources}
    read = [
        _item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=one) for one, kind in instances.items()
    ]
    dataset.update(
        _item(
            ImageType=["DERIVED", "PRIMARY"],
            ImageComments=concepts.MACHINE_OUTPUT,
            BodyPartExamined="CHEST",
            ContentLabel="LUNGS_OPACITIES",
            ContentDescription="Lungs and opacities, by machine, for research only",
            ContentCreatorName=None,
            SegmentationType="BINARY",
            SegmentsOverlap="YES" if segments > 1 else "NO",
            SegmentSequence=[_description(subject, number) for number in range(1, segments + 1)],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            PixelRepresentation=0,
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            LossyImageCompression="00",
            ReferencedSeriesSequence=[
                _item(SeriesInstanceUID=subject.details.series_uid, ReferencedInstanceSequence=read)
            ],
        )
    )
    return dataset


def _description(subject: Subject, number: int) -> Dataset:
    label, _, category, kind, colour = _SEGMENTS[number - 1]
    model = header.own_text(subject.answer.model)[:64]
    return hd.seg.SegmentDescription(
        number,
        label,
        category,
        kind,
        algorithm_type="AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            MANUFACTURER, codes.DCM.ArtificialIntelligence, model
        ),
        tracking_uid=uid_for(subject.result_id, label),
        tracking_id=label,
        display_color=hd.color.CIELabColor(*colour),
    )


def _add_geometry(dataset: Dataset, subject: Subject, frames: Sequence[_Frame]) -> None:
    frame_of_reference = subject.details.frame_of_reference_uid
    # Viewers lay a segmentation over the images that share this UID, or else over those that it refers to.
    dataset.FrameOfReferenceUID = (
        frame_of_reference if is_usable(frame_of_reference) else uid_for(subject.answer.id, "space")
    )
    dataset.PositionReferenceIndicator = None
    organization = uid_for(subject.result_id, "dimensions")
    dataset.DimensionOrganizationSequence = [_item(DimensionOrganizationUID=organization)]
    dataset.DimensionIndexSequence = [
        _item(
            DimensionOrganizationUID=organization,
            DimensionIndexPointer=Tag(attribute),
            FunctionalGroupPointer=Tag(group),
        )
        for attribute, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("ImagePositionPatient", "PlanePositionSequence"),
        )
    ]
    corners = dict.fromkeys(frame.placement.corner for frame in frames)
    places = {corner: place for place, corner in enumerate(corners, 1)}
    groups = [_groups(frame, places[frame.placement.corner]) for frame in frames]
    if len({(frame.placement[1:], frame.source.spacing) for frame in frames}) == 1:
        dataset.SharedFunctionalGroupsSequence = [_plane(subject, frames[0])]
    else:
        dataset.SharedFunctionalGroupsSequence = [Dataset()]
        for group, frame in zip(groups, frames, strict=True):
            group.update(_plane(subject, frame))
    dataset.PerFrameFunctionalGroupsSequence = groups


def _plane(subject: Subject, frame: _Frame) -> Dataset:
    assert frame.source.spacing
    [thickness] = header.decimals([subject.thickness or 1.0])
    spacing = header.decimals(Turn(*frame.placement.turn).pair(*frame.source.spacing))
    return _item(
        PlaneOrientationSequence=[_item(ImageOrientationPatient=header.decimals(frame.placement.cosines))],
        PixelMeasuresSequence=[_item(PixelSpacing=spacing, SliceThickness=thickness)],
    )


def _groups(frame: _Frame, place: int) -> Dataset:
    source = header.source_reference(frame.source)
    source.SpatialLocationsPreserved = "YES"
    how = hd.sr.CodedConcept.from_code(codes.cid7203.SegmentationImageDerivation)
    return _item(
        DerivationImageSequence=[_item(SourceImageSequence=[source], DerivationCodeSequence=[how])],
        FrameContentSequence=[_item(DimensionIndexValues=[frame.segment, place])],
        PlanePositionSequence=[_item(ImagePositionPatient=header.decimals(frame.placement.corner))],
        SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=frame.segment)],
    )


def _item(**attributes: Any) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item
