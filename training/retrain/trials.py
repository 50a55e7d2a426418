"""Trying how freely a site's labels may move the model, without a look at the holdout."""

from collections.abc import Callable
from dataclasses import asdict, replace

import torch
from pydantic import BaseModel
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.heads import HEALTHY_INDEX
from drapnet.registry.promotion_gate import FORGETTING
from training.retrain.balance import Balance
from training.retrain.features import evidence_weights
from training.retrain.fit import Restraint, fit, surprise
from training.retrain.labelled_slices import LabelledSlices
from training.retrain.memory import remembered

FREEDOMS = {"Loose": 0.002, "Medium": 0.01, "Firm": 0.05}
"""Values of `Restraint.change`."""
FOLDS = 4
ALLOWED_LOSS = FORGETTING * 2 / 3
"""The first fit that passes a check passes it partly by luck, so the check is stricter than the promise."""
TIGHTENING = 1.7
ROUNDS = 12


class Trial(BaseModel):
    name: str
    restraint: dict[str, float]
    weights: list[list[list[float]]]
    """Each member's evidence layer, fitted on all the labelled slices."""
    fitted_loss: list[float]
    """Before the first step and after each, as a mean over the folds."""
    unseen_loss: list[float]
    """The same, on the patients that each fold left out."""
    unseen_healthy: list[float]
    """Each slice's probability of HC, from the fold that left it out."""


def run_trial(base: Bundle, labelled: LabelledSlices, name: str, tick: Callable[[], object]) -> Trial:
    restraint, weights = _fit_without_forgetting(base, labelled, Restraint(FREEDOMS[name]), tick)
    folds = labelled.folds(FOLDS)
    fitted, unseen = [], []
    for fold in folds.unique():
        losses, answers = _fold(
            base, labelled.subset(folds != fold), labelled.subset(folds == fold), restraint, tick
        )
        fitted.append(losses)
        unseen.append(answers)
    in_order = torch.cat(unseen, dim=1)[:, folds.argsort(stable=True).argsort()]
    return Trial(
        name=name,
        restraint=asdict(restraint),
        weights=[weight.tolist() for weight in weights],
        fitted_loss=torch.stack(fitted).mean(0).tolist(),
        unseen_loss=[float(surprise(step, labelled)) for step in in_order],
        unseen_healthy=in_order[-1, :, HEALTHY_INDEX].tolist(),
    )


def _fold(
    base: Bundle,
    taught: LabelledSlices,
    left_out: LabelledSlices,
    restraint: Restraint,
    tick: Callable[[], object],
) -> tuple[Tensor, Tensor]:
    """At each step, the ensemble's loss on `taught`, and its (slices, 5) probabilities on `left_out`."""
    balance = Balance(base)
    losses, answers = [], []

    def watch(weights: list[Tensor]) -> None:
        model = balance.restored(weights)
        losses.append(surprise(taught.probabilities(model, weights).mean(0), taught))
        answers.append(left_out.probabilities(model, weights).mean(0))
        tick()

    fit(base, taught, restraint, watch)
    return torch.stack(losses), torch.stack(answers)


def _fit_without_forgetting(
    base: Bundle, labelled: LabelledSlices, restraint: Restraint, tick: Callable[[], object]
) -> tuple[Restraint, list[Tensor]]:
    """Raise the price of whichever margin gives way, until every class of the checked slices holds."""
    checked, balance = remembered(base, "checked"), Balance(base)
    labels, before = checked.labels, checked.answers(base, evidence_weights(base))
    allowed = (ALLOWED_LOSS * checked.by_class(labels >= 0)).clamp(min=1)
    for rounds_left in reversed(range(ROUNDS)):
        weights = fit(base, labelled, restraint, lambda _: tick())
        after = checked.answers(balance.restored(weights), weights)
        forgotten = checked.by_class(before == labels) - checked.by_class(after == labels) > allowed
        if not forgotten.any() or not rounds_left:
            break
        lost = torch.isin(labels, forgotten.nonzero()) & (before == labels) & (after != labels)
        about_illness = (labels == HEALTHY_INDEX) | (after == HEALTHY_INDEX)
        if (lost & about_illness).any():
            restraint = replace(restraint, illness=restraint.illness * TIGHTENING)
        if (lost & ~about_illness).any():
            restraint = replace(restraint, disease=restraint.disease * TIGHTENING)
    return restraint, weights
