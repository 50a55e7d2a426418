"""Rank-based average pooling, fractional max pooling, and the papers' baselines.

Feature maps are (batch, channels, rows, columns).
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _corners(features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The four entries of every 2×2 block as views, in reading order."""
    rows, columns = features.shape[-2] // 2 * 2, features.shape[-1] // 2 * 2
    upper, lower = features[..., 0:rows:2, :columns], features[..., 1:rows:2, :columns]
    return upper[..., ::2], upper[..., 1::2], lower[..., ::2], lower[..., 1::2]


def _mean_of_top_two(features: Tensor) -> Tensor:
    a, b, c, d = _corners(features)
    if features.dtype == torch.uint8:  # A sum would overflow.
        upper, lower = torch.maximum(a, b), torch.maximum(c, d)
        first = torch.maximum(upper, lower)
        second = torch.minimum(upper, lower).clamp_(min=torch.minimum(a, b)).clamp_(min=torch.minimum(c, d))
        return first.sub_((first - second).bitwise_right_shift_(1))
    best = torch.maximum(a, b).add_(torch.maximum(c, d))
    return best.clamp_(min=a + b).clamp_(min=c + d).mul_(0.5)


class _TopTwoOfFour(torch.autograd.Function):
    """RAP for a 2×2 window and δ = 2, with no sort and no indices."""

    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        ctx.save_for_backward(features)
        return _mean_of_top_two(features)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (features,) = ctx.saved_tensors
        a, b, c, d = _corners(features)
        # The earlier entry wins a tie. Float results keep the comparisons vectorised.
        ab, ac, ad, bc, bd, cd = (
            torch.ge(first, second, out=torch.empty_like(first))
            for first, second in ((a, b), (a, c), (a, d), (b, c), (b, d), (c, d))
        )
        # An entry is in the top two when it beats two of the other three.
        chosen = (
            (ab + ac).add_(ad).ge_(2),
            (bc + bd).sub_(ab).ge_(1),
            (cd - ac).sub_(bc).ge_(0),
            (ad + bd).add_(cd).le_(1),
        )
        odd = features.shape[-1] % 2 or features.shape[-2] % 2
        result = torch.zeros_like(features) if odd else torch.empty_like(features)
        half = gradient * 0.5
        for corner, flag in zip(_corners(result), chosen, strict=True):
            torch.mul(flag, half, out=corner)
        return result


class RankAveragePool(nn.Module):
    """The mean of the `delta` greatest entries of each `window`×`window` block.

    Of equal entries, the one in the earlier row ranks higher, then the one in the earlier column.
    """

    def __init__(self, window: int = 2, delta: int = 2) -> None:
        super().__init__()
        if not 1 <= delta <= window * window:
            raise ValueError(f"delta must be from 1 to {window * window} for a window of {window}.")
        self.window, self.delta = window, delta

    def forward(self, features: Tensor) -> Tensor:
        if (self.window, self.delta) == (2, 2):
            return _TopTwoOfFour.apply(features) if features.requires_grad else _mean_of_top_two(features)
        blocks = features.unfold(2, self.window, self.window).unfold(3, self.window, self.window).flatten(4)
        return blocks.sort(dim=-1, descending=True, stable=True).values[..., : self.delta].mean(-1)


class StridedPool(nn.Module):
    """The first entry of each block, which is what a strided convolution keeps."""

    def __init__(self, window: int = 2) -> None:
        super().__init__()
        self.window = window

    def forward(self, features: Tensor) -> Tensor:
        last = self.window - 1
        rows, columns = features.shape[-2:]
        return features[..., : rows - last : self.window, : columns - last : self.window]


class L2Pool(nn.Module):
    """The root mean square of each block."""

    def __init__(self, window: int = 2) -> None:
        super().__init__()
        self.window = window

    def forward(self, features: Tensor) -> Tensor:
        # The floor keeps the root's gradient finite on a block of zeros.
        return functional.avg_pool2d(features.square(), self.window).clamp(min=1e-12).sqrt()


def fractional_size(size: int, alpha: float) -> int:
    """How many regions fractional pooling makes of `size` entries."""
    return max(round(size / alpha), (size + 1) // 2)


def draw_regions(
    size: int, alpha: float, overlap: bool, device: torch.device, generator: torch.Generator | None = None
) -> Tensor:
    """Random pooling regions, as (2 axes, entries of a region, regions) indices.

    Regions start 1 or 2 apart. A disjoint region ends before the next one starts, and an overlapping one
    includes that start. A short region repeats its last index, which changes no maximum.
    """
    count = fractional_size(size, alpha)
    order = torch.rand(2, count, device=device, generator=generator).argsort(dim=1, stable=True)
    steps = 1 + (order < size - count).long()
    ends = steps.cumsum(1)
    starts = ends - steps
    if not overlap:
        return torch.stack([starts, ends - 1], dim=1)
    return torch.stack([starts, ends - 1, ends.clamp(max=size - 1)], dim=1)


def fractional_max_pool(features: Tensor, regions: Tensor) -> Tensor:
    """The maximum over each region from `draw_regions`. All channels and slices share the regions."""
    pooled = features.permute(0, 2, 3, 1)  # In channels-last memory, a row or a pixel is then one block copy.
    for axis, (first, *rest) in enumerate(regions, start=1):
        best = pooled.index_select(axis, first)
        for entries in rest:
            best = torch.maximum(best, pooled.index_select(axis, entries))
        pooled = best
    return pooled.permute(0, 3, 1, 2)


FIXED_POOLS = {
    "rap": RankAveragePool,
    "strided": StridedPool,
    "l2": L2Pool,
    "max": nn.MaxPool2d,
    "average": nn.AvgPool2d,
}
"""Each is made from its window, which is also its stride."""
