"""From the trials to a candidate bundle, and what it still knows of the original data."""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from drapnet.labels import LABELS
from drapnet.model.bundle import Bundle
from drapnet.model.heads import HEALTHY_INDEX
from drapnet.model.manifest import Seen
from drapnet.registry.comparison import Recall
from training.retrain.balance import Balance
from training.retrain.features import evidence_heads, evidence_weights
from training.retrain.labelled_slices import LabelledSlices
from training.retrain.memory import remembered
from training.retrain.trials import FOLDS, Trial

HIGHEST_BAR = 0.99


def make_candidate(
    base: Bundle, labelled: LabelledSlices, trials: Sequence[Trial], version: str, seen: Seen
) -> Bundle:
    """Take the trial that did best on the patients it left out. `seen` is where the slices came from."""
    best = min(trials, key=lambda trial: trial.unseen_loss[-1])
    candidate = Bundle(base.manifest.model_copy(deep=True), copy.deepcopy(base.networks), base.memory)
    for head, weight in zip(evidence_heads(candidate), best.weights, strict=True):
        head.dense.weight.data = torch.tensor(weight)
    manifest = candidate.manifest
    manifest.version, manifest.parent = version, base.manifest.version
    manifest.calibration = Balance(base).restored(evidence_weights(candidate)).manifest.calibration
    manifest.thresholds.healthy = _healthy_bar(base, labelled, best)
    manifest.recipe = {"method": "evidence-layers", "freedom": best.name, "folds": FOLDS, **best.restraint}
    manifest.evaluation = {
        "cross_validated_loss": {
            "parent": round(best.unseen_loss[0], 4),
            "own": round(best.unseen_loss[-1], 4),
        },
        "recall": [row.model_dump() for row in _recall(base, candidate)],
        "curves": curves(trials),
    }
    manifest.seen = Seen(
        pictures=sorted({*manifest.seen.pictures, *seen.pictures}),
        patients=manifest.seen.patients,
        keyed_patients=sorted({*manifest.seen.keyed_patients, *seen.keyed_patients}),
    )
    return candidate


def curves(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """In the shape of `runs.Curve`."""
    lines = {
        "Loss on the patients fitted": {trial.name: trial.fitted_loss for trial in trials},
        "Loss on patients left out of the fit": {trial.name: trial.unseen_loss for trial in trials},
    }
    return [
        {
            "title": title,
            "series": {name: [*enumerate(round(y, 4) for y in line)] for name, line in own.items()},
        }
        for title, own in lines.items()
    ]


def _healthy_bar(base: Bundle, labelled: LabelledSlices, trial: Trial) -> float:
    """Raise the bar for a plain HC until no more ill slices pass it than did before. It is never lowered."""
    bar, ill = base.manifest.thresholds.healthy, labelled.labels != HEALTHY_INDEX
    before = labelled.probabilities(base, evidence_weights(base)).mean(0)[ill, HEALTHY_INDEX]
    after = torch.tensor(trial.unseen_healthy)[ill].sort(descending=True).values
    first_to_stop = after[int((before >= bar).sum()) :][:1].sum()
    return max(bar, min(round(float(first_to_stop) + 0.001, 3), HIGHEST_BAR))


def _recall(base: Bundle, candidate: Bundle) -> list[Recall]:
    checked = remembered(base, "checked")
    sizes = checked.by_class(checked.labels >= 0).tolist()
    before, after = (
        checked.by_class(checked.answers(model, evidence_weights(model)) == checked.labels).tolist()
        for model in (base, candidate)
    )
    rows = zip(LABELS, sizes, before, after, strict=True)
    return [
        Recall(label=label, slices=size, parent=was, candidate=now) for label, size, was, now in rows if size
    ]
