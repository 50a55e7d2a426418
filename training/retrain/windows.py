"""What each member's last convolution is given, around the positions with the most evidence.

A window is the 4×4 cells that decide one pooled position. It is all that tuning that convolution needs.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from drapnet.model.bundle import Bundle
from drapnet.model.networks import Network, Regions

GAIN = 40
"""A cell is stored as a byte: the root of its value, times this."""


def has_tunable_block(bundle: Bundle) -> bool:
    """Overlapping pooling regions reach beyond a window."""
    return all(len(one.blocks) > 1 and one.pooling != "fmp-overlap" for one in bundle.manifest.members)


def last_layer(network: Network) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    *_, convolution, norm, _ = cast(nn.Sequential, network.blocks[-1])
    return cast(nn.Conv2d, convolution), cast(nn.BatchNorm2d, norm)


def cut_windows(given: Tensor, regions: Regions, positions: Tensor) -> Tensor:
    """(slices, positions, 4, 4, channels + 1) bytes, from `given` of (slices, channels, rows, columns).

    The extra channel is zero on a cell that a narrow fractional region leaves out.
    """
    whole = torch.arange(given.shape[-1] // 2 * 2, device=given.device).view(-1, 2).T.expand(2, 2, -1)
    (top, bottom), (left, right) = regions[-1] if regions else whole
    row, column = positions // len(left), positions % len(left)
    reach = torch.arange(4, device=given.device)
    rows, columns = (top[row][..., None] + reach)[..., None], (left[column][..., None] + reach)[..., None, :]
    slices = torch.arange(len(given), device=given.device).view(-1, 1, 1, 1)
    cells = functional.pad(given, (1, 2, 1, 2)).permute(0, 2, 3, 1)[slices, rows, columns]
    counted = (rows <= bottom[row][..., None, None] + 1) & (columns <= right[column][..., None, None] + 1)
    both = torch.cat([cells, counted[..., None]], -1)
    return (both.sqrt() * GAIN).round().clamp(max=255).to(torch.uint8)


def pooled_features(network: Network, windows: Tensor) -> Tensor:
    """(slices, passes, positions, channels), by the network's present last layer."""
    convolution, norm = last_layer(network)
    cells = windows.flatten(0, 2).permute(0, 3, 1, 2)
    given = (cells[:, :-1] / GAIN).square()
    features = norm(functional.conv2d(given, convolution.weight)).relu() * (cells[:, -1:, 1:3, 1:3] > 0)
    pooled = features.amax((2, 3)) if network.member.fractional else network.fixed_pool(features).flatten(1)
    return pooled.unflatten(0, windows.shape[:3])
