"""The plain build: a bundle's weights, run as a first version would run them.

RAP is `unfold` and `topk`, batch norms are not folded, a DFMPNN's passes share nothing, and each member's
heatmap comes from pytorch-grad-cam. Its masks are the outliner's, slice by slice, with no volume.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

from drapnet.imaging.heatmap import heat_picture, png
from drapnet.imaging.masks import LUNG, OPACITY, mask_picture, pack_mask
from drapnet.imaging.preprocess import prepare
from drapnet.labels import DISEASES
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import calibrated, four_classes
from drapnet.model.gradcam import OnePass, heat_levels, on_heat_grid
from drapnet.model.grid import network_resampling
from drapnet.model.networks import Network
from drapnet.model.outliner import Outliner


class PlainAnswer(NamedTuple):
    probabilities: NDArray[np.float32]
    """(N, 4)"""
    diseases: NDArray[np.int64]
    """(N,) the likeliest disease, which `heat` explains."""
    heat: NDArray[np.uint8]
    """(N, grid, grid)"""


class TopkPool(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.unfold(2, 2, 2).unfold(3, 2, 2).flatten(4).topk(2).values.mean(-1)


class UnscaledGradCAM(GradCAM):
    """Keeps the map from before the library stretches it to its own maximum."""

    def get_cam_image(self, *args: Any, **kwargs: Any) -> NDArray[np.float32]:
        self.unscaled = super().get_cam_image(*args, **kwargs)
        return self.unscaled


def plain_layers(network: Network) -> Network:
    plain = copy.deepcopy(network).to(memory_format=torch.contiguous_format).requires_grad_()
    if plain.member.pooling == "rap":
        plain.fixed_pool = TopkPool()
    return plain


class PlainEnsemble:
    def __init__(self, bundle: Bundle, device: str = "cpu") -> None:
        self.manifest, self.device = bundle.manifest, device
        self.outliner = (bundle.outliner or Outliner.load()).to(device)
        self.members = [
            [OnePass(network, regions) for regions in network.served_regions()]
            for network in (plain_layers(member).to(device).eval() for member in bundle.networks)
        ]

    def diagnose(self, slices: Sequence[NDArray[Any]]) -> list[tuple[NDArray[np.float32], bytes, bytes]]:
        """From Hounsfield units to each slice's probabilities, and its heatmap and mask as PNGs."""
        prepared = [prepare(pixels, True, self.manifest.preprocessing) for pixels in slices]
        images = np.stack([one.image for one in prepared])
        answer, answers = self.predict(images), []
        for index, grid in enumerate(self.outline(images)):
            crop, shape = prepared[index].crop, slices[index].shape
            heat, mask = (
                heat_picture(answer.heat[index], crop, shape),
                mask_picture(pack_mask(grid), crop, shape),
            )
            answers.append((answer.probabilities[index], png(heat), png(mask)))
        return answers

    @torch.no_grad()
    def outline(self, images: NDArray[np.float32]) -> NDArray[np.uint8]:
        found = (self.outliner(torch.from_numpy(images)[:, None].to(self.device)) > 0).cpu().numpy()
        return np.where(found[:, 1], OPACITY, found[:, 0] * LUNG).astype(np.uint8)

    def predict(self, images: NDArray[np.float32]) -> PlainAnswer:
        """The members vote first, because the heatmap explains their joint answer."""
        batch = torch.from_numpy(images)[:, None].to(self.device)
        probabilities = _mean([_mean([self._vote(one, batch) for one in passes]) for passes in self.members])
        diseases = probabilities[:, : len(DISEASES)].argmax(1).numpy()
        targets = [ClassifierOutputTarget(int(disease)) for disease in diseases]
        cam = _mean([_mean([_grad_cam(one, batch, targets) for one in passes]) for passes in self.members])
        return PlainAnswer(probabilities.numpy(), diseases, heat_levels(cam).numpy())

    @torch.no_grad()
    def _vote(self, one: OnePass, batch: Tensor) -> Tensor:
        return four_classes(calibrated(one(batch), self.manifest.calibration)).cpu()


def _grad_cam(one: OnePass, batch: Tensor, targets: list[ClassifierOutputTarget]) -> Tensor:
    with UnscaledGradCAM(one, [one.network.blocks[-1]]) as library:
        library(batch, targets)
    cam = torch.from_numpy(library.unscaled)
    # The library averages gradients over the cells, where the product sums them.
    return on_heat_grid(cam * cam[0].numel(), network_resampling(one.network, one.regions).cpu())


def _mean(tensors: list[Tensor]) -> Tensor:
    return torch.stack(tensors).mean(0)
