import logging
import zlib

import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from drapnet.files.scan import MANUFACTURER
from tests.files.forms import (
    ENCODERS,
    LOSSLESS,
    ct,
    dicom,
    encode,
    enhanced,
    grey,
    holds_slices,
    hounsfield,
    only_scan,
    only_slice,
    read_files,
    refusal,
    tiff,
)

HU = hounsfield()
SIGNED = {"stored": HU, "RescaleIntercept": 0}


def without_meta(content):
    return content[content.index(b"\x08\x00\x05\x00") :]


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("tags", [{}, SIGNED], ids=["unsigned", "signed"])
def test_a_lossless_syntax_gives_the_plain_values(syntax, tags):
    found = only_slice(encode(ct(**tags), syntax))
    assert found.units == "hounsfield"
    assert np.array_equal(found.pixels, HU)


SAME_SLICE = {
    "no preamble": lambda: dicom()[132:],
    "no file meta": lambda: without_meta(dicom()),
    "implicit with no file meta": lambda: without_meta(encode(ct(), uid.ImplicitVRLittleEndian)),
    "a TIFF header in the preamble": lambda: tiff(grey())[:128] + dicom()[128:],
    "a soft-tissue window": lambda: dicom(WindowCenter=40, WindowWidth=400),
    "a thin series for MIPs": lambda: dicom(SeriesDescription="Lung for MIP", SliceThickness=1),
    "an averaged slab": lambda: dicom(ImageType=["DERIVED", "PRIMARY", "AXIAL", "MEAN"], RescaleType="HU"),
    "no modality": lambda: dicom(Modality=None),
    "no rescale": lambda: dicom(RescaleSlope=None, RescaleIntercept=None),
    "a slope": lambda: dicom(stored=(HU + 1024).astype("u2") * 4, RescaleSlope=0.25),
    "32 bits": lambda: dicom(stored=HU.astype("i4"), RescaleIntercept=0),
    "an overlay in the top bit": lambda: dicom(stored=(HU + 1024).astype("u2") | 0x8000, BitsStored=12),
    "a sign that is not extended": lambda: dicom(stored=HU & 0x1FFF, BitsStored=13, RescaleIntercept=0),
    "MONOCHROME1 as the standard has it": lambda: dicom(PhotometricInterpretation="MONOCHROME1"),
    "MONOCHROME1 with inverted values": lambda: dicom(
        stored=(4095 - 1024 - HU).astype("u2"), BitsStored=12, PhotometricInterpretation="MONOCHROME1"
    ),
    "MONOCHROME1 with a negative slope": lambda: dicom(
        stored=-HU, RescaleSlope=-1, RescaleIntercept=0, PhotometricInterpretation="MONOCHROME1"
    ),
}


@pytest.mark.parametrize("form", SAME_SLICE)
def test_an_odd_file_gives_the_plain_values(form):
    found = only_slice(SAME_SLICE[form]())
    assert found.units == "hounsfield"
    assert np.array_equal(found.pixels, HU)


@pytest.mark.parametrize(
    ("cosines", "stored"),
    [
        ([-1, 0, 0, 0, -1, 0], HU[::-1, ::-1]),
        ([-1, 0, 0, 0, 1, 0], HU[:, ::-1]),
        ([1, 0, 0, 0, -1, 0], HU[::-1]),
        ([0, 1, 0, -1, 0, 0], np.rot90(HU)),
        ([0, -1, 0, 1, 0, 0], np.rot90(HU, -1)),
        ([1, 0, 0, 0, 0.94, -0.34], HU),
    ],
    ids=["prone", "feet first", "feet first and prone", "on one side", "on the other", "tilted gantry"],
)
def test_a_slice_is_turned_the_usual_way_up(cosines, stored):
    content = dicom(stored=stored, RescaleIntercept=0, ImageOrientationPatient=cosines)
    assert np.array_equal(only_slice(content).pixels, HU)


def test_left_and_right_are_known_only_with_an_orientation():
    assert only_scan({"a": dicom()}).oriented
    assert not only_scan({"a": dicom(ImageOrientationPatient=None)}).oriented


def test_padding_becomes_air_but_the_same_value_in_the_body_stays():
    stored = HU.copy()
    stored[:3] = stored[32, 32] = 0
    pixels = only_slice(dicom(stored=stored, RescaleIntercept=0, PixelPaddingValue=None)).pixels
    assert pixels[0, 0] == 0
    dataset = ct(stored=stored, RescaleIntercept=0)
    dataset.add_new("PixelPaddingValue", "SS", 0)
    pixels = only_slice(encode(dataset)).pixels
    assert (pixels[:3] == -1024).all()
    assert pixels[32, 32] == 0


def test_an_eight_bit_secondary_capture_is_a_grey_picture():
    capture = dicom(stored=grey(), SOPClassUID=uid.SecondaryCaptureImageStorage, RescaleIntercept=0)
    found = only_slice(capture)
    assert found.units == "grey"
    assert np.array_equal(found.pixels, grey())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"syntax": uid.DeflatedExplicitVRLittleEndian},
        {"syntax": uid.RLELossless},
        {"syntax": uid.JPEGLSLossless, "fragments": 3},
        {"syntax": uid.JPEG2000Lossless, "fragments": 3, "table": False},
    ],
)
def test_enhanced_ct_is_ordered_and_rescaled_frame_by_frame(options):
    scan = only_scan({"a": encode(enhanced(), **options)})
    assert holds_slices(scan, [0, 1, 2])
    assert [found.frame for found in scan.slices()] == [1, 2, 0]
    assert (scan.geometry.step, scan.geometry.thickness) == (10, 10)


@pytest.mark.parametrize(
    ("tags", "code", "words"),
    [
        ({"Modality": "MR", "SOPClassUID": uid.MRImageStorage}, "not_ct", "MR"),
        ({"Modality": None, "SOPClassUID": uid.ComputedRadiographyImageStorage}, "not_ct", "Radiography"),
        ({"RescaleType": "MGML"}, "not_ct", "material map"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "not_axial", "localizer"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MIP"]}, "not_axial", "projection"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"]}, "not_axial", "projection"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MINIMUM"]}, "not_axial", "projection"),
        ({"SeriesDescription": "Lung_MIP10"}, "not_axial", "projection"),
        ({"RescaleType": "mg/ml"}, "not_ct", "material map"),
        ({"RescaleType": "100ug/cm3"}, "not_ct", "material map"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_SPECIFIC"]}, "not_ct", "material map"),
        ({"SeriesDescription": "Iodine(Water)"}, "not_ct", "material map"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}, "not_axial", "coronal"),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "not_axial", "sagittal"),
        ({"ImageOrientationPatient": None, "PatientOrientation": ["L", "F"]}, "not_axial", "coronal"),
        ({"Manufacturer": MANUFACTURER}, "own_result", "own results"),
        ({"SOPClassUID": uid.ComprehensiveSRStorage, "PixelData": None}, "not_image", "SR"),
        ({"Rows": 60_000, "Columns": 60_000}, "too_large", "16,777,216"),
        ({"NumberOfFrames": 2_000_000_000}, "too_large", "10,000"),
        ({"NumberOfFrames": 2}, "damaged", "cut short"),
    ],
)
def test_a_header_that_rules_out_a_diagnosis_gives_the_reason(tags, code, words):
    skipped = refusal(dicom(**tags))
    assert skipped.code == code
    assert words in skipped.reason


def compressed(stream, syntax):
    dataset = ct()
    dataset.add_new("PixelData", "OB", encapsulate([stream]))
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000
    # pydicom writes only the syntaxes that it knows, so the file meta is made here.
    value = syntax.encode().ljust(24, b"\0")
    return bytes(128) + b"DICM\2\0\x10\0UI\x18\0" + value + without_meta(encode(dataset, uid.JPEG2000))


@pytest.mark.parametrize(
    ("syntax", "compress"),
    [
        ("1.2.840.10008.1.2.1.98", np.ndarray.tobytes),
        ("1.2.840.10008.1.2.4.110", lambda stored: imagecodecs.jpegxl_encode(stored, lossless=True)),
    ],
    ids=["encapsulated uncompressed", "JPEG XL"],
)
def test_a_recent_syntax_gives_the_plain_values(syntax, compress):
    stream = bytes(compress((HU + 1024).astype("<u2")))
    assert np.array_equal(only_slice(compressed(stream, syntax)).pixels, HU)


def test_another_transfer_syntax_is_refused_by_name():
    skipped = refusal(compressed(b"1234", "1.2.840.10008.1.2.4.53"))
    assert skipped.code == "unsupported_syntax"
    assert "JPEG Spectral Selection" in skipped.reason


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_a_truncated_file_is_refused_and_never_filled_in(syntax):
    assert refusal(encode(ct(), syntax)[:-500]).code == "damaged"


def test_a_cut_jpeg_stream_in_a_whole_file_is_refused():
    stream = bytes(ENCODERS[uid.JPEGLosslessSV1](HU + 1024))
    assert refusal(compressed(stream[:2000], uid.JPEGLosslessSV1)).code == "damaged"


def test_a_deflate_bomb_is_refused_by_its_limit():
    plain = encode(ct(), uid.DeflatedExplicitVRLittleEndian)
    meta_end = plain.index(uid.DeflatedExplicitVRLittleEndian.encode()) + 22
    deflater = zlib.compressobj(wbits=-15)
    megabyte = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    skipped = refusal(plain[:meta_end] + megabyte * 4000)
    assert skipped.code == "too_large"
    assert "256 MB" in skipped.reason


def test_the_facts_that_a_dicom_result_needs_are_kept():
    dataset = ct(PatientName="Müller^Zoë", AccessionNumber="A1\0")
    scan = only_scan({"a": encode(dataset)})
    (found,) = scan.slices()
    assert (found.sop_uid, found.sop_class_uid) == (dataset.SOPInstanceUID, uid.CTImageStorage)
    assert (scan.details.patient_name, scan.details.accession) == ("Müller^Zoë", "A1")
    assert scan.details.study_uid == dataset.StudyInstanceUID
    assert bytes.fromhex(scan.details.source_bytes["AccessionNumber"]) == b"A1\0 "
    assert scan.details.character_set == dataset.SpecificCharacterSet
    assert found.placement.corner == tuple(dataset.ImagePositionPatient)
    assert found.placement.cosines == tuple(dataset.ImageOrientationPatient)


def test_a_malformed_value_reaches_no_log_warning_or_reason(caplog, capfd, recwarn):
    caplog.set_level(logging.DEBUG)
    marked = dicom(StudyInstanceUID="1.2.3.4.5.66", SliceThickness="1234567890.5")
    marked = marked.replace(b"1.2.3.4.5.66", b"SECRET^NAME ").replace(b"1234567890.5", b"SECRET^NAME ")
    reading = read_files({"good": marked, "cut": marked[:-99]})
    assert holds_slices(reading.scans[0], [0])
    assert "SECRET" not in f"{caplog.text} {capfd.readouterr()} {[str(w) for w in recwarn]} {reading}"
