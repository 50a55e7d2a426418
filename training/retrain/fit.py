"""Fitting the evidence layers to a site's slices, while remembered slices keep their margins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from drapnet.model.bundle import Bundle
from drapnet.model.heads import CLASSES, HEALTHY_INDEX
from training.retrain.features import evidence_weights
from training.retrain.labelled_slices import LabelledSlices
from training.retrain.memory import remembered

STEPS = 8
ITERATIONS = 3
"""Of L-BFGS, in each step."""
OWN_PACE = 0.3
"""How fast one disease's evidence moves, against the move that all share. Most of what differs at a new
site is what healthy lung looks like, and a shared move carries that over to diseases it has not seen."""
TINY = 1e-12


@dataclass(frozen=True)
class Restraint:
    change: float
    """The price of a change in the evidence, at any position of any slice."""
    illness: float = 0.02
    """The price of a remembered slice's lost margin between ill and healthy."""
    disease: float = 0.3
    """The price of any change in its margin between two diseases. One disease's gain is another's loss."""


def surprise(probabilities: Tensor, labelled: LabelledSlices) -> Tensor:
    """The cross-entropy of (..., slices, 5) probabilities, with patients and classes evened out."""
    true = probabilities[..., torch.arange(len(labelled)), labelled.labels]
    return (-(true + TINY).log() @ labelled.shares).mean()


class Rehearsal:
    """The cost of what new weights do to the remembered slices' margins."""

    def __init__(self, base: Bundle, restraint: Restraint) -> None:
        self._base, self._slices = base, remembered(base, "rehearsed")
        labels = self._slices.labels
        before = self._slices.probabilities(base, evidence_weights(base))
        self._margins = self._margins_of(before)
        rivals = (before + TINY) * (1 - functional.one_hot(labels, CLASSES))
        about_illness = (labels[:, None] == HEALTHY_INDEX) | (torch.arange(CLASSES) == HEALTHY_INDEX)
        self._about_illness = about_illness
        prices = torch.where(about_illness, restraint.illness, restraint.disease)
        evened = 1 / (torch.bincount(labels)[labels, None] * len(labels.unique()))
        self._prices = rivals / rivals.sum(-1, keepdim=True) * prices * evened

    def _margins_of(self, probabilities: Tensor) -> Tensor:
        logs, labels = (probabilities + TINY).log(), self._slices.labels
        return logs[:, torch.arange(len(labels)), labels, None] - logs

    def __call__(self, weights: Sequence[Tensor]) -> Tensor:
        lost = self._margins - self._margins_of(self._slices.probabilities(self._base, weights))
        lost = torch.where(self._about_illness, lost.relu(), lost)
        return (lost.square() * self._prices).sum() / len(weights)


def fit(
    base: Bundle, labelled: LabelledSlices, restraint: Restraint, watch: Callable[[list[Tensor]], object]
) -> list[Tensor]:
    """New (4, channels) weights for each member. `watch` sees them before the first step and after each."""
    start, rehearsal = evidence_weights(base), Rehearsal(base, restraint)
    metrics = [_metric(base.memory[f"moments.{member}"]) for member in range(len(start))]
    bases = [_basis(metric, own, restraint) for metric, own in zip(metrics, labelled.features, strict=True)]
    free = [torch.zeros(1 + len(weight), weight.shape[1], requires_grad=True) for weight in start]
    pace = torch.tensor([1.0] + [OWN_PACE] * len(start[0]))[:, None]
    optimiser = torch.optim.LBFGS(free, max_iter=ITERATIONS, max_eval=20, line_search_fn="strong_wolfe")

    def moves() -> list[Tensor]:
        """The first row is shared, and the others are each disease's own."""
        return [pace * values @ basis for values, basis in zip(free, bases, strict=True)]

    def moved(by: list[Tensor]) -> list[Tensor]:
        return [weight + move[:1] + move[1:] for weight, move in zip(start, by, strict=True)]

    def cost() -> Tensor:
        optimiser.zero_grad()
        weights = moved(by := moves())
        change = torch.stack([(move @ metric * move).sum() for move, metric in zip(by, metrics, strict=True)])
        loss = surprise(labelled.probabilities(base, weights), labelled)
        total = len(start) * (loss + rehearsal(weights) + restraint.change * change.mean())
        total.backward()
        return total.detach()

    watch(fitted := start)
    for _ in range(STEPS):
        optimiser.step(cost)
        watch(fitted := [weight.detach() for weight in moved(moves())])
    return fitted


def _metric(moments: Tensor) -> Tensor:
    """The original data's second moments, with a floor for the directions that it never took."""
    return moments + (moments.diagonal().mean() + TINY) * torch.eye(len(moments))


def _basis(metric: Tensor, features: Tensor, restraint: Restraint) -> Tensor:
    """Axes along which the cost curves about equally, so that a few steps are enough."""
    positions = features.flatten(0, 2)
    curvature = (restraint.change + 0.01) * metric + 0.05 * positions.T @ positions / len(positions)
    values, axes = torch.linalg.eigh(curvature)
    return (axes / values.clamp(min=TINY).sqrt()).T
