"""What a bundle keeps of its training data, so that a site can retrain it without forgetting.

It keeps no picture. A remembered slice is a few of each member's last feature vectors, at 8 bits and with
no word of where they lay. Some slices also keep the windows behind a few of those vectors, at about 4 bits.
The rest is one second-moment matrix for each member.
"""

import numpy as np
import torch
from imagecodecs import zstd_decode, zstd_encode
from numpy.typing import NDArray
from torch import Tensor

from drapnet.model.bundle import Bundle
from drapnet.model.heads import HEALTHY_INDEX
from training.retrain.features import Trunks, evidence_heads
from training.retrain.labelled_slices import LabelledSlices
from training.retrain.windows import has_tunable_block
from training.samples import Samples

FORMAT = 2
REHEARSED_PER_CLASS = 280
CHECKED_PER_CLASS = 170
RUNNERS_UP = 4
"""Positions kept beyond those that set a logit, since other weights may put them on top."""
CHUNK = 64
WINDOWS = 4
WINDOWED_PER_CLASS = {"rehearsed": 60, "checked": 100}
COARSE = 8
"""A remembered window keeps only every eighth level, so that it compresses well."""


@torch.no_grad()
def remember(bundle: Bundle, samples: Samples, validation: Samples) -> dict[str, Tensor]:
    """The tensors of `Bundle.memory`. A model with a dense head can't be retrained, and keeps none.

    A retraining rehearses `samples`. It measures forgetting on `validation`, because slices that the
    model was trained on lie too far from its boundaries to show that those have moved.
    """
    heads = evidence_heads(bundle)
    if not heads:
        return {}
    trunks = Trunks(bundle, heads[0].dense.weight.device)
    memory = {"format": torch.tensor(FORMAT), **remember_windows(bundle, samples, validation)}
    cases = _without_clear_slices(validation)
    parts = {
        "rehearsed": samples.subset(_spread_over_patients(samples, REHEARSED_PER_CLASS)),
        "checked": cases.subset(_spread_over_patients(cases, CHECKED_PER_CLASS)),
    }
    for name, chosen in parts.items():
        kept: list[list[Tensor]] = [[] for _ in heads]
        moments = [torch.zeros(head.dense.in_features, head.dense.in_features) for head in heads]
        for start in range(0, len(chosen), CHUNK):
            views = trunks.views(chosen.subset(slice(start, start + CHUNK)).inputs())
            for member, (features, _, _) in enumerate(views):
                kept[member].append(features[:, :, : heads[member].top + RUNNERS_UP].clone())
                positions = features.flatten(0, 2)
                moments[member] += positions.T @ positions * (len(features) / len(positions) / len(chosen))
        memory[f"{name}.labels"] = torch.from_numpy(chosen.labels)
        for member, features in enumerate(map(torch.cat, kept)):
            step = features.amax((0, 1, 2)).clamp(min=1e-6) / 255
            memory[f"{name}.levels.{member}"] = (features / step).round().to(torch.uint8)
            memory[f"{name}.step.{member}"] = step
            memory.setdefault(f"moments.{member}", moments[member])
    return memory


def remember_windows(bundle: Bundle, samples: Samples, validation: Samples) -> dict[str, Tensor]:
    """The part of the memory with which a site can tune the last convolutions."""
    if not has_tunable_block(bundle):
        return {}
    trunks, memory = Trunks(bundle, evidence_heads(bundle)[0].dense.weight.device, WINDOWS), {}
    for name, own in (("rehearsed", samples), ("checked", _without_clear_slices(validation))):
        chosen = own.subset(_spread_over_patients(own, WINDOWED_PER_CLASS[name]))
        memory[f"{name}.windows.labels"] = torch.from_numpy(chosen.labels)
        for member, view in enumerate(trunks.views(chosen.inputs())):
            levels = (view.windows / COARSE).round().clamp(max=255 // COARSE).to(torch.uint8)
            packed = np.frombuffer(zstd_encode(levels.numpy().tobytes(), level=1), np.uint8)
            memory[f"{name}.windows.{member}"] = torch.from_numpy(packed.copy())
            memory[f"{name}.windows.shape.{member}"] = torch.tensor(levels.shape)
    return memory


def has_windows(bundle: Bundle) -> bool:
    return "checked.windows.labels" in bundle.memory


def remembered_windows(bundle: Bundle, part: str) -> LabelledSlices:
    """Like `remembered`, with windows in the place of features."""
    memory, windows = bundle.memory, []
    for member in range(len(bundle.networks)):
        levels = np.frombuffer(zstd_decode(memory[f"{part}.windows.{member}"].numpy().tobytes()), np.uint8)
        windows.append(
            torch.from_numpy(levels * COARSE).view(memory[f"{part}.windows.shape.{member}"].tolist())
        )
    return LabelledSlices(windows, memory[f"{part}.windows.labels"], torch.arange(len(windows[0])))


def has_memory(bundle: Bundle) -> bool:
    return "format" in bundle.memory and int(bundle.memory["format"]) == FORMAT


def remembered(bundle: Bundle, part: str) -> LabelledSlices:
    """The `rehearsed` or the `checked` slices. Each stands for a patient of its own."""
    memory, members = bundle.memory, range(len(bundle.networks))
    features = [memory[f"{part}.levels.{member}"] * memory[f"{part}.step.{member}"] for member in members]
    return LabelledSlices(features, memory[f"{part}.labels"], torch.arange(len(features[0])))


def _without_clear_slices(samples: Samples) -> Samples:
    """A lesion-free slice of an ill patient is no HC case, and is no measure of how those fare."""
    healthy = samples.labels == HEALTHY_INDEX
    return samples.subset(~(healthy & np.isin(samples.patients, samples.patients[~healthy])))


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
