"""From the trials to a candidate bundle, and what it still knows of the original data."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from drapnet.model.bundle import Bundle
from drapnet.model.manifest import Seen
from training.retrain import fit, last_block
from training.retrain.balance import Balance
from training.retrain.features import evidence_heads, evidence_weights
from training.retrain.forgetting import Check
from training.retrain.memory import remembered
from training.retrain.outlines import TaughtOutliner
from training.retrain.site_calibration import fit_site_calibration, site_thresholds
from training.retrain.site_slices import SiteSlices
from training.retrain.trials import FOLDS, FREEDOMS, Trial, run_trial


def planned_trials(
    base: Bundle, site: SiteSlices, tick: Callable[[], object]
) -> dict[str, Callable[[], Trial]]:
    """By name. The last block is tried where its windows were read."""
    plans = {name: partial(run_trial, base, site.features, name, tick) for name in FREEDOMS}
    if site.windows.features[0].numel():
        plans[last_block.NAME] = partial(last_block.run_block_trial, base, site.windows, tick)
    return {**plans}


def make_candidate(
    base: Bundle, site: SiteSlices, trials: Sequence[Trial], version: str, seen: Seen
) -> Bundle:
    """Take the trial that did best on the patients it left out. `seen` is where the slices came from."""
    best = min(trials, key=lambda trial: (trial.forgets, trial.unseen_loss[-1]))
    candidate, check = _fitted(base, best)
    logits = [torch.tensor(member) for member in best.unseen_logits]
    fit_site_calibration(candidate, site, logits, check)
    manifest = candidate.manifest
    manifest.version, manifest.parent = version, base.manifest.version
    manifest.thresholds = site_thresholds(base, candidate, site, logits)
    method = "last-block" if best.last_layers else "evidence-layers"
    manifest.recipe = {"method": method, "freedom": best.name, "folds": FOLDS, **best.restraint}
    manifest.evaluation = {
        "cross_validated_loss": {
            "parent": round(best.unseen_loss[0], 4),
            "own": round(best.unseen_loss[-1], 4),
        },
        "recall": [row.model_dump() for row in check.recall(candidate)],
        "curves": curves(trials),
    }
    manifest.seen = Seen(
        pictures=sorted({*manifest.seen.pictures, *seen.pictures}),
        patients=manifest.seen.patients,
        keyed_patients=sorted({*manifest.seen.keyed_patients, *seen.keyed_patients}),
    )
    return candidate


def add_outliner(candidate: Bundle, taught: TaughtOutliner) -> None:
    candidate.outliner = taught.outliner or candidate.outliner
    candidate.manifest.recipe["own_outliner"] = taught.outliner is not None
    candidate.manifest.evaluation["outline_dice"] = dict(zip(("parent", "own"), taught.dice, strict=True))


def _fitted(base: Bundle, trial: Trial) -> tuple[Bundle, Check]:
    model = replace(base, networks=copy.deepcopy(base.networks))
    for head, weight in zip(evidence_heads(model), trial.weights, strict=True):
        head.dense.weight.data = torch.tensor(weight)
    if trial.last_layers:
        last_block.set_last_layers(model, trial.last_layers)
        # The remembered features are those of the old last block.
        model = replace(last_block.balanced(base, model), memory={})
        check = last_block.check_of(base, model)
    else:
        checked = remembered(base, "checked")
        model.manifest = Balance(base, checked).restored(evidence_weights(model)).manifest
        check = Check(base, checked)
    return replace(model, manifest=model.manifest.model_copy(deep=True)), check


def curves(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """In the shape of `runs.Curve`."""
    lines = {
        "Loss on the patients fitted": {trial.name: trial.fitted_loss for trial in trials},
        "Loss on patients left out of the fit": {trial.name: trial.unseen_loss for trial in trials},
    }
    return [
        {"title": title, "series": {name: _points(line) for name, line in own.items()}}
        for title, own in lines.items()
    ]


def _points(losses: list[float]) -> list[tuple[int, float]]:
    """A trial that was measured only at its start and its end spans the same steps."""
    return [(index * fit.STEPS // (len(losses) - 1), round(loss, 4)) for index, loss in enumerate(losses)]
