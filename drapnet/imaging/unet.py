"""The small U-Net that finds lungs and outlines opacities."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from drapnet.imaging.convolutions import Convolutions


class UNet(nn.Module):
    """Maps (batch, 1, side, side) pictures to (batch, outputs, side, side) logits.

    Each level halves the side, the first one too, so that no convolution runs at full size.
    """

    def __init__(self, widths: Sequence[int], counts: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            Convolutions(before, width, count, stride=2)
            for (before, width), count in zip(pairwise((1, *widths)), counts, strict=True)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(*step, 1) for step in pairwise(widths[::-1]))
        self.up = nn.ModuleList(Convolutions(width, width, 1) for width in widths[-2::-1])
        self.out = nn.Conv2d(widths[0], 4 * outputs, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        levels = [pictures.to(self.out.weight.dtype)]
        for block in self.down:
            levels.append(block(levels[-1]))
        features = levels.pop()
        for narrow, block in zip(self.narrow, self.up, strict=True):
            features = block(functional.interpolate(narrow(features), scale_factor=2).add_(levels.pop()))
        # `pixel_shuffle`, in a third of its time on channels-last features.
        quarters = self.out(features).unflatten(1, (-1, 2, 2))
        return quarters.permute(0, 1, 4, 2, 5, 3).flatten(4).flatten(2, 3).float()
