"""Grad-CAM on a member's last block, and pytorch-grad-cam's other methods."""

import copy
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from drapnet.labels import DISEASES
from drapnet.model.bundle import Bundle
from drapnet.model.grid import HEAT_GRID, network_resampling, to_heat_grid
from drapnet.model.heads import RESTING_EVIDENCE, EvidenceHead
from drapnet.model.networks import Network, Pass, Regions

LibraryMethod = Literal["gradcam++", "layercam"]

HEAT_SCALE = 7.0
"""The Grad-CAM value drawn at 63% of full heat. Under an evidence head it is a local logit of 2."""


def grad_cam(network: Network, result: Pass) -> Tensor:
    """(batch, 3 diseases, cells, cells) Grad-CAM before its ReLU, times the number of cells.

    That factor puts grids of any size on one scale.
    """
    if isinstance(network.head, EvidenceHead):
        # Pooling and the mean of the top positions each pass on a gradient that sums to one. So a channel's
        # summed gradient is its weight in the dense layer, and no backward pass is needed.
        return network.head.evidence(result.features)[:, : len(DISEASES)] - RESTING_EVIDENCE
    with torch.inference_mode(False), torch.enable_grad():
        features = result.features.clone().requires_grad_()
        regions = [block.clone() for block in result.regions]
        logits = network.head(network.pool(features, -1, regions)).sum(0)
        gradients = [
            torch.autograd.grad(logit, features, retain_graph=True)[0] for logit in logits[: len(DISEASES)]
        ]
    weights = torch.stack(gradients, dim=1).sum((3, 4))
    return torch.einsum("bdk,bkyx->bdyx", weights, result.features).float()


def on_heat_grid(cam: Tensor, weights: Tensor) -> Tensor:
    """Resample a member's map, and only then apply Grad-CAM's ReLU.

    How far a cell's neighbours lie below zero tells where in the cell a small lesion is. The outermost heat
    is faded, since beyond the last cell's centre it only repeats that cell.
    """
    steps = torch.arange(HEAT_GRID, device=cam.device)
    fade = ((torch.minimum(steps, steps.flip(0)) + 1) * 0.45).clamp(max=1)
    return to_heat_grid(cam, weights * fade[:, None]).relu()


def heat_levels(cam: Tensor) -> Tensor:
    """Grad-CAM as 0..255, on the one scale that all slices share.

    The curve rises slowly and never clips, so that the faintest and the densest lesion both keep their peak.
    """
    return (-255 * torch.expm1(-((cam / HEAT_SCALE) ** 2.5))).round().to(torch.uint8)


class OnePass(nn.Module):
    """A member on fixed pooling regions, as the plain module that pytorch-grad-cam expects."""

    def __init__(self, network: Network, regions: Regions) -> None:
        super().__init__()
        self.network, self.regions = network, regions

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images, self.regions)


def library_heat(bundle: Bundle, image: NDArray[np.float32], method: LibraryMethod) -> NDArray[np.uint8]:
    """(3 diseases, grid, grid) heat of one preprocessed slice by one of pytorch-grad-cam's methods.

    Each method has units of its own, so its map is scaled to peak where Grad-CAM's heat would for the same
    slice and disease. A clear lung therefore stays dark.
    """
    # The library takes seconds to import.
    from pytorch_grad_cam import GradCAMPlusPlus, LayerCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    explainer = {"gradcam++": GradCAMPlusPlus, "layercam": LayerCAM}[method]
    images = torch.from_numpy(image).expand(len(DISEASES), 1, -1, -1)
    targets = [ClassifierOutputTarget(index) for index in range(len(DISEASES))]
    shapes, references = [], []
    for original in bundle.networks:
        network = copy.deepcopy(original).cpu().eval().requires_grad_()
        passes = network.served_regions()
        for regions in passes:
            weights = network_resampling(network, regions)
            with explainer(OnePass(network, regions), [network.blocks[-1]]) as library:
                library(images, targets)
                hooks = library.activations_and_grads
                activations, gradients = hooks.activations[0].numpy(), hooks.gradients[0].numpy()
                cam = library.get_cam_image(
                    images, network.blocks[-1], targets, activations, gradients, False
                )
            shape = on_heat_grid(torch.from_numpy(cam), weights)
            shapes.append(shape / _peaks(shape) / len(passes))
            with torch.no_grad():
                own = grad_cam(network, network.run(images[:1], [regions])[0])[0]
            references.append(on_heat_grid(own, weights) / len(passes))
    shape = torch.stack(shapes).sum(0)
    reference = heat_levels(torch.stack(references).sum(0) / len(bundle.networks)).float()
    return (shape / _peaks(shape) * _peaks(reference)).round().to(torch.uint8).numpy()


def _peaks(maps: Tensor) -> Tensor:
    return maps.amax((-2, -1), keepdim=True).clamp(min=1e-12)
