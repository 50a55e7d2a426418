"""The network that outlines the lungs and their opacities on a prepared slice."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from drapnet.imaging.spec import Preprocessing
from drapnet.imaging.unet import UNet

WEIGHTS = Path(__file__).with_name("outliner.safetensors")
PREPROCESSING = Preprocessing(method="lungs-1", size=192, margin=0.08)

LUNG, OPACITY, TINY_NODULES = range(3)
"""Its output channels. The last marks lung that is full of nodules too small to outline."""


class Outliner(UNet):
    """Maps (batch, 1, 192, 192) slices from `prepare` to (batch, 3, 192, 192) logits."""

    def __init__(self) -> None:
        super().__init__(widths=(16, 32, 48, 80, 96), counts=(2, 2, 2, 2, 2), outputs=3)

    def forward(self, pictures: Tensor) -> Tensor:
        # The root spreads out the dark greys, where faint ground glass differs from clear lung.
        return super().forward((pictures + 0.03).sqrt() - 0.6)

    @classmethod
    def load(cls, weights: Path = WEIGHTS) -> "Outliner":
        outliner = cls()
        outliner.load_state_dict(load_file(weights))
        return outliner.eval()
