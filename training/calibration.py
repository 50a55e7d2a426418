"""Making a trained ensemble's probabilities honest, and setting when it asks for review."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble, Prediction, calibrated
from drapnet.model.heads import HEALTHY_INDEX
from drapnet.model.manifest import Calibration, Thresholds
from drapnet.model.networks import Network
from drapnet.model.uncertainty import review_codes
from training.samples import Samples

UNFLAGGED_ERRORS = 0.02
"""The share of answers given without review that may be wrong, on the validation patients."""
MISSED = 0.005
"""The share of ill validation slices that may be a plain HC."""
STIFFNESS = np.array([3, 3, 10, 10, 10, 0.5, 10])
"""How firmly the two log temperatures and five biases are held at zero, against a small validation set."""


@torch.no_grad()
def learn_familiar(network: Network, samples: Samples) -> None:
    """Record where the training slices lie among the network's features, for `Network.novelty`."""
    device, regions = network.feature_mean.device, network.served_regions()[:1]
    parts = torch.from_numpy(samples.inputs())[:, None].split(16)
    features = torch.cat([network.run(part.to(device), regions)[0].features.mean((2, 3)) for part in parts])
    variances, axes = torch.linalg.eigh(features.T.double().cov())
    # The floor keeps a direction that hardly varies in training from making every new scanner unfamiliar.
    whitening = (axes / (variances + 0.05 * variances.mean() + 1e-12).sqrt()).float()
    spread = ((features - features.mean(0)) @ whitening).square().mean().sqrt()
    network.feature_mean.copy_(features.mean(0))
    network.feature_whitening.copy_(whitening / spread.clamp(min=1e-6))


def fit_calibration(logits: list[Tensor], labels: NDArray[np.int64], caution: float) -> Calibration:
    """The temperature and biases under which the members' mean probability best explains the labels.

    Rare classes count for more than their share, since the data's mix of diseases is no site's. Ill
    slices count `caution` times more.
    """
    weights = torch.from_numpy(
        np.bincount(labels)[labels] ** -0.5 * np.where(labels == HEALTHY_INDEX, 1, caution)
    )
    return best_calibration(logits, labels, weights, Calibration())


def best_calibration(
    logits: list[Tensor], labels: NDArray[np.int64], weights: Tensor, start: Calibration
) -> Calibration:
    """With a weight for each slice. The fewer the slices, the nearer it stays to `start`."""

    def of(values: NDArray[np.float64]) -> Calibration:
        among, healthy = (np.exp(values[:2]) * [start.temperature, start.healthy_temperature]).tolist()
        bias = tuple((values[2:] + start.bias).tolist())
        return Calibration(temperature=among, healthy_temperature=healthy, bias=bias)

    def cost(values: NDArray[np.float64]) -> float:
        mean = torch.stack([calibrated(member.double(), of(values)).mean(1) for member in logits]).mean(0)
        surprise = -(mean[np.arange(len(labels)), labels] + 1e-6).log()
        prior = (STIFFNESS * np.square(values)).sum() / len(labels)
        return float((surprise * weights).sum() / weights.sum() + prior)

    return of(minimize(cost, np.zeros(7), bounds=[(-3, 3)] * 7).x)


def fit_thresholds(prediction: Prediction, labels: NDArray[np.int64]) -> Thresholds:
    """The loosest thresholds that keep validation errors within bounds, and never below the defaults."""
    floor = Thresholds()
    ill = prediction.probabilities[labels != HEALTHY_INDEX, HEALTHY_INDEX]
    healthy = np.quantile(ill, 1 - MISSED, method="higher") + 0.001 if ill.size else 1.0
    found = Thresholds(
        healthy=round(float(np.clip(healthy, floor.healthy, 0.99)), 3),
        novelty=round(1.25 * float(np.quantile(prediction.novelty, 0.99)), 3),
    )
    known = np.flatnonzero(labels <= HEALTHY_INDEX).tolist()
    while found.confidence < 0.99:
        plain = [index for index in known if not review_codes(prediction, index, found)]
        if (prediction.labels[plain] != labels[plain]).sum() <= UNFLAGGED_ERRORS * len(plain):
            break
        found.confidence = round(found.confidence + 0.01, 2)
    return found


def calibrate(bundle: Bundle, validation: Samples, caution: float, device: torch.device) -> Prediction:
    """Set the bundle's calibration and thresholds, and return its answers on the validation slices."""
    ensemble = Ensemble(bundle, device)
    logits, cam, novelty = ensemble.measure(validation.inputs())
    bundle.manifest.calibration = fit_calibration(logits, validation.labels, caution)
    prediction = ensemble.combine(logits, cam, novelty)
    bundle.manifest.thresholds = fit_thresholds(prediction, validation.labels)
    return prediction
