import numpy as np
import pytest
import torch

from drapnet.model.outliner import Outliner
from drapnet.phantom.files import write_dataset
from training.batches import Batch
from training.opacity import drawn_lesions, labels
from training.opacity.__main__ import main
from training.opacity.fit import opacity_loss
from training.samples import Samples


def healthy(count=8):
    lungs = torch.zeros(count, 1, 192, 192)
    lungs[..., 30:160, 20:85] = lungs[..., 30:160, 105:170] = 1
    return Batch(1 - 0.9 * lungs, lungs, torch.zeros_like(lungs), torch.ones(count), torch.full([count], 3))


@pytest.mark.parametrize("name", ["with_nodules", "with_patches", "with_faint_spots"])
def test_a_drawn_lesion_is_brighter_than_lung_and_is_outlined_inside_the_lungs(name):
    torch.manual_seed(0)
    before = healthy()
    after = getattr(drawn_lesions, name)(before)
    change, lesions = after.images - before.images, after.lesions > 0.5
    assert lesions.flatten(1).any(1).all()
    assert not (lesions & (before.lungs == 0)).any()
    assert change[lesions].mean() > 0.1 > 5 * change[~lesions].mean()


def test_exact_lungs_hold_vessels_but_not_the_dome():
    batch = healthy(1)
    image, rough = ((picture[:, 0] * 255).numpy().astype(np.uint8) for picture in (batch.images, batch.lungs))
    image[0, 50:56, 50:56] = image[0, 100:130, 40:70] = 255
    samples = Samples(**Samples.of(image, [3], ["a"]).arrays() | {"lungs": rough})
    (lungs,) = labels.with_exact_lungs(samples).lungs
    assert (lungs[53, 53], lungs[115, 55], lungs[80, 130]) == (255, 0, 255)


def test_missing_a_small_lesion_costs_much():
    lesions = torch.zeros(1, 96, 96)
    lesions[0, :8, :8] = 1
    missed, found = (
        opacity_loss(logits, lesions, torch.ones(1)) for logits in (lesions * 0 - 9, lesions * 18 - 9)
    )
    assert found < 0.02 < 0.7 < missed


def test_the_command_writes_weights_that_load(tmp_path):
    main(
        write_dataset(tmp_path / "data", patients=2, slices=1, size=128, synthetic=False),
        tmp_path / "out.safetensors",
        steps=3,
    )
    logits = Outliner.load(tmp_path / "out.safetensors")(healthy(1).images)
    assert logits.shape == (1, 3, 192, 192)
    assert logits.isfinite().all()
