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
from training.samples import Samples

UNFLAGGED_ERRORS = 0.015
"""The share of answers given without review that may be wrong, on the validation patients."""
MISSED = 0.005
"""The share of ill validation slices that may be a plain HC."""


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


def fit_calibration(logits: list[Tensor], labels: NDArray[np.int64]) -> Calibration:
    """The temperature and biases under which the members' mean probability best explains the labels.

    Rare classes count for more than their share, since the data's mix of diseases is no site's.
    """
    weights = torch.from_numpy(np.bincount(labels)[labels] ** -0.5)

    def of(values: NDArray[np.float64]) -> Calibration:
        return Calibration.model_validate({"temperature": np.exp(values[0]), "bias": values[1:].tolist()})

    def cost(values: NDArray[np.float64]) -> float:
        mean = torch.stack([calibrated(member.double(), of(values)).mean(1) for member in logits]).mean(0)
        surprise = -(mean[np.arange(len(labels)), labels] + 1e-6).log()
        prior = (5 * values[0] ** 2 + 10 * np.square(values[1:]).sum()) / len(labels)
        return float((surprise * weights).sum() / weights.sum() + prior)

    return of(minimize(cost, np.zeros(6), bounds=[(-2, 2)] * 6).x.round(4))


def fit_thresholds(prediction: Prediction, labels: NDArray[np.int64]) -> Thresholds:
    """The loosest thresholds that keep validation errors within bounds, and never below the defaults."""
    floor = Thresholds()
    confidence = prediction.probabilities[np.arange(len(labels)), prediction.labels]
    wrong, known = prediction.labels != labels, labels <= HEALTHY_INDEX
    bar = floor.confidence
    while (
        bar < 0.95 and (sure := known & (confidence >= bar)).any() and wrong[sure].mean() > UNFLAGGED_ERRORS
    ):
        bar += 0.01
    ill = prediction.probabilities[labels != HEALTHY_INDEX, HEALTHY_INDEX]
    healthy = np.quantile(ill, 1 - MISSED, method="higher") + 0.001 if ill.size else 1.0
    return Thresholds(
        confidence=round(bar, 2),
        healthy=round(float(np.clip(healthy, max(bar, floor.healthy), 0.99)), 3),
        novelty=round(1.25 * float(np.quantile(prediction.novelty, 0.99)), 3),
    )


def calibrate(bundle: Bundle, validation: Samples, device: torch.device) -> Prediction:
    """Set the bundle's calibration and thresholds, and return its answers on the validation slices."""
    ensemble = Ensemble(bundle, device)
    logits, cam, novelty = ensemble.measure(validation.inputs())
    bundle.manifest.calibration = fit_calibration(logits, validation.labels)
    prediction = ensemble.combine(logits, cam, novelty)
    bundle.manifest.thresholds = fit_thresholds(prediction, validation.labels)
    return prediction
