"""A candidate's calibration and thresholds, from its answers on patients that each fit had left out."""

import torch
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble, calibrated
from drapnet.model.grid import HEAT_GRID
from drapnet.model.heads import HEALTHY_INDEX
from drapnet.model.manifest import Calibration, Thresholds
from training.calibration import best_calibration, fit_thresholds
from training.retrain.features import evidence_weights
from training.retrain.forgetting import Check
from training.retrain.site_slices import VIEWS, SiteSlices

HIGHEST_BAR = 0.99
MOST_NOVELTY = 2.0
"""How many times its parent's limit of novelty a candidate may have."""


def fit_site_calibration(candidate: Bundle, site: SiteSlices, logits: list[Tensor], check: Check) -> None:
    """Move the candidate's calibration as far towards the site's best as it can go without forgetting."""
    manifest, slices = candidate.manifest, site.features
    start = manifest.calibration
    best = best_calibration(
        [member[::VIEWS] for member in logits], slices.labels[::VIEWS].numpy(), slices.shares[::VIEWS], start
    )
    for temperatures, biases in ((1, 1), (1, 0.5), (1, 0), (0.5, 0)):
        manifest.calibration = _between(start, best, temperatures, biases)
        if not check.forgotten(candidate, evidence_weights(candidate)).any():
            return
    manifest.calibration = start


def _between(start: Calibration, end: Calibration, temperatures: float, biases: float) -> Calibration:
    return Calibration(
        temperature=start.temperature * (end.temperature / start.temperature) ** temperatures,
        healthy_temperature=start.healthy_temperature
        * (end.healthy_temperature / start.healthy_temperature) ** temperatures,
        bias=tuple(old + biases * (new - old) for old, new in zip(start.bias, end.bias, strict=True)),
    )


def site_thresholds(base: Bundle, candidate: Bundle, site: SiteSlices, logits: list[Tensor]) -> Thresholds:
    """A scanner that the model has now learnt from is no longer unfamiliar."""
    old, labels = base.manifest.thresholds, site.features.labels
    no_heat = torch.zeros(len(labels), HEALTHY_INDEX, HEAT_GRID, HEAT_GRID)
    fitted = fit_thresholds(Ensemble(candidate, "cpu").combine(logits, no_heat, site.novelty), labels.numpy())
    changes = {
        "confidence": fitted.confidence,
        "healthy": _healthy_bar(base, candidate, site, logits),
        "novelty": min(max(fitted.novelty, old.novelty), MOST_NOVELTY * old.novelty),
    }
    return old.model_copy(update=changes)


def _healthy_bar(base: Bundle, candidate: Bundle, site: SiteSlices, logits: list[Tensor]) -> float:
    """Raise the bar for a clear slice until no more ill ones pass it than did before. It is never lowered."""
    bar, ill = base.manifest.thresholds.healthy, site.features.labels != HEALTHY_INDEX
    before = site.features.probabilities(base, evidence_weights(base)).mean(0)[ill, HEALTHY_INDEX]
    members = [calibrated(member, candidate.manifest.calibration).mean(1) for member in logits]
    after = torch.stack(members).mean(0)[ill, HEALTHY_INDEX].sort(descending=True).values
    first_to_stop = after[int((before >= bar).sum()) :][:1].sum()
    return max(bar, min(round(float(first_to_stop) + 0.001, 3), HIGHEST_BAR))
