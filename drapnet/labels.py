"""The four answers, in the order of every probability vector."""

from typing import Final, Literal, get_args

Label = Literal["COVID-19", "CAP", "SPT", "HC"]

LABELS: tuple[Label, ...] = get_args(Label)
DISEASES: tuple[Label, ...] = LABELS[:3]
HEALTHY: Label = "HC"

OTHER: Final = "other"
"""A disease that is none of the three. A vote or a differential may hold it, and a label never does."""

Cause = Literal["COVID-19", "CAP", "SPT", "other"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
"""What a differential can hold."""

CLASSES = (*LABELS, OTHER)
"""What a final label can be."""

CLEAR = "clear"
"""In training data, a lesion-free slice of an ill patient."""

NOTICE = "For research only. DRAPNet is not a medical device, and its answer is not a diagnosis."
