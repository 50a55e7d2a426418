"""A member of the ensemble in 8-bit integers, which an x86 processor runs over twice as fast.

It needs no sample slices, so it serves any bundle: each channel's range is read from its batch norm. The last
convolution gives floats again, so the head and Grad-CAM are unchanged.
"""

import copy
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from drapnet.imaging.fused import has_private_operators
from drapnet.model.networks import Network

SPREAD = 8.0
"""A channel is clipped this many standard deviations above its mean. Lesions are rare, and lie far out."""
LARGEST_WEIGHT = 63
"""Without VNNI, a processor adds two products in 16 bits, which larger weights would overflow."""
_SHAPE = ([1, 1], [1, 1], [1, 1], 1)
"""Stride, padding, dilation and groups."""


class _Convolution(nn.Module):
    """A convolution and its ReLU. `steps_in` and `steps_out` are what one unit of each channel stands for."""

    def __init__(self, convolution: nn.Conv2d, steps_in: Tensor, steps_out: Tensor | None) -> None:
        super().__init__()
        self._gives = torch.float32 if steps_out is None else None
        steps_out = torch.ones(convolution.out_channels) if steps_out is None else steps_out
        weight = convolution.weight.detach() * steps_in[:, None, None] / steps_out[:, None, None, None]
        self._bias = cast(Tensor, convolution.bias).detach() / steps_out
        self._scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / LARGEST_WEIGHT
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        whole = _rounded(weight / self._scales[:, None, None, None])
        usual_input = [4, convolution.in_channels, 48, 48]
        self._weight = torch.ops.onednn.qconv_prepack(whole, self._scales, 1.0, 0, *_SHAPE, usual_input)

    def forward(self, features: Tensor) -> Tensor:
        if features.is_floating_point():
            features = (features * 255).round_().to(torch.uint8)
        weights = self._weight, self._scales, self._zeros, self._bias
        return torch.ops.onednn.qconv_pointwise(
            features, 1.0, 0, *weights, *_SHAPE, 1.0, 0, self._gives, "relu", [], ""
        )


def _rounded(weight: Tensor) -> Tensor:
    """Neighbouring pixels are alike, so each 3×3 kernel is rounded in the way that keeps its sum."""
    taps = weight.flatten(2)
    floor = taps.floor()
    rank = (floor - taps).argsort(dim=2, stable=True).argsort(dim=2)
    raised = rank < (taps - floor).sum(2, keepdim=True).round()
    return (floor + raised).clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT).view(weight.shape).to(torch.int8)


def suits(network: Network) -> bool:
    member = network.member
    return (
        has_private_operators()
        and member.head == "evidence"
        and (member.pooling == "rap" or member.fractional)
    )


def in_int8(network: Network) -> Network:
    """A copy for inference on the CPU. It takes slices from `prepare`, which have 256 levels already."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    steps: Tensor = torch.full([1], 1 / 255)
    for number, block in enumerate(network.blocks):
        layers = list(block.children())
        converted = []
        for convolution, norm in zip(layers[::3], layers[1::3], strict=True):
            assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
            own = (norm.bias + SPREAD * norm.weight.abs()).clamp(min=1e-4) / 255
            is_last = block is network.blocks[-1] and norm is layers[-2]
            converted.append(
                _Convolution(fuse_conv_bn_eval(convolution, norm), steps, None if is_last else own)
            )
            steps = own
        network.blocks[number] = nn.Sequential(*converted)
    return network
