import cv2
import numpy as np
import pytest
from sqlalchemy import update

from app.cli.main import main
from drapnet.errors import Refused
from drapnet.files.dataset import load_dataset, read_mask
from drapnet.files.reader import read_slice
from drapnet.imaging.heatmap import display
from drapnet.labelled.blanking import blanked, body_mask
from drapnet.labelled.export import export_and_commit
from drapnet.labelled.holdout import split_site_and_commit
from drapnet.phantom.anatomy import draw
from drapnet.store.tables.registry import SplitMark
from tests.readers import agree, put, vote


def lettered(pixels, ink):
    """A name in every corner, a white plate, and a line of text that runs up to the skin."""
    text = np.zeros(pixels.shape, np.uint8)
    for corner in ((2, 20), (330, 20), (2, 505), (330, 505)):
        cv2.putText(text, "ROE JANE", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.9, 1, 3)
    text[30:60, :70] = 1
    cv2.putText(text, "1961-04-12", (5, 112), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 1, 2)
    return np.where(text, ink, pixels).astype(np.int16), text > 0


@pytest.mark.parametrize("hounsfield", [True, False])
def test_burnt_in_text_goes_and_the_lungs_stay(hounsfield):
    phantom = draw("COVID-19", seed=1)
    clean = phantom.pixels if hounsfield else display(phantom.pixels, True).astype(np.int16)
    pixels, text = lettered(clean, 3000 if hounsfield else 255)
    result = blanked(pixels, hounsfield)
    near_tissue = cv2.dilate((phantom.pixels > -500).astype(np.uint8), np.ones((9, 9))) > 0
    assert np.ptp(result[text & ~near_tissue]) == 0
    assert np.array_equal(result[phantom.lungs], pixels[phantom.lungs])


def test_a_noisy_slice_keeps_its_chest_wall():
    clean = draw("HC", seed=3).pixels
    noisy = (clean + np.random.default_rng(0).normal(0, 250, clean.shape)).astype(np.int16)
    assert body_mask(noisy, True)[body_mask(clean, True)].mean() > 0.97


def test_lungs_that_a_tight_crop_cuts_are_kept():
    phantom = draw("HC", seed=2)
    left, top, width, height = cv2.boundingRect(phantom.lungs.astype(np.uint8))
    box = np.s_[top + 10 : top + height - 10, left + 10 : left + width - 10]
    pixels = phantom.pixels[box]
    assert (blanked(pixels, True) == pixels)[phantom.lungs[box]].mean() > 0.97


def test_the_export_is_a_data_set_that_names_no_one(client, make_case, site_environment, tmp_path, capsys):
    ann = client("junior", "ann")
    phantoms = [draw("CAP", seed, size=128) for seed in range(5)]
    secrets = {"patient_name": "Roe^Jane", "patient_id": "MRN4711", "accession": "ACC815"}
    first = make_case("HC", pixels=[one.pixels for one in phantoms[:3]], **secrets)
    second = make_case("HC", pixels=[phantoms[3].pixels], **secrets)
    agree(client, first, "CAP", slices=[2])
    square = [[30, 40], [50, 40], [50, 70], [30, 70]]
    put(ann, first, "feedback", comment="Roe has a cough", outlines=[{"slice": 2, "points": square}] * 2)
    ann.patch(f"/cases/{first.id}/feedback", json={"tick": ["cavity", "active"]}).raise_for_status()
    agree(client, second, "HC")
    agree(client, make_case("SPT", pixels=[phantoms[4].pixels]), "other")
    agree(client, make_case("HC"), "SPT")
    agree(client, make_case("HC", synthetic=True), "HC")
    vote(ann, make_case("HC"), "HC")

    folder = tmp_path / "out"
    with pytest.raises(SystemExit) as stopped:
        main(["export", str(folder)])
    assert stopped.value.code == 0
    assert "picked no slice: 1" in capsys.readouterr().out
    ill, healthy, other = load_dataset(folder, need_patients=True)
    assert [row.label for row in (ill, healthy, other)] == ["CAP", "HC", "other"]
    assert [row.extra["patterns"] for row in (ill, healthy)] == ["cavity active", ""]
    assert ill.patient == healthy.patient != other.patient
    back, lungs = read_slice(ill.file), phantoms[2].lungs
    assert back.hounsfield
    assert np.array_equal(back.pixels[lungs], phantoms[2].pixels.clip(-1024)[lungs])
    assert cv2.boundingRect(read_mask(ill.lesion_mask).astype(np.uint8)) == (30, 40, 21, 31)
    assert read_mask(ill.lesion_mask)[55, 40]
    written = b"".join(bytes(path) + path.read_bytes() for path in folder.rglob("*.*"))
    for secret in ("Jane", "MRN4711", "ACC815", "cough", ".dcm", first.id):
        assert secret.encode() not in written
    assert len(client("admin").get("/admin/audit", params={"action": "export"}).json()["events"]) == 3


def test_pseudonyms_last_and_a_held_out_patient_and_their_copies_are_test(client, make_case, db, tmp_path):
    pictures = [draw(seed=seed, size=128).pixels for seed in range(3)]
    held = make_case(pixels=[pictures[0]], patient_id="1")
    others = [make_case(pixels=[pictures[n]], patient_id=who) for n, who in ((1, "1"), (0, "2"), (2, "3"))]
    agree(client, held, "HC")
    split_site_and_commit(db)
    db.execute(update(SplitMark).values(side="holdout"))
    db.commit()
    for case in others:
        agree(client, case, "HC")
    for name in "ab":
        export_and_commit(db, tmp_path / name)
    assert sorted(row.split for row in load_dataset(tmp_path / "a")) == ["test", "test", "test", "train"]
    assert (tmp_path / "a/manifest.csv").read_text() == (tmp_path / "b/manifest.csv").read_text()


def test_an_export_overwrites_nothing_and_says_when_there_is_nothing(db, tmp_path):
    with pytest.raises(Refused, match="no case has a final label"):
        export_and_commit(db, tmp_path / "new")
    assert not (tmp_path / "new").exists()
    with pytest.raises(Refused, match="new or empty folder"):
        export_and_commit(db, tmp_path)


def test_a_case_that_is_deleted_meanwhile_is_passed_over(client, make_case, db, tmp_path, monkeypatch):
    monkeypatch.setattr("drapnet.labelled.export.TOGETHER", 1)
    cases = [make_case(pixels=[draw(seed=seed, size=64).pixels], patient_id="ANON") for seed in range(3)]
    for case in cases:
        agree(client, case, "HC")
    last = max(case.id for case in cases)
    done = export_and_commit(db, tmp_path / "out", lambda: client("admin").delete(f"/cases/{last}"))
    assert done.slices == len({row.patient for row in load_dataset(tmp_path / "out")}) == 2
