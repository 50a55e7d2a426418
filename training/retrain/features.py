"""What each member's last layers are given. The layers before them stay frozen, so this is computed once."""

from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from drapnet.imaging.convolutions import as_batch, fold_batch_norms
from drapnet.model.bundle import Bundle
from drapnet.model.device import GPU_BATCH
from drapnet.model.ensemble import CPU_BATCH
from drapnet.model.heads import EvidenceHead
from training.retrain.windows import cut_windows


class MemberView(NamedTuple):
    """One member's view of some slices, on the CPU. Positions come in the order of their evidence."""

    features: Tensor
    """(slices, passes, positions, channels): what the evidence layer is given."""
    windows: Tensor
    """(slices, passes, some positions, 4, 4, channels + 1): what the last convolution is given."""
    novelty: Tensor


def evidence_heads(bundle: Bundle) -> list[EvidenceHead]:
    """Every member's head, or none if a member has the papers' dense head."""
    heads = [network.head for network in bundle.networks if isinstance(network.head, EvidenceHead)]
    return heads if len(heads) == len(bundle.networks) else []


def evidence_weights(bundle: Bundle) -> list[Tensor]:
    """For each member, (4, channels)."""
    return [head.dense.weight.detach().cpu() for head in evidence_heads(bundle)]


class Trunks:
    def __init__(self, bundle: Bundle, device: torch.device, windows: int = 0) -> None:
        """It keeps the windows of this many positions."""
        self._device, self._windows = device, windows
        self._networks = [fold_batch_norms(network).to(device) for network in bundle.networks]
        self._passes = [network.served_regions() for network in self._networks]
        self._weights = [weight.to(device) for weight in evidence_weights(bundle)]

    @torch.no_grad()
    def views(self, images: NDArray[np.float32]) -> list[MemberView]:
        batch = GPU_BATCH if self._device.type == "cuda" else CPU_BATCH
        parts = [as_batch(part.to(self._device)) for part in torch.from_numpy(images).split(batch)]
        members = ([self._view(member, part) for part in parts] for member in range(len(self._networks)))
        return [MemberView(*(torch.cat(own).cpu() for own in zip(*views, strict=True))) for views in members]

    def _view(self, member: int, images: Tensor) -> MemberView:
        network, given = self._networks[member], []
        *_, convolution, _ = cast(nn.Sequential, network.blocks[-1])
        with convolution.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0])):
            results = network.run(images, self._passes[member])
        features = torch.stack([result.pooled.flatten(2).mT for result in results], dim=1)
        order = _by_evidence(features, self._weights[member])
        windows = [
            cut_windows(given[number], result.regions, order[:, number, : self._windows])
            if self._windows
            else images.new_empty(len(images), 0, dtype=torch.uint8)
            for number, result in enumerate(results)
        ]
        ordered = features.take_along_dim(order[..., None], dim=2)
        return MemberView(ordered, torch.stack(windows, dim=1), network.novelty(results[0].features))


def _by_evidence(features: Tensor, weight: Tensor) -> Tensor:
    """The positions, by their best rank for any disease."""
    evidence = features @ weight.T
    ranks = evidence.argsort(dim=2, descending=True).argsort(dim=2)
    # Between equal ranks, the stronger evidence wins.
    return (ranks - evidence.sigmoid() / 2).amin(-1).argsort(dim=2)
