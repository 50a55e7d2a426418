"""Labelled slices, a site's or remembered ones, as the evidence layers see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.func import functional_call

from drapnet.labels import LABELS
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import calibrated, four_classes
from training.retrain.features import evidence_heads

FULL_CLASS = 10
"""With fewer patients than this, a class counts for less, so that one odd label can't steer the fit."""


@dataclass(frozen=True)
class LabelledSlices:
    features: list[Tensor]
    """For each member, (slices, passes, positions, channels)."""
    labels: Tensor
    """Indices into `samples.CLASS_NAMES`."""
    patients: Tensor
    """A number for each patient."""

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, rows: Tensor) -> "LabelledSlices":
        return LabelledSlices(
            [member[rows] for member in self.features], self.labels[rows], self.patients[rows]
        )

    def logits(self, base: Bundle, weights: Sequence[Tensor]) -> list[Tensor]:
        """Each member's (slices, passes, 5), with `weights` in the place of the bundle's evidence layers."""
        members = []
        for head, weight, features in zip(evidence_heads(base), weights, self.features, strict=True):
            logits = functional_call(head, {"dense.weight": weight}, features.flatten(0, 1).mT[..., None])
            members.append(logits.unflatten(0, features.shape[:2]))
        return members

    def probabilities(self, base: Bundle, weights: Sequence[Tensor]) -> Tensor:
        """(members, slices, 5)."""
        calibration = base.manifest.calibration
        return torch.stack([calibrated(member, calibration).mean(1) for member in self.logits(base, weights)])

    def answers(self, base: Bundle, weights: Sequence[Tensor]) -> Tensor:
        return four_classes(self.probabilities(base, weights)).mean(0).argmax(1)

    def by_class(self, flags: Tensor) -> Tensor:
        """How many slices of each of LABELS are flagged."""
        return torch.bincount(self.labels[flags], minlength=len(LABELS))[: len(LABELS)]

    @cached_property
    def shares(self) -> Tensor:
        """Each slice's weight. Classes count alike, and so do the patients of a class."""
        pairs, pair, slices = self._pairs()
        patients = torch.bincount(pairs[:, 0]).clamp(min=FULL_CLASS)
        shares = 1 / (slices[pair] * patients[self.labels])
        return shares / shares.sum()

    def folds(self, count: int) -> Tensor:
        """Each slice's fold. A patient is in one, and each class is dealt evenly."""
        pairs, _, _ = self._pairs()
        fold_of = torch.zeros(int(self.patients.max()) + 1, dtype=torch.long)
        for turn, patient in enumerate(dict.fromkeys(pairs[:, 1].tolist())):
            fold_of[patient] = turn % count
        return fold_of[self.patients]

    def _pairs(self) -> tuple[Tensor, Tensor, Tensor]:
        """The sorted (label, patient) pairs, each slice's pair, and each pair's number of slices."""
        both = torch.stack([self.labels, self.patients], dim=1)
        return both.unique(dim=0, return_inverse=True, return_counts=True)
