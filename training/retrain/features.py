"""What each member's evidence layer is given. The trunks stay frozen, so this is computed once."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drapnet.imaging.convolutions import fold_batch_norms
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import CPU_BATCH, GPU_BATCH
from drapnet.model.heads import EvidenceHead


def evidence_heads(bundle: Bundle) -> list[EvidenceHead]:
    """Every member's head, or none if a member has the papers' dense head."""
    heads = [network.head for network in bundle.networks if isinstance(network.head, EvidenceHead)]
    return heads if len(heads) == len(bundle.networks) else []


class Trunks:
    def __init__(self, bundle: Bundle, device: torch.device) -> None:
        self._device = device
        self._networks = [fold_batch_norms(network).to(device) for network in bundle.networks]
        self._passes = [network.served_regions() for network in self._networks]

    @torch.no_grad()
    def features(self, images: NDArray[np.float32]) -> list[Tensor]:
        """For each member, (slices, passes, positions, channels) on the CPU."""
        batch = GPU_BATCH if self._device.type == "cuda" else CPU_BATCH
        parts = [self._features(part.to(self._device)) for part in torch.from_numpy(images).split(batch)]
        return [torch.cat(member) for member in zip(*parts, strict=True)]

    def _features(self, images: Tensor) -> list[Tensor]:
        images = images[..., None].permute(0, 3, 1, 2)
        return [
            torch.stack([result.pooled.flatten(2).mT for result in network.run(images, passes)], dim=1).cpu()
            for network, passes in zip(self._networks, self._passes, strict=True)
        ]


def evidence_weights(bundle: Bundle) -> list[Tensor]:
    """For each member, (4, channels)."""
    return [head.dense.weight.detach().cpu() for head in evidence_heads(bundle)]


def strongest(features: Tensor, weight: Tensor, count: int) -> Tensor:
    """The `count` positions that rank highest for any disease, in that order."""
    evidence = features @ weight.T
    ranks = evidence.argsort(dim=2, descending=True).argsort(dim=2)
    # Between equal ranks, the stronger evidence wins.
    order = (ranks - evidence.sigmoid() / 2).amin(-1).argsort(dim=2)
    return features.take_along_dim(order[:, :, :count, None], dim=2)
