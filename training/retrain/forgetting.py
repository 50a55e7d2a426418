"""What a retrained model still gets right of the remembered validation slices."""

from collections.abc import Sequence

from torch import Tensor

from drapnet.labels import LABELS
from drapnet.model.bundle import Bundle
from drapnet.registry.comparison import Recall
from drapnet.registry.promotion_gate import FORGETTING
from training.retrain.features import evidence_weights
from training.retrain.labelled_slices import LabelledSlices

ALLOWED_LOSS = FORGETTING * 2 / 3
"""The first fit that passes a check passes it partly by luck, so the check is stricter than the gate's."""


class Check:
    def __init__(self, base: Bundle, before: LabelledSlices, after: LabelledSlices | None = None) -> None:
        """The slices as the base sees them, and as the new model does if its last block differs."""
        self.slices = before if after is None else after
        self.before = before.answers(base, evidence_weights(base))
        self._sizes = before.by_class(before.labels >= 0)

    def forgotten(self, model: Bundle, weights: Sequence[Tensor]) -> Tensor:
        """For each of LABELS, whether it has lost too much."""
        lost = self._right(self.before) - self._right(self.slices.answers(model, weights))
        return lost > (ALLOWED_LOSS * self._sizes).clamp(min=1)

    def recall(self, model: Bundle) -> list[Recall]:
        after = self._right(self.slices.answers(model, evidence_weights(model)))
        rows = zip(
            LABELS, self._sizes.tolist(), self._right(self.before).tolist(), after.tolist(), strict=True
        )
        return [
            Recall(label=name, slices=size, parent=was, candidate=now)
            for name, size, was, now in rows
            if size
        ]

    def _right(self, answers: Tensor) -> Tensor:
        return self.slices.by_class(answers == self.slices.labels)
