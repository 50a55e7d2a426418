"""DRAPNet, DFMPNN and their baselines: blocks of convolutions, each followed by a pooling."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drapnet.imaging.convolutions import Convolutions
from drapnet.model.heads import DenseHead, EvidenceHead
from drapnet.model.manifest import Member
from drapnet.model.pooling import FIXED_POOLS, draw_regions, fractional_max_pool, fractional_size

Regions = Sequence[Tensor]
"""One pass's pooling regions, a tensor for each block. Empty where the pooling is not fractional."""


class Pass(NamedTuple):
    logits: Tensor
    """(batch, 5): LABELS, then other."""
    features: Tensor
    """The last block's output before its pooling."""
    pooled: Tensor
    regions: Regions


class Network(nn.Module):
    """Maps (batch, 1, size, size) preprocessed slices to (batch, 5) logits."""

    feature_mean: Tensor
    feature_whitening: Tensor

    def __init__(self, member: Member, size: int) -> None:
        super().__init__()
        self.member = member
        self.blocks = nn.ModuleList()
        self.sizes = [size]
        """The side of each block's input, and last of the head's."""
        channels = 1
        for count, width in member.blocks:
            self.blocks.append(Convolutions(channels, width, count))
            side = self.sizes[-1]
            self.sizes.append(fractional_size(side, member.alpha) if member.fractional else side // 2)
            channels = width
        if self.sizes[-1] < 1:
            raise ValueError(f"An input of {size} pixels is too small for {len(member.blocks)} blocks.")
        self.fixed_pool = nn.Identity() if member.fractional else FIXED_POOLS[member.pooling](2)
        self.head = (
            EvidenceHead(channels, member.top)
            if member.head == "evidence"
            else DenseHead(channels * self.sizes[-1] ** 2, member.hidden)
        )
        self.register_buffer("feature_mean", torch.zeros(channels))
        self.register_buffer("feature_whitening", torch.zeros(channels, channels))

    def draw_regions(self, device: torch.device, generator: torch.Generator | None = None) -> Regions:
        if not self.member.fractional:
            return []
        overlap = self.member.pooling == "fmp-overlap"
        return [draw_regions(side, self.member.alpha, overlap, device, generator) for side in self.sizes[:-1]]

    def served_regions(self, passes: int | None = None) -> list[Regions]:
        """The regions of each served pass: drawn on the CPU from the bundle's seed, so alike everywhere."""
        generator = torch.Generator().manual_seed(self.member.seed)
        count = (passes or self.member.passes) if self.member.fractional else 1
        drawn = [self.draw_regions(torch.device("cpu"), generator) for _ in range(count)]
        return [[block.to(self.feature_mean.device) for block in regions] for regions in drawn]

    def pool(self, features: Tensor, block: int, regions: Regions) -> Tensor:
        return fractional_max_pool(features, regions[block]) if regions else self.fixed_pool(features)

    def run(self, images: Tensor, passes: Sequence[Regions] | None = None) -> list[Pass]:
        """One result for each pass; by default one pass, on new regions. Passes share the first block."""
        first = self.blocks[0](images)
        results = []
        for regions in passes or [self.draw_regions(images.device)]:
            features, pooled = first, self.pool(first, 0, regions)
            for index in range(1, len(self.blocks)):
                features = self.blocks[index](pooled)
                pooled = self.pool(features, index, regions)
            results.append(Pass(self.head(pooled), features, pooled, regions))
        return results

    def forward(self, images: Tensor, regions: Regions | None = None) -> Tensor:
        return self.run(images, None if regions is None else [regions])[0].logits

    def novelty(self, features: Tensor) -> Tensor:
        """The mean last-block feature's Mahalanobis distance, scaled to put training slices near 1."""
        offset = features.mean((2, 3)).float() - self.feature_mean
        return (offset @ self.feature_whitening).square().mean(1).sqrt()
