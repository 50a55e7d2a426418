import csv
import json
import re
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from app.cli.main import main
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.files.dataset import load_dataset
from drapnet.files.reader import read
from drapnet.files.scan import Slice
from drapnet.files.sources import sources_from
from drapnet.imaging.preprocess import prepare
from drapnet.imaging.spec import Preprocessing
from drapnet.model.bundle import Bundle
from drapnet.model.manifest import Seen
from drapnet.phantom.anatomy import draw
from drapnet.phantom.files import png_bytes, scan_files, write_dataset, write_scan
from training.evaluation import controls
from training.evaluation.evaluate import evaluate
from training.evaluation.page import report_page
from training.gather import gather


@pytest.fixture(scope="module")
def diagnoser():
    return Diagnoser(device="cpu")


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """One picture of each class is labelled as the next class too, so some answers must be wrong."""
    path = write_dataset(tmp_path_factory.mktemp("labelled"), patients=2, slices=1)
    (path.parent / "Doe^Jane.png").write_bytes(b"not a picture")
    extra = ["Doe^Jane.png,CAP,Jane Doe,<b>ward</b>,test,,", "gone.png,SPT,nobody,phantom,test,,"]
    for name, label in (("a", "other"), ("b", "clear"), ("c", "CAP"), ("d", "SPT")):
        (path.parent / f"{name}.png").write_bytes(png_bytes("HC", 7, 256))
        extra.append(f"{name}.png,{label},{name},<b>ward</b>,test,,")
    path.write_text(path.read_text() + "\n".join(extra))
    return path


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", *map(str, arguments), "--resamples", "20", "--device", "cpu"])
    return stop.value.code


def test_the_command_writes_json_and_a_page_that_stands_alone(manifest, tmp_path, capsys):
    assert not run(manifest, "--json", "--controls", "--by", "Source", "--out", tmp_path)
    report, page = json.loads(capsys.readouterr().out), (tmp_path / "report.html").read_text("utf-8")
    assert report == json.loads((tmp_path / "report.json").read_text())
    assert report["overall"]["cases"] == report["files"]["total"] == 14
    assert {file["file"] for file in report["files"]["refused"]} == {"Doe^Jane.png", "gone.png"}
    assert (report["overall"]["refused"], report["by_source"]["phantom"]["masks"]) == (2, 6)
    assert set(report["by_split"]) == {"train", "test"}
    assert report["by"] == {"source": report["by_source"]}
    assert [step["count"] for step in report["flow"] if not step["left_out"]] == [14, 14, 14]
    with (tmp_path / "cases.csv").open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file))
    assert [row["answer"] for row in table] == [case["answer"] for case in report["cases"]]
    assert not any("Jane" in row["patient"] for row in table)
    assert set(report["controls"]) == set(controls.CONTROLS)

    addresses = re.findall(r'(?:src|href)="([^;"]*)', page)
    assert report["worst_mistakes"]
    assert addresses == ["data:image/svg+xml"] * 3 + ["data:image/png"] * len(report["worst_mistakes"])
    assert "&lt;b&gt;ward" in page and "<b>ward" not in page
    assert "Jane" not in page and "phantom-0" not in page


def test_the_summary_counts_refused_files(manifest, capsys):
    assert not run(manifest, "--split", "test")
    assert "Files: 10. Refused: 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--split", "outside", "has no split"),
        ("--by", "sex", "Use one of label, patient, source"),
        ("--model", "nowhere", "manifest.json"),
        ("--out", None, "written"),
    ],
)
def test_a_wrong_option_gets_a_message(manifest, capsys, option, value, message):
    assert run(manifest, option, value or manifest) == 1
    assert message in capsys.readouterr().err


def test_answers_are_the_ones_that_an_upload_gets(manifest, diagnoser):
    rows = load_dataset(manifest, "train")
    for row, case in zip(rows, evaluate(diagnoser, rows, resamples=0).report.cases, strict=True):
        finding = diagnoser.diagnose(read(sources_from([row.file])).scans[0])
        assert (case.file, case.truth, case.answer) == (row.name, row.label, finding.label)
        assert case.probabilities == pytest.approx(finding.probabilities, abs=1e-4)


def test_a_scan_is_one_case_and_a_stray_file_beside_it_costs_none(tmp_path, diagnoser):
    write_scan(tmp_path / "COVID-19" / "first", "COVID-19", size=256, slices=6)
    (tmp_path / "COVID-19" / "first" / "scout.dcm").write_bytes(b"damaged")
    (tmp_path / "HC").mkdir()
    with zipfile.ZipFile(tmp_path / "HC" / "second.zip", "w") as archive:
        for name, content in scan_files("HC", size=256, slices=5):
            archive.writestr(f"series/{name}", content)
    (tmp_path / "HC" / "third.zip").write_bytes(b"PK\x03\x04 cut short")
    report = evaluate(diagnoser, load_dataset(tmp_path), resamples=0).report
    assert [(case.truth, case.slices) for case in report.cases] == [("COVID-19", 6), ("HC", 5), ("HC", 0)]
    assert [file.file for file in report.files.refused] == ["COVID-19/first/scout.dcm", "HC/third.zip"]


def test_data_that_is_all_refused_still_gets_a_report(tmp_path, diagnoser):
    (tmp_path / "CAP").mkdir()
    (tmp_path / "CAP" / "a.png").write_bytes(b"text")
    evaluation = evaluate(diagnoser, load_dataset(tmp_path), with_controls=True, resamples=5)
    assert evaluation.report.overall.scores["micro_f1"].value == 0
    assert "1 of 1 cases were refused" in report_page(evaluation)


def test_it_warns_of_a_patient_or_a_renamed_picture_from_training(manifest, tmp_path):
    first, second, third, *_ = load_dataset(manifest, "train")
    bundle = Bundle.load()
    bundle.manifest.seen = gather([first], bundle.manifest.preprocessing, b"secret").seen
    renamed = replace(first, file=shutil.copy(first.file, tmp_path / "x.png"), name="x.png", patient="new")
    rows = [renamed, replace(second, patient=first.patient), third]
    report = evaluate(Diagnoser(bundle, "cpu"), rows, resamples=0, secret=b"secret").report
    assert report.overlap.model_dump() == {"pictures": 1, "patients": 1, "cases": 2}
    assert "2 of 3 cases overlap the model's training set" in report.warnings[0]
    assert report.unseen.cases == 1

    bundle.manifest.seen = Seen()
    assert not any(
        "training" in text for text in evaluate(Diagnoser(bundle, "cpu"), rows, resamples=0).report.warnings
    )


def test_a_mask_of_another_size_is_reported_and_not_scored(manifest, tmp_path, diagnoser):
    (tmp_path / "mask.png").write_bytes(png_bytes(size=64))
    row = replace(load_dataset(manifest)[0], lesion_mask=tmp_path / "mask.png")
    report = evaluate(diagnoser, [row], resamples=0).report
    assert report.overall.masks == 0 and "1 masks were not scored" in report.warnings[-1]


def test_two_reconstructions_are_one_answer_and_a_volume_gets_its_percent_scored(tmp_path, diagnoser):
    for kernel in ("soft", "sharp"):
        with zipfile.ZipFile(tmp_path / f"{kernel}.zip", "w") as archive:
            for name, content in scan_files("COVID-19", size=256, slices=3):
                archive.writestr(name, content)
    (tmp_path / "list.csv").write_text(
        'file,label,patient,Kernel,percent\nsoft.zip,covid,a,=soft,"12,5%"\nsharp.zip,covid,a,sharp,n/a\n'
    )
    rows = [replace(row, source=row.name) for row in load_dataset(tmp_path / "list.csv")]
    evaluation = evaluate(diagnoser, rows, by=["kernel"], resamples=0)
    report = evaluation.report
    assert (report.overall.cases, report.every_case.cases) == (1, 2)
    assert (
        len({case.counted_as for case in report.cases}) == len(evaluation.cases_csv().splitlines()) - 1 == 1
    )
    assert {name: own.cases for name, own in report.by["kernel"].items()} == {"=soft": 1, "sharp": 1}
    error = report.overall.scores["percent_error"]
    assert (error.value, error.total) == (pytest.approx(abs(report.cases[0].percent - 12.5), abs=1e-4), 1)


def test_a_mask_is_turned_with_its_picture(manifest, tmp_path, diagnoser):
    row = next(row for row in load_dataset(manifest) if row.lesion_mask)
    for name, path in (("turned.png", row.file), ("mask.png", row.lesion_mask)):
        Image.open(path).rotate(90, expand=True).save(tmp_path / name)
    masks = {"lesion_mask": tmp_path / "mask.png", "lung_mask": None}
    turned = replace(row, file=tmp_path / "turned.png", name="turned.png", **masks)
    one, other = evaluate(diagnoser, [replace(row, lung_mask=None), turned], resamples=0).cases
    assert one.heat.heat_in_mask > one.heat.mask_share
    assert (other.outlines, other.heat) == (one.outlines, pytest.approx(one.heat, abs=0.01))


def test_blanking_leaves_nothing_of_a_lesion():
    phantom = draw("COVID-19", 3, 256)
    prepared = prepare(phantom.pixels, True, Preprocessing())
    lesions = controls.resized(phantom.lesions[prepared.crop.region].astype(np.float32), 160) > 0.9
    assert (controls.blanked(prepared)[lesions] == 0).mean() > 0.9
    assert (controls.blanked(prepared) == prepared.image).mean() > 0.3


def test_a_picture_is_put_in_nearly_the_window_that_its_hounsfield_units_would_give():
    units = draw("HC", 3, 256).pixels
    exact, estimated = (
        controls.in_window(Slice(pixels, kind, "", ""), prepare(units, True, Preprocessing()), 1200, -600)
        for pixels, kind in ((units, "hounsfield"), ((units + 1024) // 8, "grey"))
    )
    assert np.abs(exact.astype(int) - estimated).mean() < 12


def test_randomising_changes_a_copy_of_the_weights(diagnoser):
    own, random = (
        bundle.networks[0].blocks[0][0].weight
        for bundle in (diagnoser.bundle, controls.randomised(diagnoser.bundle))
    )
    assert own.shape == random.shape and not (own == random).any()
