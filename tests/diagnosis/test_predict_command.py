import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from app.cli.main import build
from drapnet.labels import LABELS, NOTICE
from drapnet.phantom.files import dicom_bytes, png_bytes
from drapnet.schema import Answer


def predict(*arguments):
    return CliRunner().invoke(build("predict"), ["predict", *map(str, arguments)])


@pytest.fixture
def upload(tmp_path):
    folder = tmp_path / "upload"
    folder.mkdir()
    (folder / "a.dcm").write_bytes(dicom_bytes("COVID-19", size=192))
    (folder / "lower.dcm").write_bytes(dicom_bytes(seed=1, size=192, level=1.15))
    (folder / "notes.txt").write_text("not a picture")
    return folder


def test_json_is_the_apis_body_with_null_urls(upload):
    result = predict(upload, "--json")
    answer = Answer.model_validate_json(result.stdout)
    assert (result.exit_code, answer.status, result.stdout.count(NOTICE)) == (0, "done", 1)
    (case,) = answer.cases
    assert case.label in LABELS
    assert case.series_uid
    assert [(one.file, one.key, one.heatmap_url) for one in case.slices] == [("upload/a.dcm", True, None)]
    assert {one.file for one in answer.skipped} == {"upload/lower.dcm", "upload/notes.txt"}


def test_out_holds_four_aligned_pictures_and_nothing_of_a_refused_scan(upload, tmp_path):
    out = tmp_path / "out"
    (one,) = json.loads(predict(upload, "--json", "--out", out).stdout)["cases"][0]["slices"]
    paths = [out / one[url] for url in ("image_url", "heatmap_url", "overlay_url", "mask_url")]
    assert [np.asarray(Image.open(path)).shape for path in paths] == [
        (192, 192),
        (192, 192),
        (192, 192, 3),
        (192, 192),
    ]
    assert np.unique(Image.open(paths[-1])).tolist() == [0, 100, 255]
    assert set(out.rglob("*.png")) == set(paths)


def test_plain_output_gives_the_answer_the_skipped_files_and_the_notice(upload):
    output = predict(upload).stdout
    assert all(
        part in output
        for part in (
            "Abnormal: opacities in",
            "Most like",
            "Tuberculosis",
            "upload/a.dcm",
            "Skipped upload/notes.txt",
            NOTICE,
        )
    )


def test_one_case_joins_loose_pictures(tmp_path):
    for level in (0.4, 0.6):
        (tmp_path / f"{level}.png").write_bytes(png_bytes(size=192, level=level))
    counts = [
        len(json.loads(predict(tmp_path, "--json", *flag).stdout)["cases"]) for flag in ([], ["--one-case"])
    ]
    assert counts == [2, 1]


@pytest.mark.parametrize("name", ["notes.txt", "absent.dcm"])
def test_with_no_case_it_exits_1_and_still_prints_the_body(upload, name):
    result = predict(upload / name, "--json")
    answer = Answer.model_validate_json(result.stdout)
    assert (result.exit_code, answer.cases, [one.file for one in answer.skipped]) == (1, [], [name])


@pytest.mark.parametrize(
    ("flag", "cause"), [("--model", "manifest"), ("--out", "--out"), ("--device", "device")]
)
def test_a_bad_option_names_its_cause(upload, flag, cause):
    result = predict(upload, flag, upload / "notes.txt")
    assert result.exit_code == 1
    assert cause in result.stderr
