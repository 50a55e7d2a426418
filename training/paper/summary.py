"""The papers' figures from seeded runs, and whether a difference is more than noise."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import stats

from drapnet import metrics
from drapnet.labels import LABELS

Said = NDArray[np.int64]
"""(seeds, slices): each run's answers on the test set."""


class Summary(BaseModel):
    confusion: list[list[int]]
    """Summed over the seeds. Rows are true classes and columns answers, in the order of LABELS."""
    classes: dict[str, dict[str, float]]
    micro_f1: float
    micro_f1_by_seed: list[float]
    micro_f1_deviation: float
    """The standard deviation between seeds."""


class Difference(BaseModel):
    """One network's micro-F1 less another's, with two 95% intervals."""

    value: float
    over_seeds: tuple[float, float]
    over_patients: tuple[float, float]
    verdict: Literal["better", "worse", "within noise"]
    """Better or worse only where both intervals exclude zero."""


def summarise(truth: NDArray[np.int64], said: Said) -> Summary:
    matrices = [metrics.confusion(truth, answers) for answers in said]
    total = np.sum(matrices, axis=0)
    scores = metrics.class_scores(total)._asdict()
    by_seed = [metrics.micro_f1(matrix) for matrix in matrices]
    return Summary(
        confusion=total[:, : len(LABELS)].tolist(),
        classes={
            label: {name: row[index] for name, row in scores.items()} for index, label in enumerate(LABELS)
        },
        micro_f1=metrics.micro_f1(total),
        micro_f1_by_seed=by_seed,
        micro_f1_deviation=float(np.std(by_seed, ddof=1)) if len(by_seed) > 1 else np.nan,
    )


def difference(truth: NDArray[np.int64], patients: NDArray[np.str_], first: Said, second: Said) -> Difference:
    """Runs are paired by seed, and slices by patient."""
    gain = (first == truth).astype(float) - (second == truth)
    value, low, high = metrics.estimates(lambda rows: {"gain": gain[:, rows].mean()}, patients)["gain"]
    by_seed = gain.mean(axis=1)
    reach = stats.t.ppf(0.975, len(by_seed) - 1) * stats.sem(by_seed) if len(by_seed) > 1 else np.nan
    better, worse = low > 0 and value > reach, high < 0 and value < -reach
    return Difference(
        value=value,
        over_seeds=(value - reach, value + reach),
        over_patients=(low, high),
        verdict="better" if better else "worse" if worse else "within noise",
    )
