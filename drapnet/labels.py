"""The four answers, in the order of every probability vector."""

from typing import Literal, get_args

Label = Literal["COVID-19", "CAP", "SPT", "HC"]

LABELS: tuple[Label, ...] = get_args(Label)
DISEASES: tuple[Label, ...] = LABELS[:3]
HEALTHY: Label = "HC"

OTHER = "other"
"""A disease that is none of the three. A reader may say it; the model asks for review."""

CLEAR = "clear"
"""In training data, a lesion-free slice of an ill patient."""

NOTICE = "For research only. DRAPNet is not a medical device, and its answer is not a diagnosis."
