"""The Secondary Capture series: each key slice with its heatmap, over a caption."""

import math

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset
from pydicom.sr.codedict import codes

from drapnet.diagnosis.finding import explained_disease
from drapnet.dicom_results import header
from drapnet.dicom_results.concepts import LABEL_CODES
from drapnet.dicom_results.subject import KeySlice, Subject, uid_for
from drapnet.labels import NOTICE

SERIES_NUMBER = 9901
NARROWEST = 512
"""A narrower slice is enlarged, so that its caption can be read."""

_WHITE, _AMBER, _GREY = (255, 255, 255), (255, 200, 60), (190, 190, 190)


def captures(subject: Subject) -> list[Dataset]:
    """The most telling slice first."""
    return [_capture(subject, key, number) for number, key in enumerate(subject.key_slices, 1)]


def _capture(subject: Subject, key: KeySlice, number: int) -> Dataset:
    rows, columns = key.overlay.shape[:2]
    zoom = math.ceil(NARROWEST / columns)
    picture = Image.fromarray(key.overlay).resize((columns * zoom, rows * zoom), Image.Resampling.BILINEAR)
    capture = hd.sc.SCImage(
        pixel_array=np.vstack([np.asarray(picture), _caption(subject, key, picture.width)]),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "P"),
        pixel_spacing=(key.spacing[0] / zoom, key.spacing[1] / zoom) if key.spacing else None,
        study_instance_uid=subject.study_uid,
        series_number=SERIES_NUMBER,
        sop_instance_uid=uid_for(subject.result_id, "heatmap", number),
        instance_number=number,
        **header.own_attributes(subject, "heatmaps", "heatmaps"),
    )
    header.complete(capture, subject)
    if not subject.oriented:
        capture.PatientOrientation = []
    capture.DateOfSecondaryCapture, capture.TimeOfSecondaryCapture = capture.ContentDate, capture.ContentTime
    capture.ConversionType = "WSD"
    capture.BodyPartExamined = "CHEST"
    capture.ImageComments = f"Machine output. {NOTICE}"
    capture.DerivationDescription = "A key slice, blended with the model's Grad-CAM heatmap."
    capture.DerivationCodeSequence = [hd.sr.CodedConcept.from_code(codes.DCM.GradientWeightedClassActivation)]
    if subject.can_refer_to(key.source):
        capture.SourceImageSequence = [_reference(key)]
    return capture


def _reference(key: KeySlice) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = key.source.sop_class_uid
    item.ReferencedSOPInstanceUID = key.source.sop_uid
    if key.source.frame_numbers:
        item.ReferencedFrameNumber = key.source.frame_numbers
    purpose = codes.DCM.SourceImageForImageProcessingOperation
    item.PurposeOfReferenceCodeSequence = [hd.sr.CodedConcept.from_code(purpose)]
    return item


def _caption(subject: Subject, key: KeySlice, width: int) -> NDArray[np.uint8]:
    """In the pixels, since a viewer may show no tag, and under the slice, where it hides nothing."""
    percent = min(99, round(100 * subject.probabilities[subject.label]))
    disease = explained_disease(subject.label, subject.probabilities)  # type: ignore[arg-type]
    lines = [
        *[("NEEDS REVIEW: do not rely on this answer", _AMBER)] * subject.needs_review,
        (f"The model's answer for the scan: {LABEL_CODES[subject.label].meaning}, {percent}%", _WHITE),
        (f"Heat for {disease}, slice {key.number} of {len(subject.sources)} from the head", _GREY),
        (f"DRAPNet model {subject.model}", _GREY),
        ("MACHINE OUTPUT, FOR RESEARCH ONLY. Not a diagnosis.", _AMBER),
    ]
    size = width // 36
    step = size * 4 // 3
    strip = Image.new("RGB", (width, step * len(lines) + size))
    font = ImageFont.load_default(size)
    for line, (text, colour) in enumerate(lines):
        ImageDraw.Draw(strip).text((size // 2, size // 2 + line * step), text, colour, font)
    return np.asarray(strip)
