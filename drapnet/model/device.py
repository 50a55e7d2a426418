"""Choosing where the networks run."""

import torch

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
