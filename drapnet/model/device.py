"""Choosing where the networks run, and keeping a GPU busy."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

from drapnet.errors import Refused


class NoSuchDevice(Refused):
    """The device that was asked for is not on this machine."""


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` takes a GPU when there is one. A GPU that is asked for by name must be there."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise NoSuchDevice(f"'{name}' is not a device. Use auto, cpu, cuda or cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise NoSuchDevice(
            f"The device is set to {name}, but no such GPU is visible. "
            "Check the NVIDIA driver, or set DRAPNET_DEVICE=cpu."
        )
    return device


class Replay:
    """A function of a batch, recorded once as a CUDA graph.

    The networks are so small that a GPU would otherwise wait for Python. Every call fills the same batch, so
    a slice meets the same kernels, and gets the same answer, however many others come with it.
    """

    def __init__(self, function: Callable[[Tensor], list[Tensor]], batch: Tensor) -> None:
        self._batch, self._graph = batch, torch.cuda.CUDAGraph()
        self._one_at_a_time = threading.Lock()
        with torch.no_grad(), torch.cuda.device(batch.device):
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                function(batch)
            # Other threads may be diagnosing with the model that this one replaces.
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._outputs = function(batch)

    def __call__(self, inputs: Tensor) -> list[Tensor]:
        with self._one_at_a_time:
            self._batch[: len(inputs)] = inputs
            self._graph.replay()
            return [output[: len(inputs)].clone() for output in self._outputs]
