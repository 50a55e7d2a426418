"""The block that the ensemble and the mask networks are built from."""

import copy
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Net = TypeVar("Net", bound=nn.Module)


class Convolutions(nn.Sequential):
    """`count` × (3×3 convolution, batch norm, ReLU). With a RAP after it, this is an NRAPM."""

    def __init__(self, inputs: int, channels: int, count: int, stride: int = 1) -> None:
        super().__init__()
        for _ in range(count):
            self.append(nn.Conv2d(inputs, channels, 3, stride, padding=1, bias=False))
            self.append(nn.BatchNorm2d(channels))
            self.append(nn.ReLU(inplace=True))
            inputs, stride = channels, 1


def fold_batch_norms(network: Net) -> Net:
    """A copy for inference, with each batch norm folded into its convolution."""
    folded = copy.deepcopy(network).eval()
    for block in folded.modules():
        if isinstance(block, Convolutions):
            for index in reversed(range(0, len(block), 3)):
                convolution, norm = cast(nn.Conv2d, block[index]), cast(nn.BatchNorm2d, block[index + 1])
                block[index] = fuse_conv_bn_eval(convolution, norm)
                del block[index + 1]
    return folded.requires_grad_(False).to(memory_format=torch.channels_last)


def as_batch(pictures: Tensor) -> Tensor:
    """(N, side, side) as (N, 1, side, side), with the strides that make convolutions keep channels last."""
    return pictures[..., None].permute(0, 3, 1, 2)
