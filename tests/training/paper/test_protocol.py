import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.cli.main import main
from drapnet.errors import Refused
from drapnet.files.dataset import Row
from drapnet.model.networks import Network
from drapnet.phantom.files import write_dataset
from training.paper import runs
from training.paper.data import choose_rows, make_splits
from training.paper.networks import NETWORKS, PASSES, PUBLISHED
from training.paper.summary import difference, summarise
from training.samples import Samples


def samples_of(slices_of_patients):
    patients = np.repeat(np.arange(len(slices_of_patients)), slices_of_patients)
    return Samples.of(np.zeros((len(patients), 1, 1), np.uint8), patients % 4, patients)


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=60, max_size=60))
def test_no_patient_is_on_both_sides_and_no_fold_touches_the_test_set(slices_of_patients):
    samples = samples_of(slices_of_patients)
    *folds, (rest, test) = splits = make_splits(samples, 10)
    assert all(not set(samples.patients[train]) & set(samples.patients[scored]) for train, scored in splits)
    assert len(set(samples.patients[test])) == 12
    assert sorted(np.concatenate([scored for _, scored in folds])) == sorted(rest)
    assert all(sorted([*train, *scored]) == sorted(rest) for train, scored in folds)


def test_too_few_patients_for_the_folds_is_refused():
    with pytest.raises(Refused, match="--folds"):
        make_splits(samples_of([3] * 8), 10)


def test_a_limit_on_slices_is_shared_among_classes_and_patients():
    sizes = {("HC", "a"): 20, ("HC", "b"): 20, ("SPT", "c"): 2, ("CAP", "d"): 9, ("other", "e"): 9}
    rows = [Row(Path(), *key, name=f"{key}{n}") for key, size in sizes.items() for n in range(size)]
    assert Counter(row.patient for row in choose_rows(rows, 14)) == {"a": 3, "b": 3, "c": 2, "d": 6}


def test_the_baselines_differ_from_the_papers_networks_as_the_papers_say():
    assert {NETWORKS[name].weighted_layers for name in [*PUBLISHED["drapnet"], "dfmpnn"]} == {12}
    assert len({NETWORKS[name].blocks for name in PUBLISHED["drapnet"]}) == 1
    assert NETWORKS["stride-2-max"].weighted_layers < 12
    assert [Network(NETWORKS[name], 256).sizes[-1] for name in ("dfmpnn", "stride-2-max")] == [9, 8]


def test_confusion_matrices_are_summed_over_seeds():
    summary = summarise(np.array([0, 1, 2, 3]), np.array([[0, 1, 2, 3], [0, 0, 2, 3]]))
    assert summary.confusion[:2] == [[2, 0, 0, 0], [1, 1, 0, 0]]
    assert (summary.micro_f1, summary.micro_f1_by_seed) == (7 / 8, [1, 0.75])


@pytest.mark.parametrize(
    ("first_wrong", "second_wrong", "verdict"),
    [
        ([0, 1, 0], [30, 31, 32], "better"),
        ([30, 31, 32], [0, 1, 0], "worse"),
        ([0, 0, 0], [1, 1, 1], "within noise"),  # One patient's doing.
        ([0, 0, 0], [0, 0, 90], "within noise"),  # One seed's doing.
        ([0], [50], "within noise"),
    ],
)
def test_a_lead_must_survive_both_seeds_and_patients(first_wrong, second_wrong, verdict):
    first, second = ((np.arange(100) < np.array(wrong)[:, None]) * 1 for wrong in (first_wrong, second_wrong))
    assert difference(np.zeros(100, int), np.arange(100), first, second).verdict == verdict


def test_an_experiment_is_one_command_and_resumes_without_training_again(tmp_path, capsys, monkeypatch):
    data = write_dataset(tmp_path / "data", patients=4, slices=1, size=128)

    def paper(experiment, steps=1):
        options = f"--split train --size 32 --steps {steps} --folds 2 --seeds 1 --rate 0.001 --rate 0.01"
        with pytest.raises(SystemExit) as stop:
            main(
                ["paper", experiment, str(data), "--out", str(tmp_path), "--device", "cpu", *options.split()]
            )
        assert not stop.value.code
        return json.loads((tmp_path / f"{experiment}.json").read_text())

    results = paper("all")
    assert "| Network | Published |" in capsys.readouterr().out
    for name, found in results["papers"].items():
        assert {name, *found["baselines"]} == set(PUBLISHED[name])
        tried = found["cross_validation"]
        assert len(tried) == 2 and tried[str(found["learning_rate"])] == max(tried.values())
        assert np.sum(found["summary"]["confusion"]) == results["test_slices"]
    assert list(map(int, results["papers"]["dfmpnn"]["passes"])) == list(PASSES)

    monkeypatch.setattr(runs, "fit", lambda *_: pytest.fail("trained again"))
    with (tmp_path / runs.RUNS_FILE).open("a") as log:
        log.write('\n{"format": 1, "ke')
    assert paper("pooling")["papers"] == {"drapnet": results["papers"]["drapnet"]}
    with pytest.raises(pytest.fail.Exception, match="trained again"):
        paper("protocol", steps=2)
