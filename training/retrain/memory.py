"""What a bundle keeps of its training data, so that a site can retrain it without forgetting.

It keeps no picture. A remembered slice is four averaged feature vectors for each member, with no
position; the rest is one second-moment matrix for each member.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.heads import EvidenceHead
from training.retrain.features import Trunks, evidence_heads
from training.samples import Samples

FORMAT = 1
SLICES_PER_CLASS = 350
CHUNK = 64


@torch.no_grad()
def remember(bundle: Bundle, samples: Samples) -> dict[str, Tensor]:
    """The tensors of `Bundle.memory`. A model with a dense head can't be retrained, and keeps none."""
    heads = evidence_heads(bundle)
    if not heads:
        return {}
    chosen = samples.subset(_spread_over_patients(samples))
    trunks = Trunks(bundle, heads[0].dense.weight.device)
    peaks: list[list[Tensor]] = [[] for _ in heads]
    moments = [torch.zeros(head.dense.in_features, head.dense.in_features) for head in heads]
    for start in range(0, len(chosen), CHUNK):
        part = trunks.features(chosen.subset(slice(start, start + CHUNK)).inputs())
        for member, (head, features) in enumerate(zip(heads, part, strict=True)):
            peaks[member].append(_peaks(head, features))
            positions = features.flatten(0, 2)
            moments[member] += positions.T @ positions * len(features) / len(positions) / len(chosen)
    memory = {"format": torch.tensor(FORMAT), "labels": torch.from_numpy(chosen.labels)}
    for member in range(len(heads)):
        memory[f"peaks.{member}"] = torch.cat(peaks[member]).half()
        memory[f"moments.{member}"] = moments[member]
    return memory


def _spread_over_patients(samples: Samples) -> NDArray[np.intp]:
    """Of each class, every patient's first slice comes before anyone's second. The order tells no patient."""
    random = np.random.default_rng(0)
    shuffled = random.permutation(len(samples))
    turn = np.zeros(len(samples), np.intp)
    for patient in np.unique(samples.patients):
        own = shuffled[samples.patients[shuffled] == patient]
        turn[own] = np.arange(len(own))
    ordered = shuffled[np.argsort(turn[shuffled], kind="stable")]
    by_class = [ordered[samples.labels[ordered] == label] for label in np.unique(samples.labels)]
    return random.permutation(np.concatenate([rows[:SLICES_PER_CLASS] for rows in by_class]))


def _peaks(head: EvidenceHead, features: Tensor) -> Tensor:
    """(slices, 4, channels): for each disease, the mean feature of the positions that set its logit."""
    evidence = features @ head.dense.weight.cpu().T
    top = evidence.topk(min(head.top, evidence.shape[2]), dim=2).indices
    chosen = torch.zeros_like(evidence).scatter(2, top, 1 / top.shape[2])
    return (chosen.mT @ features).mean(1)
