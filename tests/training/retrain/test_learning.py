from dataclasses import replace

import numpy as np
import pytest
import torch

from drapnet.imaging.preprocess import prepare
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble, four_classes
from drapnet.model.heads import HEALTHY_INDEX, OTHER_INDEX
from drapnet.model.manifest import Seen
from drapnet.phantom.anatomy import draw
from drapnet.registry.promotion_gate import FORGETTING
from training.retrain import last_block
from training.retrain.candidate import make_candidate
from training.retrain.features import evidence_weights
from training.retrain.fit import Restraint, fit
from training.retrain.forgetting import Check
from training.retrain.labelled_slices import LabelledSlices
from training.retrain.memory import remember, remembered
from training.retrain.site_calibration import fit_site_calibration, site_thresholds
from training.retrain.site_slices import SiteReader, site_slices
from training.retrain.trials import run_trial
from training.samples import Samples

LABELS = ["COVID-19", "HC"] * 6


@pytest.fixture(scope="module")
def base():
    return Bundle.load()


@pytest.fixture(scope="module")
def images(base):
    spec = base.manifest.preprocessing
    return np.stack([prepare(draw(label, n, 256).pixels, True, spec).image for n, label in enumerate(LABELS)])


@pytest.fixture(scope="module")
def site(base, images):
    """site(ill) gives the slices of a site that calls its ill phantoms by that class index."""
    part = SiteReader(base, torch.device("cpu"), with_windows=True).read(images)
    return lambda ill: site_slices(base, [dict(part)], [ill, HEALTHY_INDEX] * 6, range(12))


@pytest.fixture(scope="module")
def taught(site):
    return lambda ill: site(ill).features


def test_the_fit_sees_what_the_served_ensemble_sees(base, images, taught):
    fitted = four_classes(taught(0).probabilities(base, evidence_weights(base))).mean(0)[::2]
    np.testing.assert_allclose(fitted, Ensemble(base, "cpu").predict(images).probabilities, atol=2e-3)


def test_remembered_slices_give_the_models_own_answers_and_hold_no_picture(base, images):
    samples = Samples.of((images * 255).round().astype(np.uint8), [0, 3] * 6, range(12))
    memory = remember(base, samples.subset(slice(8)), samples.subset(slice(8, 9)))
    checked = remembered(Bundle(base.manifest, base.networks, memory), "checked")
    recalled = four_classes(checked.probabilities(base, evidence_weights(base))).mean(0)
    np.testing.assert_allclose(recalled, Ensemble(base, "cpu").predict(images[8:9]).probabilities, atol=0.03)
    assert sum(features.numel() for features in checked.features) < images[0].size / 5


def test_a_site_that_contradicts_the_model_teaches_it_and_erases_no_class(base, site, taught, monkeypatch):
    monkeypatch.setattr("training.retrain.trials.FOLDS", 2)
    monkeypatch.setattr("training.retrain.fit.STEPS", 4)
    labelled = taught(1)
    trial = run_trial(base, labelled, "Medium", lambda: None)
    assert trial.unseen_loss[-1] < trial.unseen_loss[0]
    candidate = make_candidate(base, site(1), [trial], "new", Seen())
    for row in candidate.manifest.evaluation["recall"]:
        assert row["parent"] - row["candidate"] <= max(1, FORGETTING * row["slices"])
    assert candidate.manifest.thresholds.healthy >= base.manifest.thresholds.healthy

    checked = remembered(base, "checked")
    unrestrained = fit(base, labelled, Restraint(1e-4, 0, 0), lambda _: None)
    wrong = (checked.answers(candidate, evidence_weights(candidate)) != checked.labels).sum()
    assert wrong < (checked.answers(base, unrestrained) != checked.labels).sum()


def test_windows_give_the_features_that_the_whole_networks_give(base, site):
    features, windows, _ = site(0)
    for whole, cut in zip(features.features, last_block.seen_by(base, windows).features, strict=True):
        torch.testing.assert_close(cut, whole[:, :, : cut.shape[2]], atol=0.1, rtol=0.02)


def test_a_tuned_last_block_learns_the_site_and_serves_as_it_was_fitted(base, site, images, monkeypatch):
    monkeypatch.setattr("training.retrain.trials.FOLDS", 2)
    for name, value in (("STEPS", 4), ("BATCH", 8), ("RATE", 0.05), ("REHEARSAL", [1.0])):
        monkeypatch.setattr(last_block, name, value)
    few = replace(
        base,
        memory=remember(base, *[Samples.of((images[:4] * 255).astype(np.uint8), [0, 3] * 2, range(4))] * 2),
    )
    slices = site(1)
    trial = last_block.run_block_trial(few, slices.windows, lambda: None)
    assert trial.unseen_loss[-1] < trial.unseen_loss[0]
    candidate = make_candidate(few, slices, [trial], "new", Seen())
    old, new = (model.networks[0].blocks[-1][-3].weight for model in (base, candidate))
    assert not torch.equal(old, new)
    assert not candidate.memory
    fitted = last_block.seen_by(candidate, slices.windows).probabilities(
        candidate, evidence_weights(candidate)
    )
    served = Ensemble(candidate, "cpu").predict(images).probabilities
    np.testing.assert_allclose(four_classes(fitted).mean(0)[::2], served, atol=0.05)


def test_the_last_block_waits_for_enough_patients(base):
    assert [last_block.can_tune(base, patients) for patients in (50, 500)] == [False, True]


def test_a_site_that_proves_the_model_too_sure_softens_it_and_is_no_longer_unfamiliar(base, site):
    slices = site(1)._replace(novelty=torch.full((24,), 1.2 * base.manifest.thresholds.novelty))
    logits = slices.features.logits(base, evidence_weights(base))
    candidate = replace(base, manifest=base.manifest.model_copy(deep=True))
    check = Check(base, remembered(base, "checked"))
    fit_site_calibration(candidate, slices, logits, check)
    assert candidate.manifest.calibration.temperature > base.manifest.calibration.temperature
    assert not check.forgotten(candidate, evidence_weights(base)).any()
    assert site_thresholds(base, candidate, slices, logits).novelty > slices.novelty.max()


def test_other_teaches_it_to_ask_for_review(base, taught):
    labelled = taught(OTHER_INDEX)
    other = labelled.probabilities(base, fit(base, labelled, Restraint(0.004), lambda _: None)).mean(0)[:, -1]
    flagged = other > base.manifest.thresholds.other
    assert flagged[labelled.labels == OTHER_INDEX].float().mean() > 0.7
    assert not flagged[labelled.labels == HEALTHY_INDEX].any()


def test_a_patient_with_many_slices_counts_once_and_lies_in_one_fold():
    patients = torch.tensor([0] * 6 + [1, 2, 3])
    labelled = LabelledSlices([], torch.tensor([0] * 7 + [3, 3]), patients)
    assert labelled.shares[:6].sum() == pytest.approx(labelled.shares[6].item())
    assert labelled.folds(2).tolist() == [0] * 6 + [1, 0, 1]
