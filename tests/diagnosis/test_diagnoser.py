import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

from drapnet.diagnosis.diagnoser import BATCH, LOOK, MOST_BATCHES, Diagnoser
from drapnet.diagnosis.finding import Refusal
from drapnet.files.reader import read
from drapnet.files.sources import source_of
from drapnet.imaging.heatmap import png
from drapnet.model import cores
from drapnet.model.ensemble import Ensemble
from drapnet.phantom.anatomy import LUNG_HEIGHT, draw
from drapnet.phantom.files import dicom_bytes, png_bytes, scan_files
from tests.diagnosis.painting import with_nodule, with_slices

NOISE = png(np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8))


def scans(files, one_case=False):
    return read([source_of(name, content) for name, content in files], one_case).scans


def codes(finding):
    return {reason.code for reason in finding.review_reasons}


@pytest.fixture(scope="module")
def series():
    return list(scan_files("COVID-19", size=192, slices=40))


def test_a_scan_lists_every_slice_and_labels_those_with_lung(diagnoser, series):
    told = []
    finding = diagnoser.diagnose(scans(series)[0], lambda index, one: told.append((index, one.file)))
    assert told == list(enumerate(name for name, _ in series))
    assert [one.file for one in finding.slices] == [name for name, _ in series]
    assert finding.slices[0].lung is None
    assert all(one.lung for one in finding.slices[8:30])
    assert 1 <= len(finding.keys) <= 4
    assert all(finding.slices[key].lung for key in finding.keys)
    assert not codes(finding) & {"partial_lungs", "missing_slices"}


def test_half_of_the_lungs_is_said_to_be_partial(diagnoser, series):
    assert "partial_lungs" in codes(diagnoser.diagnose(scans(series[:20])[0]))


def test_damaged_files_are_named_and_leave_a_gap(diagnoser, series):
    files = [(name, content[:-9000] if 15 <= n < 20 else content) for n, (name, content) in enumerate(series)]
    reading = read([source_of(*file) for file in files])
    finding = diagnoser.diagnose(reading.scans[0])
    assert sorted(one.file for one in reading.skipped + finding.skipped) == [
        name for name, _ in series[15:20]
    ]
    assert "missing_slices" in codes(finding)


def test_a_lone_slice_is_its_own_case(diagnoser):
    finding = diagnoser.diagnose(scans([("a.dcm", dicom_bytes("CAP", size=192))])[0])
    lung = finding.slices[0].lung
    assert (finding.label, finding.probabilities, finding.keys) == (lung.label, lung.probabilities, [0])
    assert codes(finding) == {"cause_unclear", *lung.review_codes}
    assert finding.extent.model_dump(exclude_none=True) == {"percent": lung.opacity_percent}


def test_sharing_a_batch_changes_no_answer(diagnoser):
    files = [(f"{n:02}.png", png_bytes("SPT", n, 128) if n % 5 else NOISE) for n in range(BATCH["cpu"] + 3)]
    cases = scans(files)
    for scan, together in zip(cases, diagnoser.diagnose_all(cases), strict=True):
        alone = diagnoser.diagnose(scan)
        assert together.skipped == alone.skipped
        if not isinstance(alone, Refusal):
            assert together.slices[0].file == scan.name
            assert together.probabilities == pytest.approx(alone.probabilities, abs=1e-4)


def test_a_foreign_picture_is_left_out_of_one_case(diagnoser):
    files = [("1.png", png_bytes(size=192, level=0.4)), ("2.png", NOISE), ("3.png", png_bytes(size=192))]
    finding = diagnoser.diagnose(scans(files, one_case=True)[0])
    assert [one.file for one in finding.slices] == ["1.png", "3.png"]
    assert [(one.file, one.code) for one in finding.skipped] == [("2.png", "not_ct")]
    assert "partial_lungs" in codes(finding)


def test_pixels_are_let_go_batch_by_batch(diagnoser, series, monkeypatch):
    monkeypatch.setitem(BATCH, "cpu", 3 * (1 + LOOK))
    monkeypatch.setitem(MOST_BATCHES, "cpu", 3)
    monkeypatch.setattr(cores, "CORES", 2)
    scan = scans(series)[0]
    decoded, alive, most = list(scan.slices()), weakref.WeakSet(), []

    def slices():
        for one in decoded:
            alive.add(copy := replace(one))
            most.append(len(alive))
            yield copy

    diagnoser.diagnose(replace(scan, slices=slices))
    assert max(most) <= 3 * (3 + 2) + 2 < len(decoded) / 2


def test_more_cores_change_no_answer(diagnoser, series, monkeypatch):
    cases = [*scans(series[8:34]), *scans([("a.png", png_bytes(size=128)), ("b.png", NOISE)])]
    answers = []
    for count in (1, 3):
        monkeypatch.setattr(cores, "CORES", count)
        scan, picture, noise = diagnoser.diagnose_all(cases)
        masks = [(one.file, one.lung and one.lung.mask) for one in scan.slices]
        answers.append((scan.probabilities, scan.extent, masks, picture.probabilities, noise))
    assert answers[0] == answers[1]


def test_slices_at_almost_one_place_do_not_all_share_one_look(diagnoser):
    files = [(f"{n}.dcm", dicom_bytes(size=128, level=0.5 + n / 20 / LUNG_HEIGHT)) for n in range(26)]
    finding = diagnoser.diagnose(scans(files)[0])
    assert 3 <= len({id(one.lung.heat) for one in finding.slices}) <= 6


def test_a_device_out_of_memory_gets_smaller_batches(diagnoser, series, monkeypatch):
    scan, predict = scans(series[10:22])[0], Ensemble.predict
    expected = diagnoser.diagnose(scan)

    def cramped(self, images):
        if len(images) > 3:
            raise torch.OutOfMemoryError
        return predict(self, images)

    monkeypatch.setattr(Ensemble, "predict", cramped)
    finding = Diagnoser(diagnoser.bundle, "cpu").diagnose(scan)
    assert finding.probabilities == pytest.approx(expected.probabilities, abs=1e-4)
    assert len(finding.slices) == 12


def test_the_phantoms_volumes_are_measured(diagnoser, series):
    (scan,) = scans(series)
    drawn = [draw("COVID-19", 0, 192, -position / LUNG_HEIGHT) for position in scan.geometry.positions]
    voxel_ml = np.prod(scan.geometry.spacing) * scan.geometry.step / 1000
    extent = diagnoser.diagnose(scan).extent
    assert extent.lung_ml == pytest.approx(sum(one.lungs.sum() for one in drawn) * voxel_ml, rel=0.05)
    assert extent.opacity_ml == pytest.approx(sum(one.lesions.sum() for one in drawn) * voxel_ml, rel=0.2)


def test_the_healthy_phantom_is_clear(diagnoser):
    finding = diagnoser.diagnose(scans(scan_files("HC", size=256, slices=30))[0])
    assert (finding.finding, finding.needs_review) == ("clear", False)


def test_the_quick_arithmetic_measures_what_float32_does(diagnoser, series):
    (scan,) = scans(series[14:26])
    quick, exact = diagnoser.diagnose(scan), Diagnoser(diagnoser.bundle, "cpu", exact=True).diagnose(scan)
    assert (quick.finding, quick.differential) == (exact.finding, exact.differential)
    assert quick.extent.opacity_ml == pytest.approx(exact.extent.opacity_ml, rel=0.01)


def test_sampling_a_thin_scan_misses_no_small_nodule(diagnoser):
    files = [
        (f"{n}.dcm", dicom_bytes(size=256, level=0.6 + n / LUNG_HEIGHT, SliceThickness=1)) for n in range(13)
    ]
    (scan,) = scans(files)
    slices = list(scan.slices())
    scan = with_slices(scan, with_nodule(slices, slices[7].position - 0.5, 150, 55, diameter=5))
    sampled, full = diagnoser.diagnose(scan), Diagnoser(diagnoser.bundle, "cpu", exact=True).diagnose(scan)
    assert len({one.lung.probabilities["HC"] for one in sampled.slices}) < 10
    assert sampled.finding == full.finding
    for case in (sampled, full):
        assert (case.lesions[0].slice, case.lesions[0].x) == pytest.approx((7.5, 55), abs=2)
