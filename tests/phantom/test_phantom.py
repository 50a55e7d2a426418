import numpy as np
import pytest
from typer.testing import CliRunner

from drapnet.files.dataset import load_dataset, read_mask
from drapnet.files.reader import read, read_slice
from drapnet.files.sources import source_of, sources_from
from drapnet.labels import DISEASES, LABELS
from drapnet.phantom.__main__ import app
from drapnet.phantom.anatomy import draw
from drapnet.phantom.files import dicom_bytes, png_bytes, write_dataset


def test_one_seed_is_one_patient():
    assert dicom_bytes(size=64) == dicom_bytes(size=64)
    one, other = read(source_of(str(seed), dicom_bytes(seed=seed, size=64)) for seed in (0, 1)).scans
    assert one.details.patient_key != other.details.patient_key
    assert next(one.slices()).hash != next(other.slices()).hash


@pytest.mark.parametrize("label", [*DISEASES, "other"])
def test_a_disease_is_dense_tissue_inside_the_lungs(label):
    healthy, ill = draw("HC", size=128), draw(label, size=128)
    assert not healthy.lesions.any()
    assert -900 < np.median(healthy.pixels[healthy.lungs]) < -750
    assert ill.lungs[ill.lesions].mean() > 0.9
    assert ill.pixels[ill.lesions].mean() > healthy.pixels[ill.lesions].mean() + 150


def test_the_lungs_taper_to_nothing_at_both_ends():
    above, apex, middle, base, below = (
        draw(size=64, level=v).lungs.sum() for v in (-0.05, 0.05, 0.5, 0.93, 1.05)
    )
    assert above == below == 0
    assert 0 < min(apex, base) <= max(apex, base) < middle / 2


@pytest.mark.parametrize("write", [dicom_bytes, png_bytes])
@pytest.mark.parametrize("synthetic", [True, False])
def test_the_synthetic_mark_travels_in_the_file(write, synthetic):
    (scan,) = read([source_of("renamed", write(size=64, synthetic=synthetic))]).scans
    assert scan.synthetic is synthetic


def test_the_command_writes_one_whole_series(tmp_path):
    assert CliRunner().invoke(app, ["scan", str(tmp_path), "--slices=5", "--size=64"]).exit_code == 0
    (scan,) = read(sources_from([tmp_path])).scans
    assert (scan.count, scan.geometry.missing, scan.geometry.step) == (5, 0, scan.geometry.thickness)


def test_the_data_set_has_masks_and_is_split_by_patient(tmp_path):
    manifest = write_dataset(tmp_path, patients=2, slices=1, size=64)
    train, test = (load_dataset(manifest, split, need_patients=True) for split in ("train", "test"))
    assert [row.label for row in train] == [row.label for row in test] == list(LABELS)
    assert not {row.patient for row in train} & {row.patient for row in test}
    for row in train:
        assert read_mask(row.lung_mask).shape == read_slice(row.file).pixels.shape
        assert (row.lesion_mask is not None and read_mask(row.lesion_mask).any()) == (row.label != "HC")
