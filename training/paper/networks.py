"""The networks that the papers compare, and the micro-F1 that they print for each."""

from drapnet.model.manifest import Member
from training.recipe import RECIPES

DRAPNET = RECIPES["paper"].members[0]
DFMPNN = Member(
    pooling="fmp",
    blocks=((1, 16), (1, 32), (1, 32), (1, 48), (2, 64), (2, 64), (2, 96)),
    head="dense",
    alpha=1.6,
    passes=9,
)
STRIDE_2_BLOCKS = ((1, 16), (1, 32), (1, 48), (2, 64), (2, 96))
"""Halving reaches the DFMPNN's last grid in five poolings, not seven, so two of its blocks drop out."""

PASSES = (1, 3, 5, 7, 9, 15, 25)
"""The values of T at which a DFMPNN's vote is scored."""

NETWORKS = {
    "drapnet": DRAPNET,
    **{name: DRAPNET.model_copy(update={"pooling": name}) for name in ("strided", "l2", "max", "average")},
    "dfmpnn": DFMPNN,
    **{
        f"stride-2-{name}": DRAPNET.model_copy(update={"pooling": name, "blocks": STRIDE_2_BLOCKS})
        for name in ("max", "average", "l2")
    },
}

PUBLISHED = {
    "drapnet": {"drapnet": 0.9549, "average": 0.9408, "strided": 0.9335, "l2": 0.9322, "max": 0.9262},
    "dfmpnn": {"dfmpnn": 0.9588, "stride-2-max": 0.9292, "stride-2-average": 0.9253, "stride-2-l2": 0.9180},
}
"""Each paper's comparison, on its authors' private data."""
