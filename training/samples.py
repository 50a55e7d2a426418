"""Preprocessed, labelled slices, as training holds them."""

import hashlib
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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

    def __len__(self) -> int:
        return len(self.labels)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def subset(self, index: NDArray[Any] | slice) -> "Samples":
        return Samples(**{name: array[index] for name, array in self.arrays().items()})

    def inputs(self) -> NDArray[np.float32]:
        """The images exactly as `prepare` gave them."""
        return self.images.astype(np.float32) / np.float32(255)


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
