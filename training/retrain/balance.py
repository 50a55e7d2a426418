"""Taking a site's mix of diseases back out of a fit."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.heads import CLASSES, HEALTHY_INDEX
from training.retrain.features import evidence_weights
from training.retrain.labelled_slices import LabelledSlices

ROUNDS = 12
ILL = [index for index in range(CLASSES) if index != HEALTHY_INDEX]


class Balance:
    """A site that sees one disease tilts every close call towards it, and so costs the others their cases."""

    def __init__(self, base: Bundle, before: LabelledSlices, after: LabelledSlices | None = None) -> None:
        """The checked slices as the base sees them, and as the new model does if its last block differs."""
        ill = before.labels != HEALTHY_INDEX
        self._base, self._ill = base, (before if after is None else after).subset(ill)
        self._shares = _shares(before.subset(ill), base, evidence_weights(base))

    def restored(self, weights: Sequence[Tensor]) -> Bundle:
        """The base, with biases under which `weights` share the checked ill slices out as it did."""
        bundle = replace(self._base, manifest=self._base.manifest.model_copy())
        calibration = bundle.manifest.calibration
        bias = torch.tensor(calibration.bias)
        for _ in range(ROUNDS):
            bias[ILL] += (self._shares / _shares(self._ill, bundle, weights)).log()
            bundle.manifest.calibration = calibration.model_copy(update={"bias": tuple(bias.tolist())})
        return bundle


def _shares(ill: LabelledSlices, bundle: Bundle, weights: Sequence[Tensor]) -> Tensor:
    diseases = ill.probabilities(bundle, weights).mean(0)[:, ILL] + 1e-12
    return (diseases / diseases.sum(-1, keepdim=True)).mean(0)
