"""Choosing where the networks run, and keeping a GPU busy."""

import logging
import re
import threading
from collections.abc import Callable

import torch
from torch import Tensor

from drapnet.errors import Refused

GPU_BATCH = 16

log = logging.getLogger(__name__)


class NoSuchDevice(Refused):
    """The device that was asked for is not on this machine."""


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` takes a GPU that this torch can run on, or else the CPU. A GPU that is named must be usable."""
    if name == "auto":
        for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
            if not (problem := gpu_problem(index)):
                return torch.device(f"cuda:{index}" if index else "cuda")
            log.warning("%s It is not used.", problem)
        return torch.device("cpu")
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
    if device.type == "cuda" and (problem := gpu_problem(device.index or 0)):
        raise NoSuchDevice(f"{problem} Use another GPU, or set DRAPNET_DEVICE=cpu.")
    return device


def gpu_problem(index: int) -> str | None:
    """torch calls a GPU available even if it has no code for it, and fails at the first operation."""
    major, minor = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code (sm) runs within its own generation. The driver compiles the rest for any later GPU.
    if not built or any(
        (int(generation), int(step)) <= (major, minor) and (kind == "compute" or int(generation) == major)
        for kind, generation, step in built
    ):
        return None
    return f"GPU {index} has compute capability {major}.{minor}, which this build of torch can't run on."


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
