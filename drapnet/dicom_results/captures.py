"""The Secondary Capture series: each key slice with its heatmap and outline, over a caption."""

import math
import textwrap

import cv2
import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset
from pydicom.sr.codedict import codes

from drapnet.dicom_results import concepts, header
from drapnet.dicom_results.subject import KeySlice, Subject, uid_for
from drapnet.imaging import masks

SERIES_NUMBER = 9901
NARROWEST = 512
"""A narrower slice is enlarged, so that its caption can be read."""
OUTLINE = (0, 255, 255)
"""No heat has this colour."""

_LETTERS_IN_A_LINE = 66
_WHITE, _AMBER, _GREY = (255, 255, 255), (255, 200, 60), (190, 190, 190)

Line = tuple[str, tuple[int, int, int]]


def captures(subject: Subject) -> list[Dataset]:
    """The most telling slice first. A withdrawal is one picture of its text."""
    if subject.withdrawn:
        text = _lettering([(concepts.WITHDRAWAL, _AMBER)], NARROWEST)
        return [_capture(subject, np.pad(text, ((0, NARROWEST - len(text)), (0, 0), (0, 0))), 1)]
    return [_key_slice(subject, key, number) for number, key in enumerate(subject.key_slices, 1)]


def caption(subject: Subject, key: KeySlice) -> list[Line]:
    answer = subject.answer
    legend = "Line: opacity. Colour: heatmap." if answer.finding else "Colour: heatmap."
    lines = [
        (answer.headline, _WHITE),
        (answer.impression, _WHITE),
        (" ".join(["NEEDS REVIEW.", *subject.technical_doubts]) * answer.needs_review, _AMBER),
        (concepts.CORRECTION * bool(subject.replaces), _AMBER),
        (f"Slice {key.index + 1} of {len(subject.sources)} from the head. {legend}", _GREY),
        (f"DRAPNet model {answer.model}", _GREY),
        ("MACHINE OUTPUT, FOR RESEARCH ONLY. Not a diagnosis.", _AMBER),
    ]
    return [(header.own_text(text), colour) for text, colour in lines if text]


def _key_slice(subject: Subject, key: KeySlice, number: int) -> Dataset:
    source = subject.sources[key.index]
    rows, columns = source.shape
    zoom = math.ceil(NARROWEST / columns)
    size = (columns * zoom, rows * zoom)
    picture = np.array(Image.fromarray(key.overlay).resize(size, Image.Resampling.BILINEAR))
    opaque = (source.mask() == masks.OPACITY).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
    # The line runs just outside the opacity, so that it does not cover a small nodule.
    picture[cv2.dilate(opaque, np.ones((3, 3), np.uint8)) > opaque] = OUTLINE
    # The caption is in the pixels, since a viewer may show no tag, and under the slice, to hide nothing.
    capture = _capture(subject, np.vstack([picture, _lettering(caption(subject, key), size[0])]), number)
    if subject.oriented:
        capture.PatientOrientation = ["L", "P"]
    if source.spacing:
        capture.PixelSpacing = header.decimals(between / zoom for between in source.spacing)
    capture.DerivationDescription = "A key slice with the model's Grad-CAM heatmap, and opacities outlined."
    capture.DerivationCodeSequence = [hd.sr.CodedConcept.from_code(codes.DCM.GradientWeightedClassActivation)]
    if subject.can_refer_to(source):
        capture.SourceImageSequence = [header.source_reference(source)]
    return capture


def _capture(subject: Subject, pixels: NDArray[np.uint8], number: int) -> Dataset:
    capture = hd.sc.SCImage(
        pixel_array=pixels,
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "P"),
        study_instance_uid=subject.study_uid,
        series_number=SERIES_NUMBER,
        sop_instance_uid=uid_for(subject.result_id, "heatmap", number),
        instance_number=number,
        **header.own_attributes(subject, "heatmaps", "heatmaps"),
    )
    header.complete(capture, subject)
    capture.PatientOrientation = []
    capture.DateOfSecondaryCapture, capture.TimeOfSecondaryCapture = capture.ContentDate, capture.ContentTime
    capture.ConversionType = "WSD"
    capture.BodyPartExamined = "CHEST"
    answer = subject.answer
    words = [concepts.WITHDRAWAL] if subject.withdrawn else [f"{answer.headline}.", answer.impression]
    capture.ImageComments = header.own_text(" ".join(filter(None, [*words, concepts.MACHINE_OUTPUT])))
    return capture


def _lettering(lines: list[Line], width: int) -> NDArray[np.uint8]:
    wrapped = [(part, colour) for text, colour in lines for part in textwrap.wrap(text, _LETTERS_IN_A_LINE)]
    size = width // 36
    step = size * 4 // 3
    strip = Image.new("RGB", (width, step * len(wrapped) + size))
    font = ImageFont.load_default(size)
    for line, (text, colour) in enumerate(wrapped):
        ImageDraw.Draw(strip).text((size // 2, size // 2 + line * step), text, colour, font)
    return np.asarray(strip)
