"""From a network's own last grid to the heat grid that all members share."""

import torch
from torch import Tensor

from drapnet.model.networks import Network, Regions

HEAT_GRID = 40


def _cubic(distance: Tensor) -> Tensor:
    """The Catmull-Rom kernel. Unlike a linear one, it lets a peak lie between two cells."""
    near = (1.5 * distance - 2.5) * distance.square() + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, far * (distance < 2))


def resampling(centres: Tensor) -> Tensor:
    """(2 axes, HEAT_GRID, cells) weights, for cells at (2, cells) positions from 0 to 1 across the input."""
    targets = (torch.arange(HEAT_GRID, device=centres.device) + 0.5) / HEAT_GRID
    passed = (targets[None, :, None] - centres[:, None, :-1]) / centres.diff()[:, None]
    index = passed.clamp(0, 1).sum(-1, keepdim=True)
    weights = _cubic((index - torch.arange(centres.shape[1], device=centres.device)).abs())
    return weights / weights.sum(-1, keepdim=True)


def network_resampling(network: Network, regions: Regions) -> Tensor:
    """Weights for the last block's cells, which fractional pooling leaves unevenly spaced."""
    size = network.sizes[0]
    centres = ((torch.arange(size, device=network.feature_mean.device) + 0.5) / size).expand(2, -1)
    for block, side in enumerate(network.sizes[1:-1]):
        if regions:
            centres = (centres.gather(1, regions[block][:, 0]) + centres.gather(1, regions[block][:, -1])) / 2
        else:
            centres = centres[:, : 2 * side].reshape(2, side, 2).mean(-1)
    return resampling(centres)


def to_heat_grid(maps: Tensor, weights: Tensor) -> Tensor:
    """Resample (..., cells, cells) maps to (..., HEAT_GRID, HEAT_GRID)."""
    return weights[0] @ maps @ weights[1].T
