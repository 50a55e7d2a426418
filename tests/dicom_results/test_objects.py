"""The downloaded objects, read back by pydicom, highdicom and dciodvfy."""

import io
from dataclasses import replace
from zipfile import ZipFile

import highdicom as hd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.sr.codedict import codes
from scipy.ndimage import binary_dilation
from sqlalchemy import update

from drapnet.dicom_results import concepts, header
from drapnet.dicom_results.captures import OUTLINE, caption
from drapnet.files.scan import Details
from drapnet.labels import NOTICE
from drapnet.pacs.objects import subject_of, written
from drapnet.store.tables.results import Result, SliceResult
from tests.dicom_results.validation import errors

PATIENT = {
    "patient_id": "7",
    "patient_name": "Müller^Jörg=山田^太郎",
    "issuer": "NORTH",
    "birth_date": "1960.02.29",
    "sex": "f",
    "study_uid": "1.2.3",
    "study_date": "20250101",
    "study_time": "12:30:00",
    "accession": "A1",
    "series_uid": "1.2.3.4",
}


@pytest.fixture
def download(client, tmp_path):
    """The case's objects by file name, each free of errors by dciodvfy."""

    def get(case):
        archive = ZipFile(io.BytesIO(client("junior").get(f"/cases/{case.id}/dicom").content))
        paths = {name: archive.extract(name, tmp_path) for name in archive.namelist()}
        assert [errors(path) for path in paths.values()] == [[]] * len(paths)
        return {name: dcmread(path) for name, path in paths.items()}

    return get


def items(report, name):
    return hd.sr.utils.find_content_items(report, name=name, recursive=True)


def value(item):
    return item.ConceptCodeSequence[0].CodeValue


@pytest.mark.parametrize("needs_review", [False, True])
def test_the_report_holds_the_answer(make_case, download, needs_review):
    report = download(make_case("SPT", needs_review=needs_review, **PATIENT))["report.dcm"]
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    group, lesion = hd.sr.ComprehensiveSR.from_dataset(report).content.get_image_measurement_groups()
    assert group.finding_type == concepts.FINDING_CODES["abnormal"]
    assert [item.TextValue for item in group[0].ContentSequence if item.ValueType == "TEXT"][3:5] == [
        "Abnormal: opacities in 12% of the lungs (500 mL)",
        "Most like tuberculosis; other diseases look the same.",
    ]
    assert [value(item) for item in items(report, codes.DCM.DifferentialDiagnosisImpression)] == [
        "SPT",
        "other",
    ]
    assert [value(item) for item in items(report, concepts.LIKELIEST_LABEL)] == ["SPT"]
    assert [one.value for one in group.get_measurements(concepts.OPACITY_VOLUME)] == [500, 500, 0]
    both, right, _, right_middle, *_ = group.get_measurements(concepts.OPACITY_PERCENT)
    assert (both.value, right.value, right_middle.value) == (12.5, 25, 50)
    [place] = right_middle.finding_sites
    assert (place.laterality, place.topographical_modifier) == (codes.SCT.Right, concepts.ZONES["middle"])
    assert [(one.value, one.unit.value) for one in lesion.get_measurements()] == [(30, "mm"), (500, "ml")]
    probabilities = {
        value(item.ContentSequence[0]): item.MeasuredValueSequence[0].NumericValue
        for item in items(report, codes.DCM.Probability)
    }
    assert probabilities == {"COVID-19": 0.05, "CAP": 0.05, "SPT": 0.85, "HC": 0.05}
    [flag] = items(report, concepts.NEEDS_REVIEW)
    assert value(flag) == (codes.SCT.Yes if needs_review else codes.SCT.No).value
    assert len(items(report, concepts.REVIEW_REASON)) == needs_review
    assert items(report, codes.DCM.AlgorithmVersion)[0].TextValue == "test"
    assert NOTICE in items(report, codes.DCM.Comment)[0].TextValue
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")


def test_a_result_from_before_findings_is_written_with_its_label(db, make_case, download):
    case = make_case("CAP", **PATIENT)
    db.execute(update(Result).values(finding=None, differential=None, extent=None, lesions=None))
    db.execute(update(SliceResult).values(mask=None))
    db.commit()
    objects = download(case)
    assert list(objects) == ["heatmap-1.dcm", "report.dcm"]
    [group] = hd.sr.ComprehensiveSR.from_dataset(objects["report.dcm"]).content.get_image_measurement_groups()
    assert group.finding_type == concepts.LABEL_CODES["CAP"]
    assert objects["heatmap-1.dcm"].ImageComments.startswith("Not measured")


def test_every_object_is_the_patients_and_is_marked_as_research(make_case, download, client):
    objects = download(make_case("CAP", keys=[2, 0], **PATIENT))
    assert list(objects) == ["heatmap-1.dcm", "heatmap-2.dcm", "report.dcm"]
    for one in objects.values():
        assert (one.PatientName, one.PatientID, one.IssuerOfPatientID) == (
            PATIENT["patient_name"],
            "7",
            "NORTH",
        )
        assert (one.PatientBirthDate, one.PatientSex, one.StudyTime) == ("19600229", "F", "123000")
        assert (one.StudyInstanceUID, one.AccessionNumber) == ("1.2.3", "A1")
        assert (one.Manufacturer, one.ContentQualification) == ("DRAPNet", "RESEARCH")
        assert "research only" in one.SeriesDescription
    assert len(client("admin").get("/admin/audit?action=download").json()["events"]) == 1


def test_a_capture_is_the_viewers_overlay_and_outline_over_a_caption(db, make_case, download, client):
    pixels = list(np.random.default_rng(0).integers(-1000, 200, (2, 400, 512), np.int16))
    case = make_case("CAP", pixels=pixels, keys=[1], **PATIENT)
    capture = download(case)["heatmap-1.dcm"]
    overlay = client("junior").get(f"/cases/{case.id}/slices/1/overlay.png").content
    mask = np.array(
        Image.open(io.BytesIO(client("junior").get(f"/cases/{case.id}/slices/1/mask.png").content))
    )
    line = binary_dilation(mask == 255, np.ones((3, 3))) & (mask != 255)
    assert line.any()
    assert (capture.pixel_array[:400][line] == OUTLINE).all()
    assert np.array_equal(capture.pixel_array[:400][~line], np.array(Image.open(io.BytesIO(overlay)))[~line])
    subject = subject_of(db, case)
    assert [text for text, _ in caption(subject, subject.key_slices[0])[:2]] == [
        "Abnormal: opacities in 12% of the lungs (500 mL)",
        "Most like community-acquired pneumonia; COVID-19 looks the same.",
    ]
    assert capture.pixel_array[400:].any()
    assert (capture.PatientOrientation, capture.PixelSpacing) == (["L", "P"], [0.7, 0.7])


def test_what_the_source_lacks_or_garbles_is_written_empty(make_case, download):
    objects = download(make_case(birth_date="19601350", sex="male?", study_time="noon", age="old")).values()
    [study] = {one.StudyInstanceUID for one in objects}
    assert study.is_valid
    for one in objects:
        keywords = ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime")
        assert [one[keyword].is_empty for keyword in keywords] == [True] * 6


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_a_malformed_study_uid_is_kept_since_the_pacs_files_by_it(db, make_case):
    subject = subject_of(db, make_case(study_uid="1.02.abc"))
    assert {one.StudyInstanceUID for one in written(subject)} == {"1.02.abc"}


def test_a_frame_of_an_enhanced_ct_is_referred_to_by_its_number(db, make_case, tmp_path):
    subject = subject_of(db, make_case(keys=[1], **PATIENT))
    image = {"sop_class_uid": uid.EnhancedCTImageStorage, "sop_uid": "1.2.3.4.5"}
    frames = [replace(one, frame=frame, **image) for frame, one in enumerate(subject.sources)]
    capture, report = written(replace(subject, sources=frames, oriented=False))
    [source] = items(report, codes.DCM.SourceOfMeasurement)
    assert source.ReferencedSOPSequence[0].ReferencedFrameNumber == 2
    assert capture.SourceImageSequence[0].ReferencedFrameNumber == 2
    assert capture["PatientOrientation"].is_empty
    for one in (capture, report):
        one.save_as(tmp_path / "one.dcm", enforce_file_format=True)
        assert errors(tmp_path / "one.dcm") == []


@pytest.mark.filterwarnings("ignore")
def test_any_header_text_can_be_written_and_the_patient_id_survives(db, make_case):
    subject = subject_of(db, make_case())
    text = st.text(st.characters(categories=["L", "N", "P"]) | st.sampled_from("^=\\.0"), max_size=80)

    @settings(derandomize=True, max_examples=60, deadline=None)
    @given(st.builds(Details, **dict.fromkeys(Details.__annotations__.keys() - {"source_bytes"}, text)))
    def write(details):
        dataset, file = Dataset(), io.BytesIO()
        dataset.ContentDate, dataset.ContentTime = "", ""
        header.complete(dataset, replace(subject, details=details))
        dataset.save_as(file, implicit_vr=False, little_endian=True)
        assert details.patient_id.encode() in file.getvalue()

    write()
