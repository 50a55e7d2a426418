"""All that a scan's outlines say, for the finding to weigh."""

from collections.abc import Sequence
from dataclasses import dataclass

from drapnet.diagnosis.evidence import Floats
from drapnet.diagnosis.lesions import Spot
from drapnet.schema import Extent, Lesion


@dataclass(frozen=True)
class Opacities:
    extent: Extent
    lesions: Sequence[Lesion]
    """The first few of `spots`, as the answer lists them."""
    spots: Sequence[Spot]
    areas: Floats
    """Square centimetres of opacity on each slice of the scan."""
    tiny_nodules: float = 0.0
    """The share of the lungs that is full of them."""
    joined: bool = True
    """The slices form a volume. Otherwise someone chose them."""
