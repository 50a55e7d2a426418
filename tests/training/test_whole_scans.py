from dataclasses import replace

import nibabel
import numpy as np
import pytest

from drapnet.files.dataset import Row
from drapnet.files.scan import Unreadable
from drapnet.imaging.spec import Preprocessing
from drapnet.phantom.anatomy import draw
from drapnet.phantom.files import write_scan
from training.gather import gather
from training.whole_scans import SliceChooser

SPEC = Preprocessing(size=48)
ILL = (1, 2)


def save(path, slices):
    """Slices from head to feet, with the front at the top."""
    volume = np.stack(slices, axis=-1).transpose(1, 0, 2).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(volume, np.diag([-1.4, -1.4, -30.0, 1])), path)
    return path


@pytest.fixture(scope="module")
def phantoms():
    """The middle slice, like most, shows nothing."""
    return [draw("CAP" if n in ILL else "HC", 1, 256, 0.4 + 0.04 * n) for n in range(7)]


@pytest.fixture
def row(phantoms, tmp_path):
    return Row(save(tmp_path / "scan.nii", [one.pixels for one in phantoms]), "CAP", "1")


def frames(row):
    return [chosen.slice.frame for chosen in SliceChooser([row]).slices_of(row)]


def test_a_volumes_mask_or_list_names_the_slices_that_teach(row, phantoms, tmp_path):
    mask = save(tmp_path / "mask.nii", [one.lesions for one in phantoms])
    assert frames(replace(row, lesion_mask=mask)) == list(ILL)
    assert frames(replace(row, extra={"lesion_slices": "1-2; 5"})) == [1, 2, 5]
    assert gather([replace(row, lesion_mask=mask)], SPEC).samples.lesions.any((1, 2)).all()
    for listed in ("1 to 2", "5-9"):
        with pytest.raises(Unreadable, match="lesion_slices"):
            frames(replace(row, extra={"lesion_slices": listed}))


def test_in_an_unmarked_volume_the_shipped_model_chooses(row):
    assert frames(row) == list(ILL)


def test_a_series_that_shows_no_disease_is_left_out_with_the_remedy(tmp_path):
    files = write_scan(tmp_path, "HC", size=256, slices=7)[1:-1]
    rows = [Row(file, "SPT", "1") for file in files]
    marked = [replace(rows[0], extra={"lesion": "1"}), replace(rows[1], extra={"lesion": "0"})]
    gathered = gather([*marked, *rows[2:]], SPEC)
    assert len(gathered.samples) == 1
    assert ["lesion_slices" in reason for _, reason in gathered.left_out] == [False, True, True, True]
