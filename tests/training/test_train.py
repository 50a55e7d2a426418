import json

import numpy as np
import pytest

from app.cli.main import main
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.files.dataset import Row
from drapnet.files.reader import read
from drapnet.files.sources import sources_from
from drapnet.labelled.identity import Learnt, site_secret
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble
from drapnet.model.manifest import Manifest
from drapnet.phantom.files import dicom_bytes, png_bytes, write_dataset
from training.gather import gather


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_train_writes_a_bundle_that_predicts_and_leaves_the_test_split_alone(
    tmp_path, capsys, site_environment, db
):
    manifest = write_dataset(tmp_path / "data", patients=4, slices=1, size=128)
    recipe = {"preprocessing": {"size": 48}, "members": [{"blocks": [[1, 8], [1, 8]]}], "batch": 8}
    (tmp_path / "tiny.json").write_text(json.dumps(recipe))
    command = (
        "train",
        manifest,
        "--out",
        tmp_path / "model",
        "--recipe",
        tmp_path / "tiny.json",
        "--steps",
        5,
    )
    assert run(*command) == 0
    trained = Bundle.load(tmp_path / "model").manifest
    assert len(trained.seen.pictures) == manifest.read_text().count(",train")
    assert Learnt(trained.seen, site_secret(db)).named("phantom-0-000")
    assert not Learnt(trained.seen, None).named("phantom-0-000")
    assert not (tmp_path / "model" / "checkpoints").exists()

    (tmp_path / "slice.png").write_bytes(png_bytes())
    capsys.readouterr()
    assert run("predict", tmp_path / "slice.png", "--json", "--model", tmp_path / "model") == 0
    assert json.loads(capsys.readouterr().out)["cases"][0]["model"] == trained.version

    assert run(*command) == 1
    assert "already holds a model" in capsys.readouterr().err


def test_train_stops_where_patients_are_unknown(tmp_path, capsys):
    (tmp_path / "HC").mkdir()
    (tmp_path / "HC" / "a.png").write_bytes(png_bytes(size=128))
    assert run("train", tmp_path, "--out", tmp_path / "model") == 1
    assert "--one-patient-per-file" in capsys.readouterr().err


@pytest.mark.parametrize("write", [dicom_bytes, png_bytes])
def test_training_and_serving_make_the_same_tensor_from_the_same_file(tmp_path, monkeypatch, write):
    file = tmp_path / "slice"
    file.write_bytes(write("COVID-19"))
    diagnoser, served, measure = Diagnoser(device="cpu"), [], Ensemble.measure
    monkeypatch.setattr(
        Ensemble, "measure", lambda self, images: served.append(images) or measure(self, images)
    )
    diagnoser.diagnose(read(sources_from([file])).scans[0])

    trained_on = gather([Row(file, "COVID-19", "patient")], Manifest.load().preprocessing).samples.inputs()
    np.testing.assert_array_equal(served[-1], trained_on)
