"""What a bundle keeps of its training data, so that a site can retrain it without forgetting.

It keeps no picture. A remembered slice is four averaged feature vectors for each member, with no
position; the rest is one second-moment matrix for each member.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import calibrated, four_classes
from drapnet.model.heads import OTHER_INDEX, RESTING_EVIDENCE, EvidenceHead, with_healthy
from training.retrain.features import Trunks, evidence_heads
from training.samples import Samples

FORMAT = 1
REHEARSED_PER_CLASS = 280
CHECKED_PER_CLASS = 170
CHUNK = 64


@torch.no_grad()
def remember(bundle: Bundle, samples: Samples, validation: Samples | None = None) -> dict[str, Tensor]:
    """The tensors of `Bundle.memory`. A model with a dense head can't be retrained, and keeps none.

    A retraining rehearses `samples`. It measures forgetting on `validation`, because slices that the
    model was trained on lie too far from its boundaries to show that those have moved.
    """
    heads = evidence_heads(bundle)
    if not heads:
        return {}
    trunks = Trunks(bundle, heads[0].dense.weight.device)
    memory = {"format": torch.tensor(FORMAT)}
    parts = {
        "rehearsed": samples.subset(_spread_over_patients(samples, REHEARSED_PER_CLASS)),
        "checked": (validation or samples).subset(
            _spread_over_patients(validation or samples, CHECKED_PER_CLASS)
        ),
    }
    for name, chosen in parts.items():
        peaks: list[list[Tensor]] = [[] for _ in heads]
        moments = [torch.zeros(head.dense.in_features, head.dense.in_features) for head in heads]
        for start in range(0, len(chosen), CHUNK):
            chunk = trunks.features(chosen.subset(slice(start, start + CHUNK)).inputs())
            for member, (head, features) in enumerate(zip(heads, chunk, strict=True)):
                peaks[member].append(_peaks(head, features))
                positions = features.flatten(0, 2)
                moments[member] += positions.T @ positions * (len(features) / len(positions) / len(chosen))
        memory[f"{name}.labels"] = torch.from_numpy(chosen.labels)
        for member in range(len(heads)):
            memory[f"{name}.peaks.{member}"] = torch.cat(peaks[member]).half()
            memory.setdefault(f"moments.{member}", moments[member])
    return memory


def _spread_over_patients(samples: Samples, per_class: int) -> NDArray[np.intp]:
    """Of each class, every patient's first slice comes before anyone's second. The order tells no patient."""
    random = np.random.default_rng(0)
    shuffled = random.permutation(len(samples))
    turn = np.zeros(len(samples), np.intp)
    for patient in np.unique(samples.patients):
        own = shuffled[samples.patients[shuffled] == patient]
        turn[own] = np.arange(len(own))
    ordered = shuffled[np.argsort(turn[shuffled], kind="stable")]
    by_class = [ordered[samples.labels[ordered] == label] for label in np.unique(samples.labels)]
    return random.permutation(np.concatenate([rows[:per_class] for rows in by_class]))


def _peaks(head: EvidenceHead, features: Tensor) -> Tensor:
    """(slices, 4, channels): for each disease, the mean feature of the positions that set its logit."""
    evidence = features @ head.dense.weight.cpu().T
    top = evidence.topk(min(head.top, evidence.shape[2]), dim=2).indices
    chosen = torch.zeros_like(evidence).scatter(2, top, 1 / top.shape[2])
    return (chosen.mT @ features).mean(1)


def has_memory(bundle: Bundle) -> bool:
    return "checked.labels" in bundle.memory and int(bundle.memory["format"]) == FORMAT


class Remembered:
    """One part of a bundle's memory, `rehearsed` or `checked`, as other evidence layers would read it."""

    def __init__(self, bundle: Bundle, part: str) -> None:
        self.labels = bundle.memory[f"{part}.labels"]
        self.peaks = [bundle.memory[f"{part}.peaks.{n}"].float() for n in range(len(bundle.networks))]
        self._calibration = bundle.manifest.calibration

    def probabilities(self, weights: Sequence[Tensor]) -> Tensor:
        """(members, slices, 5). Under other weights, any of a slice's four peaks may be a disease's top."""
        evidence = [(peaks @ own.T).amax(1) for peaks, own in zip(self.peaks, weights, strict=True)]
        logits = torch.stack([with_healthy(one + RESTING_EVIDENCE) for one in evidence])
        return calibrated(logits, self._calibration)

    def answers(self, weights: Sequence[Tensor]) -> Tensor:
        return four_classes(self.probabilities(weights)).mean(0).argmax(1)

    def by_class(self, flags: Tensor) -> Tensor:
        """How many slices of each of LABELS are flagged."""
        return torch.bincount(self.labels[flags], minlength=OTHER_INDEX)[:OTHER_INDEX]
