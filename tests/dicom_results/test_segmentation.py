"""The Segmentation lies on the source's own pixels, as highdicom reads it back."""

import io
from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread, uid

from drapnet.cases import images
from drapnet.cases.pixels import load_pixels
from drapnet.cases.scans import slices_of
from drapnet.pacs.objects import subject_of, written
from tests.dicom_results.sources import case_of, encoded
from tests.dicom_results.validation import errors
from tests.pacs.network import scan

ORIENTATIONS = {
    "supine": (1, 0, 0, 0, 1, 0),
    "prone": (-1, 0, 0, 0, -1, 0),
    "feet first": (-1, 0, 0, 0, 1, 0),
    "upside down": (1, 0, 0, 0, -1, 0),
    "on the left side": (0, 1, 0, -1, 0, 0),
    "on the right side": (0, -1, 0, 1, 0, 0),
    "transposed": (0, 1, 0, 1, 0, 0),
    "transposed and turned": (0, -1, 0, -1, 0, 0),
    "tilted": (1, 0, 0, 0, 0.96, -0.28),
}


def series(cosines, slices=5):
    """Frames of 99×95 pixels, which are not square and do not fill whole bytes."""
    datasets = scan(slices=slices, size=128)
    for one in datasets:
        one.PixelData = one.pixel_array[10:109, 15:110].tobytes()
        one.Rows, one.Columns, one.PixelSpacing, one.ImageOrientationPatient = (
            99,
            95,
            [2.5, 2.75],
            list(cosines),
        )
    return datasets


def read_back(dataset):
    return hd.seg.segread(io.BytesIO(encoded(dataset)))


@pytest.mark.parametrize("lying", ORIENTATIONS)
def test_each_segment_covers_the_very_pixels_that_the_viewer_outlines(site, db, tmp_path, lying):
    datasets = {one.SOPInstanceUID: one for one in series(ORIENTATIONS[lying])}
    case = case_of(site, map(encoded, datasets.values()))
    *_, outlines, report = written(subject_of(db, case))
    segmentation = read_back(outlines)
    for stored in slices_of(db, case.id):
        source, mask = datasets[stored.sop_uid], images.mask_of(db, case, stored.index)
        [both] = segmentation.get_pixels_by_source_instance([stored.sop_uid]).astype(bool)
        hounsfield = source.pixel_array.astype(int) * int(source.RescaleSlope) + int(source.RescaleIntercept)
        for segment, shown in enumerate((mask > 0, mask == 255)):
            assert shown.any()
            upright = load_pixels(site.blobs, stored)[shown]
            assert np.array_equal(
                np.sort(hounsfield[both[..., segment]]).clip(-1000), np.sort(upright).clip(-1000)
            )
    [shared] = outlines.SharedFunctionalGroupsSequence
    assert shared.PlaneOrientationSequence[0].ImageOrientationPatient == list(ORIENTATIONS[lying])
    assert shared.PixelMeasuresSequence[0].PixelSpacing == [2.5, 2.75]
    assert outlines.FrameOfReferenceUID == source.FrameOfReferenceUID
    for frame in outlines.PerFrameFunctionalGroupsSequence:
        source = datasets[frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID]
        assert frame.PlanePositionSequence[0].ImagePositionPatient == source.ImagePositionPatient
    if lying == "prone":
        assert segmentation.get_volume().shape == (5, 99, 95, 2)
        lungs, opacities = hd.sr.ComprehensiveSR.from_dataset(
            report
        ).content.get_volumetric_roi_measurement_groups()
        assert [group.get_measurements()[0].value for group in (lungs, opacities)] == [4000, 500]
        assert opacities.referenced_segment.referenced_segment_numbers == [2]
        for one in (outlines, report):
            (tmp_path / "one.dcm").write_bytes(encoded(one))
            assert errors(tmp_path / "one.dcm") == []


def test_clear_lungs_in_an_enhanced_ct_have_one_segment_that_names_its_frames(site, db, tmp_path):
    subject = subject_of(db, case_of(site, map(encoded, series(ORIENTATIONS["supine"], 3)), "HC"))
    image = {"sop_class_uid": uid.EnhancedCTImageStorage, "sop_uid": "1.2.3"}
    frames = [replace(one, frame=frame, **image) for frame, one in enumerate(subject.sources)]
    details = replace(subject.details, frame_of_reference_uid="")
    *_, outlines, _ = written(replace(subject, sources=frames, details=details))
    assert [one.SegmentLabel for one in outlines.SegmentSequence] == ["Lungs"]
    lungs = read_back(outlines).get_pixels_by_source_frame("1.2.3", [2])
    assert np.array_equal(lungs[0, ..., 0], frames[1].mask() > 0)
    (tmp_path / "one.dcm").write_bytes(encoded(outlines))
    assert errors(tmp_path / "one.dcm") == []


def test_slices_that_do_not_say_where_they_lie_get_none(site, db):
    datasets = scan(slices=2, size=128)
    for one in datasets:
        del one.ImagePositionPatient
    objects = written(subject_of(db, case_of(site, map(encoded, datasets))))
    assert [dcmread(io.BytesIO(encoded(one))).Modality for one in objects] == ["OT", "SR"]
