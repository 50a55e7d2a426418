"""Preprocessed, labelled slices, as training holds them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drapnet.imaging.preprocess import Prepared
from drapnet.imaging.resampling import resized
from drapnet.labels import CLEAR, HEALTHY, LABELS, OTHER

CLASS_NAMES = (*LABELS, OTHER)
CLASS_OF = {name: index for index, name in enumerate(CLASS_NAMES)} | {CLEAR: LABELS.index(HEALTHY)}


@dataclass(frozen=True)
class Samples:
    images: NDArray[np.uint8]
    """(N, size, size): `Prepared.image` times 255."""
    labels: NDArray[np.int64]
    """Indices into CLASS_NAMES. A `clear` slice counts as HC."""
    patients: NDArray[np.str_]
    sources: NDArray[np.str_]
    lungs: NDArray[np.uint8]
    """(N, size, size), 0 or 255."""
    lesions: NDArray[np.uint8]
    """(N, size, size), 0 to 255."""
    marked: NDArray[np.float32]
    """How far `lesions` can be trusted: 1 for a reader's mask or a healthy slice, 0 where there is none."""

    @classmethod
    def of(cls, images: NDArray[np.uint8], labels: ArrayLike, patients: ArrayLike) -> "Samples":
        """Samples with no masks, all from one source."""
        classes = np.asarray(labels, np.int64)
        blank = np.zeros_like(images)
        marked = (classes == CLASS_OF[HEALTHY]).astype(np.float32)
        return cls(images, classes, np.asarray(patients, str), np.full(len(images), ""), blank, blank, marked)

    @classmethod
    def joined(cls, samples: Sequence["Samples"]) -> "Samples":
        arrays = [one.arrays() for one in samples]
        return cls(**{name: np.concatenate([one[name] for one in arrays]) for name in arrays[0]})

    def __len__(self) -> int:
        return len(self.labels)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def subset(self, index: NDArray[Any] | slice) -> "Samples":
        return Samples(**{name: array[index] for name, array in self.arrays().items()})

    def inputs(self) -> NDArray[np.float32]:
        """The images exactly as `prepare` gave them."""
        return self.images.astype(np.float32) / np.float32(255)


def sample_of(
    prepared: Prepared, label: str, patient: str, source: str = "", lesions: NDArray[np.bool_] | None = None
) -> Samples:
    """One slice. `lesions` is a reader's mask at the size of the whole picture."""
    mask = np.zeros_like(prepared.lungs, np.uint8)
    if lesions is not None:
        cropped = resized(lesions[prepared.crop.region].astype(np.float32), len(mask))
        mask = (cropped.clip(0, 1) * 255).round().astype(np.uint8)
    return Samples(
        images=(prepared.image[None] * 255).round().astype(np.uint8),
        labels=np.array([CLASS_OF[label]], np.int64),
        patients=np.array([patient]),
        sources=np.array([source]),
        lungs=(prepared.lungs | (mask > 127))[None] * np.uint8(255),
        lesions=mask[None],
        marked=np.array([label in (HEALTHY, CLEAR) or mask.any()], np.float32),
    )


def validation_slices(samples: Samples, share: float) -> NDArray[np.bool_]:
    """Whole patients, about `share` of each class of each source, and the same ones on every run."""
    groups: dict[tuple[str, int], list[str]] = {}
    for patient in np.unique(samples.patients):
        own = np.flatnonzero(samples.patients == patient)
        groups.setdefault((samples.sources[own[0]], samples.labels[own].min()), []).append(patient)
    held: list[str] = []
    for patients in groups.values():
        patients.sort(key=lambda patient: hashlib.sha256(patient.encode()).digest())
        held += patients[: min(max(round(share * len(patients)), 1), len(patients) - 1)]
    return np.isin(samples.patients, held)
