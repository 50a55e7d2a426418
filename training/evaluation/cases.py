"""One labelled case with the model's answer, in the few values that scoring needs."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from drapnet.labels import CLEAR, HEALTHY, OTHER
from drapnet.schema import Probabilities
from training.evaluation.report import REFUSED


class HeatScore(NamedTuple):
    hottest_in_mask: float
    heat_in_mask: float
    mask_share: float


@dataclass(frozen=True)
class Case:
    file: str
    truth: str
    patient: str
    source: str
    split: str
    slices: int = 0
    answer: str = REFUSED
    probabilities: Probabilities = field(default_factory=dict)
    review_reasons: tuple[str, ...] = ()
    heat: HeatScore | None = None
    seen_pictures: int = 0
    seen_patient: bool = False

    @property
    def unflagged(self) -> bool:
        """The model answered, and asked no one to check."""
        return self.answer != REFUSED and not self.review_reasons

    @property
    def correct(self) -> bool:
        """A clear slice should read HC. No answer is right for another disease."""
        return self.answer == (HEALTHY if self.truth == CLEAR else self.truth)

    @property
    def confidence(self) -> float:
        """The probability of the answer, which a refused case does not have."""
        return next((share for label, share in self.probabilities.items() if label == self.answer), math.nan)

    @property
    def in_training(self) -> bool:
        return self.seen_patient or self.seen_pictures > 0

    @property
    def harm(self) -> tuple[bool, bool, float] | None:
        """Orders mistakes: unflagged first, then missed disease, then by confidence. None for no mistake."""
        flagged_other = self.truth == OTHER and self.answer != HEALTHY and not self.unflagged
        if self.correct or self.answer == REFUSED or flagged_other:
            return None
        return self.unflagged, self.answer == HEALTHY, self.confidence
