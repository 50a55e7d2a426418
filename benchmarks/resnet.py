"""The usual alternative: one ResNet-18 at 256×256 with pytorch-grad-cam."""

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_grad_cam import GradCAM
from torch.nn import functional
from torchvision.models import resnet18

from drapnet.labels import LABELS

SIZE = 256


class ResNetWithHeat:
    """Its weights are random, which costs the same as trained ones."""

    def __init__(self, device: str = "cpu") -> None:
        network = resnet18(num_classes=len(LABELS)).to(device).eval()
        self._library = GradCAM(network, [network.layer4[-1]])

    @staticmethod
    def inputs(images: NDArray[np.float32]) -> torch.Tensor:
        """Prepared slices at this network's size and channels. This is not timed."""
        return functional.interpolate(torch.from_numpy(images)[:, None], SIZE).repeat(1, 3, 1, 1)

    def predict(self, inputs: torch.Tensor) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Probabilities and heatmaps, from one forward and one backward pass."""
        heat = self._library(inputs, None)
        return self._library.outputs.detach().softmax(1).cpu().numpy(), heat
