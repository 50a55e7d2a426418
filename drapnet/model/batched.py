"""Run a small network on many pictures: as one batch on a GPU, or a few to each of a CPU's cores."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from drapnet.imaging.convolutions import as_batch, fold_batch_norms
from drapnet.imaging.fused import fuse_for_cpu
from drapnet.model.cores import CORES, on_cores

CPU = torch.device("cpu")
CACHED_PIXELS = 4 * 192 * 192
"""More than this at once overflows a core's cache, and runs slower."""


def _logits(network: nn.Module, pictures: Tensor) -> Tensor:
    return network(as_batch(pictures))


class Batched:
    def __init__(
        self, network: nn.Module, device: torch.device, run: Callable[[nn.Module, Tensor], Tensor] = _logits
    ) -> None:
        """`run` takes the network and (N, side, side) pictures."""
        self._network, self._device, self._run = fold_batch_norms(network).to(device), device, run
        if device.type == "cpu":
            fuse_for_cpu(self._network)

    def __call__(self, pictures: Sequence[NDArray[np.float32]]) -> list[NDArray[Any]]:
        """One output for each picture."""
        if not pictures:
            return []
        most = len(pictures)
        if self._device.type == "cpu":
            most = min(math.ceil(most / CORES), max(CACHED_PIXELS // pictures[0].size, 1))
        parts = [pictures[start : start + most] for start in range(0, len(pictures), most)]
        return [output for outputs in on_cores(self._part, parts) for output in outputs]

    @torch.inference_mode()
    def _part(self, pictures: Sequence[NDArray[np.float32]]) -> NDArray[Any]:
        return self._run(self._network, torch.from_numpy(np.stack(pictures)).to(self._device)).cpu().numpy()
