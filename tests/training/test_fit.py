import numpy as np
import pytest
import torch

from drapnet.files.dataset import load_dataset
from drapnet.imaging.spec import Preprocessing
from drapnet.model.manifest import Member
from drapnet.model.networks import Network
from drapnet.phantom.files import write_dataset
from training import fit as fitting
from training.augment import TRANSFORMS, choose_ways, disturb, warp
from training.batches import Pool, draw_weights
from training.gather import gather
from training.paste import pasted
from training.recipe import Recipe
from training.samples import validation_slices

CPU = torch.device("cpu")
TINY = Recipe(
    preprocessing=Preprocessing(size=48),
    members=[Member(blocks=((1, 8), (1, 16))), Member(pooling="fmp", blocks=((1, 8), (1, 8)))],
    steps=6,
    batch=8,
)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    manifest = write_dataset(tmp_path_factory.mktemp("phantoms"), patients=3, slices=2, size=128)
    return gather(load_dataset(manifest), TINY.preprocessing).samples


def networks():
    torch.manual_seed(0)
    return [Network(member, 48) for member in TINY.members]


def test_the_loss_falls(samples):
    losses = []
    recipe = TINY.model_copy(update={"steps": 60, "learning_rate": 0.02})
    fitting.fit(networks(), samples, recipe, CPU, progress=lambda _, loss: losses.append(loss))
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:3])


def test_an_interrupted_run_resumes_to_the_very_same_weights(samples, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", -1)
    undisturbed, resumed, steps = networks(), networks(), []
    fitting.fit(undisturbed, samples, TINY, CPU)

    def interrupt(done, _):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitting.fit(networks(), samples, TINY, CPU, checkpoint=tmp_path / "run.pt", progress=interrupt)
    fitting.fit(
        resumed, samples, TINY, CPU, checkpoint=tmp_path / "run.pt", progress=lambda n, _: steps.append(n)
    )
    assert steps == [4, 5, 6]
    for first, second in zip(undisturbed, resumed, strict=True):
        torch.testing.assert_close(first.state_dict(), second.state_dict())


def test_validation_takes_whole_patients_of_every_class(samples):
    held = validation_slices(samples, 0.15)
    assert not set(samples.patients[held]) & set(samples.patients[~held])
    assert set(samples.labels[held]) == set(samples.labels[~held]) == {0, 1, 2, 3}


def test_a_class_is_drawn_by_its_share_however_few_its_slices(samples):
    uneven = samples.subset(np.r_[np.flatnonzero(samples.labels != 2), np.argmax(samples.labels == 2)])
    weights = draw_weights(uneven, (0.1, 0.2, 0.3, 0.4, 0))
    assert np.bincount(uneven.labels, weights) == pytest.approx([0.1, 0.2, 0.3, 0.4])


def test_the_papers_augmentation_gives_an_image_one_of_nine_transforms():
    torch.manual_seed(0)
    ways = torch.cat(list(choose_ways(torch.empty(54200, 1, 1, 1), combined=False).values()), 1).flatten(1)
    assert ways.sum(1).max() == 1
    assert ways.sum(0).tolist() == pytest.approx([6000] * 9, rel=0.05)
    assert (ways.sum(1) == 0).sum() == pytest.approx(200, rel=0.25)


def test_the_noises_have_the_papers_strength():
    torch.manual_seed(0)
    grey = torch.full((8, 1, 64, 64), 0.5)
    salted, speckled = (
        disturb(grey, {name: torch.tensor(float(name == only)) for name in TRANSFORMS})
        for only in ("salt and pepper", "speckle")
    )
    assert [(salted == end).float().mean() for end in (0, 1)] == pytest.approx([0.025] * 2, abs=0.004)
    assert (speckled / grey - 1).var() == pytest.approx(0.05, rel=0.05)


def test_masks_move_with_their_images(samples):
    torch.manual_seed(0)
    batch = Pool(samples, None, CPU).draw(16)
    moved = warp(batch._replace(images=batch.lungs), choose_ways(batch.images, combined=True), background=0)
    assert (moved.images - moved.lungs).abs().mean() < 0.02 < (moved.lungs - batch.lungs).abs().mean()


def test_a_paste_is_called_ill_only_where_a_lesion_shows(samples):
    torch.manual_seed(0)
    batch = pasted(Pool(samples, None, CPU), 64)
    shows = batch.lesions.flatten(1).any(1)
    assert 0 < shows.sum() < 64
    assert torch.equal(shows, batch.labels != 3)
    assert not (batch.lesions * (1 - batch.lungs)).any()
