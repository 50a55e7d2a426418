"""The members' joint answer on preprocessed slices, with its heat."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from drapnet.imaging.convolutions import as_batch, fold_batch_norms
from drapnet.imaging.fused import fuse_for_cpu
from drapnet.labels import LABELS
from drapnet.model import int8
from drapnet.model.bundle import Bundle
from drapnet.model.cores import on_cores
from drapnet.model.device import GPU_BATCH, Replay, choose_device
from drapnet.model.gradcam import grad_cam, heat_levels, on_heat_grid
from drapnet.model.grid import network_resampling
from drapnet.model.heads import CLASSES, HEALTHY_INDEX, OTHER_INDEX
from drapnet.model.manifest import Calibration
from drapnet.model.networks import Network

CPU_BATCH = 6
"""More slices at once than this overflow the processor's cache, and run slower."""


@dataclass(frozen=True)
class Prediction:
    """Answers for N slices from M members. Classes are indices into LABELS."""

    probabilities: NDArray[np.float32]
    """(N, 4), calibrated: the mean over the members."""
    members: NDArray[np.float32]
    """(N, M, 4). A DFMPNN's are the mean over its passes."""
    labels: NDArray[np.int64]
    """(N,) by the bundle's rule of decision."""
    majority: NDArray[np.int64]
    """(N,) by the papers' majority vote."""
    heat: NDArray[np.uint8]
    """(N, 3 diseases, grid, grid), across each slice's crop."""
    other: NDArray[np.float32]
    """(N,) the probability of a disease that is none of the three."""
    novelty: NDArray[np.float32]
    """(N,) the distance from the training slices, which lie near 1."""


def calibrated(logits: Tensor, calibration: Calibration) -> Tensor:
    """(..., 5) logits as probabilities of LABELS and other."""
    diseases = [index for index in range(CLASSES) if index != HEALTHY_INDEX]
    bias = logits.new_tensor(calibration.bias)
    odds = logits[..., HEALTHY_INDEX, None] - logits[..., diseases].logsumexp(-1, keepdim=True)
    odds = odds / calibration.healthy_temperature + bias[HEALTHY_INDEX]
    ill = (logits[..., diseases] / calibration.temperature + bias[diseases]).softmax(-1) * (-odds).sigmoid()
    return torch.cat([ill[..., :HEALTHY_INDEX], odds.sigmoid(), ill[..., HEALTHY_INDEX:]], dim=-1)


def four_classes(probabilities: Tensor) -> Tensor:
    """Share out `other` among the three diseases. An unknown disease must never add to HC."""
    diseases = probabilities[..., :HEALTHY_INDEX] + 1e-30
    healthy = probabilities[..., HEALTHY_INDEX:OTHER_INDEX]
    return torch.cat([diseases / diseases.sum(-1, keepdim=True) * (1 - healthy), healthy], dim=-1)


def majority_vote(voters: Tensor) -> Tensor:
    """The class that most of (N, voters, 4) probabilities put first. The mean probability breaks a tie."""
    votes = functional.one_hot(voters.argmax(-1), len(LABELS)).sum(1)
    return (votes + voters.mean(1) / 2).argmax(-1)


class Measured(NamedTuple):
    """What one member makes of some slices."""

    logits: Tensor
    cam: Tensor
    novelty: Tensor


def _for_inference(network: Network, device: torch.device, exact: bool) -> Network:
    if device.type == "cpu" and not exact and int8.suits(network):
        return int8.in_int8(network)
    folded = fold_batch_norms(network).to(device)
    if device.type == "cpu":
        fuse_for_cpu(folded)
    return folded


class Ensemble:
    def __init__(self, bundle: Bundle, device: str | torch.device = "auto", exact: bool = True) -> None:
        """Unless it must be `exact`, a CPU runs the members in 8-bit integers."""
        self.manifest = bundle.manifest
        self.device = choose_device(device)
        self._networks = [_for_inference(network, self.device, exact) for network in bundle.networks]
        self._passes = [network.served_regions() for network in self._networks]
        self._resampling = [
            [network_resampling(network, regions) for regions in passes]
            for network, passes in zip(self._networks, self._passes, strict=True)
        ]
        self._replay: Replay | None = None
        # A dense head's Grad-CAM needs a backward pass, which stays in full precision and out of graphs.
        if self.device.type != "cpu" and all(member.head == "evidence" for member in self.manifest.members):
            for network in self._networks:
                network.blocks.half()
            size = self.manifest.preprocessing.size
            batch = torch.zeros(GPU_BATCH, size, size, device=self.device)
            self._replay = Replay(lambda images: self._members(images.half()), batch)

    def measure(self, images: NDArray[np.float32] | Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each member's raw (N, passes, 5) logits, the mean Grad-CAM and the novelty, on the CPU."""
        slices = torch.as_tensor(images, device=self.device)
        if self._replay:
            parts = [self._replay(part) for part in slices.split(GPU_BATCH)]
        else:
            parts = on_cores(self._members, slices.split(CPU_BATCH))
        *logits, cam, novelty = (torch.cat(pieces).cpu() for pieces in zip(*parts, strict=True))
        return logits, cam, novelty

    def _members(self, images: Tensor) -> list[Tensor]:
        measured = [self._member(member, images) for member in range(len(self._networks))]
        logits, cams, novelties = zip(*measured, strict=True)
        return [*logits, torch.stack(cams).mean(0), torch.stack(novelties).mean(0)]

    @torch.no_grad()
    def _member(self, member: int, images: Tensor) -> Measured:
        network = self._networks[member]
        results = network.run(as_batch(images), self._passes[member])
        cams = [
            on_heat_grid(grad_cam(network, result), weights)
            for result, weights in zip(results, self._resampling[member], strict=True)
        ]
        logits = torch.stack([result.logits for result in results], dim=1)
        return Measured(logits, torch.stack(cams).mean(0), network.novelty(results[0].features))

    def predict(self, images: NDArray[np.float32] | Tensor) -> Prediction:
        """Answer for (N, size, size) slices from `prepare`. No slice's answer depends on the others."""
        return self.combine(*self.measure(images))

    def combine(self, logits: list[Tensor], cam: Tensor, novelty: Tensor) -> Prediction:
        """Turn what `measure` gave into answers, under the manifest's calibration."""
        counts = [member.shape[1] for member in logits]
        every = calibrated(torch.cat(logits, dim=1), self.manifest.calibration)
        passes, voters = every.split(counts, dim=1), four_classes(every).split(counts, dim=1)
        members = torch.stack([member.mean(1) for member in voters], dim=1)
        probabilities = members.mean(1)
        # A lone DFMPNN's passes are the voters, as in its paper.
        majority = majority_vote(voters[0] if len(voters) == 1 else members)
        return Prediction(
            probabilities=probabilities.numpy(),
            members=members.numpy(),
            labels=(majority if self.manifest.decision == "majority" else probabilities.argmax(1)).numpy(),
            majority=majority.numpy(),
            heat=heat_levels(cam).numpy(),
            other=torch.stack([member[..., OTHER_INDEX].mean(1) for member in passes]).mean(0).numpy(),
            novelty=novelty.numpy(),
        )
