import copy

import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

from drapnet.imaging.heatmap import heat_picture
from drapnet.imaging.preprocess import prepare
from drapnet.model.ensemble import Ensemble
from drapnet.model.gradcam import OnePass, grad_cam, library_heat
from drapnet.model.grid import HEAT_GRID, network_resampling, to_heat_grid
from drapnet.model.manifest import Member
from drapnet.model.networks import Network
from drapnet.phantom.anatomy import draw


def unscaled_library_map(network, regions, inputs, disease):
    targets = [ClassifierOutputTarget(disease)] * len(inputs)
    with GradCAM(OnePass(network, regions), [network.blocks[-1]]) as library:
        library(inputs, targets)
        hooks = library.activations_and_grads
        activations, gradients = hooks.activations[0].numpy(), hooks.gradients[0].numpy()
        return library.get_cam_image(inputs, network.blocks[-1], targets, activations, gradients)


def test_grad_cam_equals_the_librarys_map_before_it_rescales(shipped, images):
    torch.manual_seed(0)
    dense = Network(Member(blocks=((1, 4), (1, 8), (1, 8)), head="dense"), images.shape[-1]).eval()
    inputs = torch.from_numpy(images[:2])[:, None]
    for network in [*copy.deepcopy(shipped.networks), dense]:
        regions = network.served_regions()[0]
        with torch.inference_mode():
            own = grad_cam(network, network.run(inputs, [regions])[0]).numpy()
        assert np.abs(own).max() > 0
        for disease in range(3):
            library = unscaled_library_map(network, regions, inputs, disease) * own[0, 0].size
            np.testing.assert_allclose(own[:, disease], library, atol=1e-4 * np.abs(own).max())


def test_uneven_fractional_cells_are_put_back_where_they_came_from():
    network = Network(Member(pooling="fmp", blocks=((1, 1),) * 4, passes=3), 160)
    ramp = ((torch.arange(160) + 0.5) / 160).expand(1, 1, 160, 160)
    for regions in network.served_regions():
        highest, lowest = ramp, -ramp
        for block in range(3):
            highest, lowest = network.pool(highest, block, regions), network.pool(lowest, block, regions)
        back = to_heat_grid((highest - lowest) / 2, network_resampling(network, regions))[0, 0, 20]
        assert back[2:-2] == pytest.approx(((torch.arange(HEAT_GRID) + 0.5) / HEAT_GRID)[2:-2], abs=0.01)


def test_heat_falls_on_the_lesions_in_the_picture_as_it_was_sent(shipped):
    phantom = draw("COVID-19", seed=3)
    pixels = np.pad(phantom.pixels, ((10, 90), (130, 0)), constant_values=-1000)
    lesions = np.pad(phantom.lesions, ((10, 90), (130, 0)))
    clear = np.pad(phantom.lungs, ((10, 90), (130, 0))) & ~lesions
    prepared = prepare(pixels, True, shipped.manifest.preprocessing)
    grid = Ensemble(shipped, "cpu").predict(prepared.image[None]).heat[0].max(0)
    heat = heat_picture(grid, prepared.crop, pixels.shape)
    assert heat[lesions].mean() > 2 * heat[clear].mean()


@pytest.mark.parametrize("method", ["gradcam++", "layercam"])
def test_the_librarys_methods_keep_grad_cams_scale(shipped, images, method):
    own = Ensemble(shipped, "cpu").predict(images[:1]).heat[0]
    heat = library_heat(shipped, images[0], method)
    assert heat.shape == own.shape
    assert not np.array_equal(heat, own)
    np.testing.assert_allclose(heat.max((1, 2)), own.max((1, 2)), atol=1)
