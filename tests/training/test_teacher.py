import pytest
import torch
from torch import nn

from drapnet.files.dataset import load_dataset
from drapnet.imaging.spec import Preprocessing
from drapnet.model.manifest import Manifest, Member, Seen
from drapnet.model.networks import Network
from drapnet.phantom.files import write_dataset
from training import train as training
from training.batches import NO_LABEL, Pool
from training.fit import Trainer
from training.gather import gather
from training.losses import Targets, feature_mismatch, read_out
from training.paste import spliced
from training.recipe import RECIPES, Recipe
from training.teacher import Teacher

CPU = torch.device("cpu")
TAUGHT = Recipe(
    preprocessing=Preprocessing(size=48),
    members=[Member(blocks=((1, 8), (1, 16)))],
    steps=3,
    batch=10,
    teacher="small",
    teacher_steps=2,
)


def small_teacher(_name=""):
    """A ConvNeXt's shape, with no weights to download."""
    trunk = nn.Module()
    trunk.stem = nn.Conv2d(3, 4, 8, 8)
    trunk.stages = nn.Sequential(nn.Conv2d(4, 6, 2, 2), nn.Conv2d(6, 8, 2, 2))
    trunk.feature_info = [{"num_chs": 6}, {"num_chs": 8}]
    return Teacher(trunk)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    manifest = write_dataset(tmp_path_factory.mktemp("phantoms"), patients=2, slices=1, size=128)
    return gather(load_dataset(manifest), TAUGHT.preprocessing).samples


def test_the_shipped_recipe_is_the_one_that_made_the_shipped_model():
    assert RECIPES["shipped"] == Recipe(**Manifest.load().recipe)


def test_a_splice_joins_two_patients_and_only_the_teacher_names_it(samples):
    torch.manual_seed(0)
    batch, originals = spliced(Pool(samples, None, CPU), 16), torch.from_numpy(samples.inputs())
    left, right = (
        (batch.images[..., side] - originals[..., side]).abs().amax((2, 3)).min(1)
        for side in (slice(16), slice(32, None))
    )
    assert max(left.values.max(), right.values.max()) < 1e-6
    assert (left.indices != right.indices).any()
    assert (batch.labels == NO_LABEL).all()

    labelled = Pool(samples, None, CPU).draw(4)
    both, network = (
        type(batch)(*map(torch.cat, zip(labelled, batch, strict=True))),
        Network(*TAUGHT.members, 48),
    )
    alone, mixed = (
        Targets(one, None).loss(read_out(network.eval(), one.images), 0) for one in (labelled, both)
    )
    torch.testing.assert_close(alone, mixed)


def test_members_learn_to_predict_the_teachers_features(samples):
    torch.manual_seed(0)
    teacher, network = small_teacher().requires_grad_(False), Network(*TAUGHT.members, 48)
    recipe = TAUGHT.model_copy(update={"steps": 25, "learning_rate": 0.02})
    trainer, images = Trainer([network], samples, recipe, CPU, teacher), torch.from_numpy(samples.inputs())

    @torch.no_grad()
    def mismatch():
        wanted = nn.functional.batch_norm(teacher(images[:, None]).features, None, None, training=True)
        return feature_mismatch(trainer.projections[0](read_out(network, images[:, None]).features), wanted)

    before = mismatch()
    for step in range(recipe.steps):
        trainer.step(step)
    assert mismatch() < 0.7 * before


def test_a_taught_bundle_holds_only_its_members(samples, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "pretrained_teacher", small_teacher)
    monkeypatch.setattr(training, "BATCH", 8)
    stages = []
    bundle = training.train(
        samples, Seen(), TAUGHT, CPU, tmp_path, lambda name, _: stages.append(name) or (lambda *_: None)
    )
    assert stages == ["Teacher, round 1", "Teacher, round 2", "Training"]
    bundle.save(tmp_path / "model")
    assert type(bundle).load(tmp_path / "model").manifest.recipe["teacher"] == "small"
