"""A data set like the papers', and their two splits, here by patient."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from drapnet.errors import Refused
from drapnet.labels import LABELS
from training.samples import Samples, validation_slices

if TYPE_CHECKING:
    from drapnet.files.dataset import Row

TEST_SHARE = 0.2

Split = tuple[NDArray[np.intp], NDArray[np.intp]]
"""The slices to train on, and those to score."""


def choose_rows(rows: Sequence["Row"], slices: int | None) -> list["Row"]:
    """The rows of the four classes. A limit is shared evenly among classes, then among their patients."""
    of_patient: Counter[str | None] = Counter()
    of_class: Counter[str] = Counter()
    shuffled = sorted(rows, key=lambda row: hashlib.sha256(row.name.encode()).digest())
    turns = [(_count(of_patient, row.patient), row) for row in shuffled if row.label in LABELS]
    turns = [(_count(of_class, row.label), row) for _, row in sorted(turns, key=lambda turn: turn[0])]
    return [row for _, row in sorted(turns, key=lambda turn: turn[0])[:slices]]


def _count(counter: Counter, key: str | None) -> int:
    counter[key] += 1
    return counter[key]


def make_splits(samples: Samples, folds: int) -> list[Split]:
    """The cross-validation's folds of the 80%, and last the 80/20 split itself."""
    held = validation_slices(samples, TEST_SHARE)
    rest, test = np.flatnonzero(~held), np.flatnonzero(held)
    patients = len(set(samples.patients[rest]))
    if not len(test) or patients < folds or np.bincount(samples.labels[rest]).max() < folds:
        raise Refused(
            f"{patients + len(set(samples.patients[test]))} patients are too few for a test set and "
            f"{folds} folds. Add patients, or lower --folds."
        )
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
    parts = splitter.split(rest, samples.labels[rest], samples.patients[rest])
    return [*((rest[train], rest[scored]) for train, scored in parts), (rest, test)]
