"""Trying how freely a site's labels may move the model, without a look at the holdout."""

from collections.abc import Callable
from dataclasses import asdict, replace

import torch
from pydantic import BaseModel
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.heads import HEALTHY_INDEX
from training.retrain.balance import Balance
from training.retrain.fit import Restraint, fit, surprise
from training.retrain.forgetting import Check
from training.retrain.labelled_slices import LabelledSlices
from training.retrain.memory import remembered

FREEDOMS = {"Loose": 0.0005, "Medium": 0.005, "Firm": 0.05}
"""Values of `Restraint.change`."""
FOLDS = 4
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
    unseen_logits: list[list[list[list[float]]]]
    """Each member's (slices, passes, 5), from the fold that left the slice out."""
    forgets: bool
    """Whether even its tightest fit lost too many of the remembered slices."""
    last_layers: list[list[list[float]]] = []
    """Each member's last kernel and offsets, flattened, where the trial tuned them."""


def run_trial(base: Bundle, labelled: LabelledSlices, name: str, tick: Callable[[], object]) -> Trial:
    balance = Balance(base, remembered(base, "checked"))
    restraint, weights, forgets = _fit_without_forgetting(base, labelled, Restraint(FREEDOMS[name]), tick)
    folds = labelled.folds(FOLDS)
    fitted, unseen, logits = [], [], []
    for fold in folds.unique():
        taught, left_out = labelled.subset(folds != fold), labelled.subset(folds == fold)
        steps: list[list[Tensor]] = []
        logits.append(left_out.logits(base, fit(base, taught, restraint, steps.append)))
        models = [(balance.restored(step), step) for step in steps]
        fitted.append(torch.stack([surprise(taught.probabilities(*one).mean(0), taught) for one in models]))
        unseen.append(torch.stack([left_out.probabilities(*one).mean(0) for one in models]))
        tick()
    order = folds.argsort(stable=True).argsort()
    return Trial(
        name=name,
        restraint=asdict(restraint),
        weights=[weight.tolist() for weight in weights],
        fitted_loss=torch.stack(fitted).mean(0).tolist(),
        unseen_loss=[float(surprise(step, labelled)) for step in torch.cat(unseen, dim=1)[:, order]],
        unseen_logits=[torch.cat(member)[order].tolist() for member in zip(*logits, strict=True)],
        forgets=forgets,
    )


def _fit_without_forgetting(
    base: Bundle, labelled: LabelledSlices, restraint: Restraint, tick: Callable[[], object]
) -> tuple[Restraint, list[Tensor], bool]:
    """Raise the price of whichever margin gives way, until every class of the checked slices holds."""
    checked = remembered(base, "checked")
    check, balance, labels = Check(base, checked), Balance(base, checked), checked.labels
    for rounds_left in reversed(range(ROUNDS)):
        weights = fit(base, labelled, restraint, lambda _: tick())
        model = balance.restored(weights)
        forgotten = check.forgotten(model, weights)
        if not forgotten.any() or not rounds_left:
            break
        after = checked.answers(model, weights)
        lost = torch.isin(labels, forgotten.nonzero()) & (check.before == labels) & (after != labels)
        about_illness = (labels == HEALTHY_INDEX) | (after == HEALTHY_INDEX)
        if (lost & about_illness).any():
            restraint = replace(restraint, illness=restraint.illness * TIGHTENING)
        if (lost & ~about_illness).any():
            restraint = replace(restraint, disease=restraint.disease * TIGHTENING)
    return restraint, weights, bool(forgotten.any())
