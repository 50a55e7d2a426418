import csv
from pathlib import Path

import numpy as np
import pytest

from drapnet.files.reader import read, read_slice
from drapnet.files.sources import sources_from

DATA = Path(__file__).parents[2].parent / "shared" / "data"

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")

FORMATS = list(csv.DictReader((DATA / "formats.csv").read_text().splitlines())) if DATA.is_dir() else []


@pytest.mark.parametrize("row", FORMATS, ids=lambda row: row["file"])
def test_a_real_file_gives_its_known_hounsfield_units(row):
    reading = read(sources_from([DATA / "formats" / row["file"]]))
    if row["expect"].startswith("refuse"):
        assert (len(reading.scans), len(reading.skipped)) == (0, 1)
        return
    slices = list(reading.scans[0].slices())
    assert {found.units for found in slices} == {"hounsfield"}
    pixels = np.array([found.pixels for found in slices])
    if row["hu_mean"]:
        known = [float(row[name]) for name in ("hu_min", "hu_max", "hu_mean")]
        assert [pixels.min(), pixels.max(), pixels.mean()] == pytest.approx(known, abs=0.5)
    else:
        assert len(slices) == 2


def test_converted_pictures_equal_their_dicom():
    files = [path for path in (DATA / "formats" / "converted").iterdir() if path.suffix != ".gz"]
    assert len({read_slice(path).hash for path in files}) == 1


def test_the_nifti_volume_is_the_same_way_up_as_its_dicom_series():
    paths = [DATA / "formats" / "converted" / "chest-whole.nii.gz", DATA / "scans" / "cancer"]
    series, volume = (np.array([s.pixels for s in scan.slices()]) for scan in read(sources_from(paths)).scans)
    assert np.corrcoef(series[:, ::2, ::2].ravel(), volume.ravel())[0, 1] > 0.98


def test_four_scans_with_empty_or_malformed_uids_are_four_whole_cases():
    reading = read(sources_from([DATA / "scans"]))
    assert reading.skipped == []
    assert [(scan.count, scan.geometry.missing) for scan in reading.scans] == [
        (30, 0),
        (66, 0),
        (133, 0),
        (84, 0),
    ]
