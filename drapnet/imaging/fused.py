"""Convolutions as the CPU runs them fastest.

These operators are private to torch. So they run only where they are tested: on x86, with the pinned torch.
"""

import platform

import torch
from torch import Tensor, nn


class _ConvolutionAndRelu(nn.Module):
    """One oneDNN call, on weights that are put in its layout once and not at every call."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self._bias = convolution.bias
        self._shape = (convolution.padding, convolution.stride, convolution.dilation, convolution.groups)
        self._weight = convolution.weight.detach()
        self._packed: dict[torch.Size, Tensor] = {}
        """The best layout depends on the input's shape."""

    def forward(self, features: Tensor) -> Tensor:
        if (weight := self._packed.get(features.shape)) is None:
            weight = torch.ops.mkldnn._reorder_convolution_weight(
                self._weight, *self._shape, list(features.shape)
            )
            self._packed[features.shape] = weight
        return torch.ops.mkldnn._convolution_pointwise(
            features, weight, self._bias, *self._shape, "relu", [], ""
        )


def has_private_operators() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


def quickest_floats(device: torch.device) -> torch.dtype:
    """A processor with instructions for bfloat16 convolves twice as fast in it. Any other is slower."""
    has_them = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    # oneDNN can be told to keep to older instructions.
    if has_them and has_private_operators() and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return torch.bfloat16
    return torch.float32


def fuse_for_cpu(network: nn.Module) -> None:
    """Join each convolution to the ReLU after it, in place and for inference only. No result changes."""
    if not has_private_operators():
        return
    for block in [part for part in network.modules() if isinstance(part, nn.Sequential)]:
        for index in reversed(range(len(block) - 1)):
            if isinstance(first := block[index], nn.Conv2d) and isinstance(block[index + 1], nn.ReLU):
                block[index] = _ConvolutionAndRelu(first)
                del block[index + 1]
