"""Run a small network on many pictures, in the batches that suit its device."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from drapnet.imaging.convolutions import as_batch, fold_batch_norms
from drapnet.imaging.fused import fuse_for_cpu
from drapnet.model.device import GPU_BATCH, Replay

CACHED_PIXELS = 6 * 192 * 192
"""More than this at once overflows a core's cache, and runs slower."""


def _logits(network: nn.Module, pictures: Tensor) -> Tensor:
    return network(as_batch(pictures))


class Batched:
    def __init__(
        self,
        network: nn.Module,
        side: int,
        device: torch.device,
        run: Callable[[nn.Module, Tensor], Tensor] = _logits,
        precision: torch.dtype = torch.float32,
    ) -> None:
        """`run` takes the network and (N, side, side) pictures. `precision` is that of the weights."""
        folded = fold_batch_norms(network).to(device, precision)
        self._run: Callable[[Tensor], list[Tensor]] = lambda pictures: [run(folded, pictures)]
        if device.type == "cpu":
            fuse_for_cpu(folded)
            self._size = CACHED_PIXELS // side**2
        else:
            self._run = Replay(self._run, torch.zeros(GPU_BATCH, side, side, device=device))
            self._size = GPU_BATCH

    def __call__(self, pictures: Tensor) -> Tensor:
        """The pictures are on the device, and so is the output."""
        return torch.cat([self._run(part)[0] for part in pictures.split(self._size)])
