import numpy as np
import pytest
import torch

from drapnet.imaging.convolutions import fold_batch_norms
from drapnet.model.bundle import Bundle
from drapnet.model.device import NoSuchDevice, choose_device
from drapnet.model.ensemble import Ensemble, Prediction, four_classes, majority_vote
from drapnet.model.manifest import Thresholds
from drapnet.model.uncertainty import review_codes


def test_the_shipped_ensemble_is_drapnets_and_a_dfmpnn_of_twelve_weighted_layers(shipped):
    names = [member.name for member in shipped.manifest.members]
    assert names.count("DRAPNet") >= 2
    assert names.count("DFMPNN") == len(names) - names.count("DRAPNet") == 1
    for network in shipped.networks:
        assert sum(isinstance(part, torch.nn.Conv2d | torch.nn.Linear) for part in network.modules()) == 12


def test_a_slice_gets_the_same_answer_alone_in_a_batch_and_from_a_new_load(shipped, images):
    together = Ensemble(shipped, "cpu").predict(images)
    torch.manual_seed(99)
    again = Ensemble(Bundle.load(), "cpu")
    for index in range(len(images)):
        alone = again.predict(images[index : index + 1])
        assert alone.probabilities[0] == pytest.approx(together.probabilities[index], abs=1e-5)
        assert np.abs(alone.heat[0].astype(int) - together.heat[index]).max() <= 1
    assert together.probabilities.sum(1) == pytest.approx(1, abs=1e-5)


def test_integers_give_nearly_the_answer_of_floats(shipped, images):
    exact, quick = (Ensemble(shipped, "cpu", exact).predict(images) for exact in (True, False))
    assert quick.probabilities == pytest.approx(exact.probabilities, abs=0.05)
    assert np.corrcoef(quick.heat.ravel(), exact.heat.ravel())[0, 1] > 0.995


def test_folding_batch_norms_changes_no_logit(shipped, images):
    inputs = torch.from_numpy(images[:2])[:, None]
    for network in shipped.networks:
        regions = network.served_regions()[0]
        assert torch.allclose(fold_batch_norms(network)(inputs, regions), network(inputs, regions), atol=1e-3)


def test_a_dfmpnn_draws_new_regions_for_each_pass(shipped):
    network = next(network for network in shipped.networks if network.member.fractional)
    first, second = network.served_regions(2)
    assert not torch.equal(first[0], second[0])


def test_the_majority_can_differ_from_the_mean_and_a_tie_goes_to_the_likelier():
    voters = torch.tensor([[[0.51, 0.49, 0, 0], [0.51, 0.49, 0, 0], [0, 1, 0, 0]]])
    assert majority_vote(voters).item() == 0
    assert voters.mean(1).argmax().item() == 1
    assert majority_vote(voters[:, 1:]).item() == 1


def test_a_recipe_can_make_the_majority_decide(shipped):
    logits = [torch.tensor([[[a, 0.0, -20, -20, -20]]]) for a in (1.5, 1.5, 1.5, -20)]
    labels = {}
    for decision in ("mean", "majority"):
        plain = {"decision": decision, "calibration": type(shipped.manifest.calibration)(temperature=3)}
        ensemble = Ensemble(Bundle(shipped.manifest.model_copy(update=plain), shipped.networks), "cpu")
        labels[decision] = ensemble.combine(logits, torch.zeros(1, 3, 4, 4), torch.ones(1)).labels[0]
    assert labels == {"mean": 1, "majority": 0}


def test_an_unknown_disease_never_adds_to_healthy():
    shared_out = four_classes(torch.tensor([0.03, 0.0, 0.01, 0.06, 0.9]))
    assert shared_out.tolist() == pytest.approx([0.705, 0, 0.235, 0.06])


@pytest.mark.parametrize(
    ("members", "other", "novelty", "expected"),
    [
        ([[0.9, 0.1, 0, 0]] * 3, 0, 1, []),
        ([[0.6, 0.4, 0, 0]] * 3, 0, 1, ["low_confidence"]),
        ([[0.4, 0, 0, 0.6]] * 3, 0, 1, ["possible_lesion"]),
        ([[0.8, 0, 0, 0.2]] * 3, 0, 1, []),
        ([[0.2, 0, 0, 0.8]] * 3, 0, 1, ["possible_lesion"]),
        ([[1, 0, 0, 0], [1, 0, 0, 0], [0.4, 0.6, 0, 0]], 0, 1, ["members_disagree"]),
        ([[0, 0, 1, 0]] * 3, 0.5, 1, ["other_disease"]),
        ([[0, 0, 0, 1]] * 3, 0, 9, ["unfamiliar"]),
    ],
)
def test_each_doubt_has_its_own_cause(members, other, novelty, expected):
    members = np.array([members])
    mean = members.mean(1)
    prediction = Prediction(mean, members, mean.argmax(1), None, None, np.array([other]), np.array([novelty]))
    assert review_codes(prediction, 0, Thresholds()) == expected


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "meta"])
def test_a_device_that_is_not_there_is_refused_by_name(name):
    with pytest.raises(NoSuchDevice, match=name):
        choose_device(name)
