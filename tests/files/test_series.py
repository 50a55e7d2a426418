import pytest
from pydicom import uid

from drapnet.files.scan import Details, Geometry
from drapnet.files.suitability import suitability
from tests.files.forms import (
    ct,
    dicom,
    encode,
    grey,
    holds_slices,
    only_scan,
    picture,
    read_files,
    series,
    zipped,
)

NO_UIDS = {"StudyInstanceUID": "", "SeriesInstanceUID": "", "SOPInstanceUID": ""}
EQUAL_UIDS = dict.fromkeys(NO_UIDS, "1.2.3")
NAMELESS = {"PatientID": "", "PatientName": "", "AccessionNumber": ""}


def codes(reading):
    return [(skipped.file, skipped.code) for skipped in reading.skipped]


def test_slices_run_from_head_to_feet_whatever_their_names_and_numbers():
    scan = only_scan({name: dicom(i, InstanceNumber=9 - i) for name, i in {"a": 2, "b": 0, "c": 1}.items()})
    assert holds_slices(scan, [0, 1, 2])
    assert scan.geometry.positions == (-75, -85, -95)


@pytest.mark.parametrize("uids", [{}, NO_UIDS, EQUAL_UIDS], ids=["own", "empty", "equal"])
def test_two_patients_in_one_zip_become_two_cases(uids):
    files = series(3, "a", seed=0, **uids) | series(3, "b", seed=1, **uids)
    one, other = read_files({"both.zip": zipped(files)}).scans
    assert holds_slices(one, range(3), seed=0)
    assert holds_slices(other, range(3), seed=1)
    assert one.details.study_key != other.details.study_key


@pytest.mark.parametrize("uids", [NO_UIDS, EQUAL_UIDS], ids=["empty", "equal"])
def test_two_nameless_patients_are_told_apart_by_their_fields_of_view(uids):
    files = series(3, "a", **uids, **NAMELESS) | {
        f"b{index}": dicom(index, 1, ImagePositionPatient=[-150, -300, -10 * index], **uids, **NAMELESS)
        for index in range(3)
    }
    assert [scan.count for scan in read_files(files).scans] == [3, 3]


@pytest.mark.parametrize("difference", [{"AcquisitionNumber": 2}, {"SliceThickness": 1}])
def test_two_passes_under_one_series_uid_become_two_cases(difference):
    second = {
        f"b{i}": dicom(i + 5, ImagePositionPatient=ct(i).ImagePositionPatient, **difference) for i in range(4)
    }
    one, other = read_files(series(4) | second).scans
    assert holds_slices(one, range(4))
    assert holds_slices(other, range(5, 9))


def test_a_scan_that_numbers_each_rotation_is_one_case():
    assert (
        only_scan({str(index): dicom(index, AcquisitionNumber=index // 2) for index in range(6)}).count == 6
    )


def test_a_repeated_file_is_known_by_pixels_and_position_not_by_uid():
    copy = encode(ct(1, **EQUAL_UIDS | {"SOPInstanceUID": "9.9"}), uid.JPEGLSLossless)
    reading = read_files(series(3, **EQUAL_UIDS) | {"copy": copy})
    assert holds_slices(reading.scans[0], range(3))
    assert codes(reading) == [("copy", "duplicate")]


def test_two_different_slices_at_one_position_are_both_kept():
    scan = only_scan(series(4) | {"x": dicom(7, ImagePositionPatient=ct(1).ImagePositionPatient)})
    assert (scan.count, scan.geometry.repeated, scan.geometry.missing) == (5, 1, 0)


def test_a_localizer_and_a_truncated_file_cost_only_themselves():
    files = series(5) | {"scout": dicom(ImageOrientationPatient=[1, 0, 0, 0, 0, -1])}
    files["2.dcm"] = files["2.dcm"][:-100]
    reading = read_files(files)
    assert codes(reading) == [("2.dcm", "damaged"), ("scout", "not_axial")]
    assert holds_slices(reading.scans[0], [0, 1, 3, 4])
    assert reading.scans[0].geometry.gaps == [(-85, -105)]


@pytest.mark.parametrize("position", [None, [0, 0, 0]], ids=["absent", "zeroed"])
def test_a_scan_without_positions_says_so(position):
    scan = only_scan(
        {str(9 - i): dicom(i, ImagePositionPatient=position, InstanceNumber=i) for i in range(3)}
    )
    assert scan.geometry.positions == ()
    assert holds_slices(scan, range(3))


def test_loose_pictures_form_one_case_only_when_the_sender_says():
    files = {f"{number}.png": picture(grey(index)) for index, number in enumerate((1, 2, 10))}
    assert len(read_files(files).scans) == 3
    assert only_scan(files, one_case=True).files == ("1.png", "2.png", "10.png")


def test_one_case_never_joins_two_patients():
    assert len(read_files({"a": dicom(seed=0), "b": dicom(seed=1)}, one_case=True).scans) == 2


@pytest.mark.parametrize(
    ("positions", "step", "missing"),
    [((), None, 0), ((5,), None, 0), ((4, 2.01, 0), 1.99, 0), ((10, 8, 6, 0), 2, 2), ((9, 8, 0), 1, 7)],
)
def test_geometry_counts_the_missing_slices(positions, step, missing):
    geometry = Geometry(positions)
    assert (geometry.step, geometry.missing) == (pytest.approx(step), missing)


def test_series_rank_by_how_well_they_suit_the_lungs():
    def rank(description, kernel, thickness, length):
        geometry = Geometry(tuple(range(length, 0, -thickness)), thickness)
        return suitability(Details(series_description=description, kernel=kernel), geometry, derived=False)

    ranks = [
        rank("Lung 1.0", "B70f", 1, 300),
        rank("", "Br59d\\3", 1, 300),
        rank("", "FC52", 5, 300),
        rank("", "STANDARD", 2, 300),
        rank("Mediastinum", "B31f", 5, 300),
        rank("Lung 1.0", "B70f", 1, 10),
        rank("Abdomen", "B31f", 1, 500),
    ]
    assert ranks == sorted(set(ranks), reverse=True)


def second_pass(indices, shift, **tags):
    def place(index):
        x, y, z = ct(index).ImagePositionPatient
        return [x, y, z - shift]

    return {
        f"b{i}": dicom(9, ImagePositionPatient=place(i), **{"InstanceNumber": 20 + i} | tags) for i in indices
    }


@pytest.mark.parametrize("tags", [{"AcquisitionNumber": 2}, {}], ids=["numbered", "told by its order"])
@pytest.mark.parametrize(("indices", "shift"), [(range(8), 5), (range(8), 3), (range(4, 8), 0)])
def test_a_second_pass_over_the_same_ground_is_a_case_of_its_own(indices, shift, tags):
    first = {f"a{index}": dicom(index, InstanceNumber=index) for index in range(8)}
    one, other = read_files(first | second_pass(indices, shift, **tags)).scans
    assert holds_slices(one, range(8))
    assert other.count == len(indices)


def test_shuffled_instance_numbers_split_nothing():
    numbers = [3, 9, 0, 6, 1, 8, 4, 7, 2, 5]
    assert only_scan({str(i): dicom(i, InstanceNumber=n) for i, n in enumerate(numbers)}).count == 10


@pytest.mark.parametrize("patient", ["P1", "ANON", "ID{}"])
def test_slices_with_new_uids_each_are_one_scan(patient):
    def own(index):
        return dict.fromkeys(NO_UIDS, f"1.2.{index}") | {"PatientID": patient.format(index)}

    assert holds_slices(only_scan({str(i): dicom(i, InstanceNumber=i, **own(i)) for i in range(6)}), range(6))


def test_one_slice_from_each_of_many_patients_makes_a_case_each():
    files = {str(i): dicom(i, PatientID=f"P{i}", SeriesInstanceUID=f"1.{i}") for i in range(6)}
    assert len(read_files(files).scans) == 6


@pytest.mark.parametrize("keep", [-100, 500, 100, 0], ids=["pixels", "header", "preamble", "all"])
def test_a_scan_counts_the_files_that_it_lost_however_little_is_left_of_them(keep):
    files = {name: whole[:keep] if int(name[2]) % 3 else whole for name, whole in series(9, "a/").items()}
    damaged, other = read_files(files | series(3, "b/", seed=1) | {"b/README": b"Read me first."}).scans
    assert (damaged.count, damaged.lost, other.lost) == (3, 6, 0)


def test_a_damaged_copy_of_a_slice_that_was_read_is_no_loss():
    assert only_scan(series(3) | {"copy": dicom(1)[:-100]}).lost == 0


def test_a_tilted_stack_is_placed_along_its_normal():
    tilted = {"ImageOrientationPatient": [1, 0, 0, 0, 0.96, -0.28]}
    scan = only_scan({str(i): dicom(i, ImagePositionPatient=[0, 0, -10 * i], **tilted) for i in range(3)})
    assert scan.geometry.step == pytest.approx(9.6)
