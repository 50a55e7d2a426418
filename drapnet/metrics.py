"""Scores of a model's answers, with 95% intervals in which a patient counts once.

Classes are indices into LABELS. A score that the data can't give (the sensitivity of an absent class) is NaN.
"""

from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from drapnet.labels import LABELS

NO_ANSWER = len(LABELS)
"""The answer to a file that was refused. It is always wrong, so refusing can't raise a score."""

TAIL = 0.025
Z = NormalDist().inv_cdf(1 - TAIL)

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


class ClassScores(NamedTuple):
    """One value for each class."""

    sensitivity: Floats
    precision: Floats
    f1: Floats


class Estimate(NamedTuple):
    """A score with the ends of its 95% interval."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


class Reliability(NamedTuple):
    """One value for each confidence bin that holds an answer."""

    confidence: Floats
    accuracy: Floats
    size: Counts


def confusion(truth: ArrayLike, answers: ArrayLike) -> Counts:
    """Count (true class, answer) pairs: a row for each class, and a last column for NO_ANSWER."""
    matrix = np.zeros((len(LABELS), NO_ANSWER + 1), np.int64)
    np.add.at(matrix, (np.asarray(truth, np.intp), np.asarray(answers, np.intp)), 1)
    return matrix


def class_scores(matrix: Counts) -> ClassScores:
    """Sensitivity, precision and F1 from a confusion matrix, or from a sum of them."""
    right, true, said = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)[: len(matrix)]
    with np.errstate(invalid="ignore"):
        return ClassScores(right / true, right / said, 2 * right / (true + said))


def micro_f1(matrix: Counts) -> float:
    """With one label for each case, micro-averaged F1 is the accuracy."""
    return float(matrix.trace() / matrix.sum()) if matrix.any() else np.nan


def balanced_accuracy(matrix: Counts) -> float:
    """The mean sensitivity of the classes that are present."""
    return share(class_scores(matrix).sensitivity[matrix.any(axis=1)])


def share(flags: ArrayLike) -> float:
    """The mean, which is NaN when there is nothing to take it of."""
    return float(np.mean(np.asarray(flags))) if np.size(flags) else np.nan


def exact_interval(value: float, trials: float) -> Estimate:
    """A share of independent trials with the Clopper-Pearson interval: 3 of 3 gives 0.29 to 1."""
    if not trials:
        return UNKNOWN
    hits, misses = value * trials, (1 - value) * trials
    low = betaincinv(hits, misses + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1
    return Estimate(float(value), float(low), float(high))


def effective_size(patients: ArrayLike) -> float:
    """How many independent trials these rows are worth, if a patient's rows always agree (Kish's size)."""
    sizes = np.unique(np.asarray(patients), return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if len(sizes) else 0.0


def proportion(hits: ArrayLike, patients: ArrayLike) -> Estimate:
    """The share of rows that are hits. More rows of the same patients do not narrow its interval."""
    return exact_interval(share(hits), effective_size(patients))


def mean_of(parts: Sequence[Estimate]) -> Estimate:
    """The mean of independent estimates. Their intervals are combined by MOVER."""
    if not parts:
        return UNKNOWN
    values, lows, highs = np.array(parts).T
    below, above = (np.linalg.norm(ends - values) / len(parts) for ends in (lows, highs))
    return Estimate(float(values.mean()), float(values.mean() - below), float(values.mean() + above))


def predictive_values(sensitivity: float, specificity: float, prevalence: float) -> tuple[float, float]:
    """PPV and NPV where this share of the patients has the disease, by Bayes' rule."""
    true = np.array([sensitivity * prevalence, specificity * (1 - prevalence)])
    false = np.array([(1 - specificity) * (1 - prevalence), (1 - sensitivity) * prevalence])
    with np.errstate(invalid="ignore"):
        positive, negative = true / (true + false)
    return float(positive), float(negative)


def fleiss_kappa(votes: ArrayLike) -> float:
    """`votes` is (cases, labels): how many readers gave each label. Each case needs two readers or more."""
    votes = np.asarray(votes, np.float64)
    if not len(votes):
        return np.nan
    readers = votes.sum(axis=1)
    agreed = ((votes * (votes - 1)).sum(axis=1) / (readers * (readers - 1))).mean()
    by_chance = ((votes / readers[:, None]).mean(axis=0) ** 2).sum()
    return float((agreed - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan


def auc_interval(value: float, positives: float, negatives: float) -> Estimate:
    """Newcombe's score interval, with Hanley and McNeil's variance. It has width at an AUC of 1 too."""
    if np.isnan(value):
        return UNKNOWN
    area = np.linspace(0, 1, 10_001)
    spread = 1 + ((positives + negatives) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
    variance = area * (1 - area) * spread / (positives * negatives)
    within = np.append(area[(area - value) ** 2 <= Z**2 * variance], value)
    return Estimate(value, float(within.min()), float(within.max()))


def auc(positive: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve: the chance that a positive outscores a negative, with ties as half."""
    is_positive, scores = np.asarray(positive, bool), np.asarray(scores)
    positives, negatives = scores[is_positive], np.sort(scores[~is_positive])
    if not (len(positives) and len(negatives)):
        return np.nan
    beaten, beaten_or_tied = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    return float((beaten + beaten_or_tied).mean() / (2 * len(negatives)))


def reliability(confidence: ArrayLike, correct: ArrayLike, bins: int = 10) -> Reliability:
    """Group answers into bins of equal width by the probability of the label that they give."""
    confidence = np.asarray(confidence, np.float64)
    index = np.minimum((confidence * bins).astype(np.intp), bins - 1)
    size = np.bincount(index, minlength=bins)
    used = size > 0
    return Reliability(
        np.bincount(index, confidence, bins)[used] / size[used],
        np.bincount(index, np.asarray(correct, np.float64), bins)[used] / size[used],
        size[used],
    )


def calibration_error(confidence: ArrayLike, correct: ArrayLike, bins: int = 10) -> float:
    """Expected calibration error: the gap between confidence and accuracy, averaged over the answers."""
    curve = reliability(confidence, correct, bins)
    if not len(curve.size):
        return np.nan
    return float(np.average(np.abs(curve.confidence - curve.accuracy), weights=curve.size))


def review_curve(confidence: ArrayLike, correct: ArrayLike) -> tuple[Floats, Floats]:
    """The share sent to review, least confident first, and the accuracy of the rest."""
    surest_first = np.asarray(correct, np.float64)[np.argsort(-np.asarray(confidence), kind="stable")]
    kept = np.arange(1, len(surest_first) + 1)
    return (1 - kept / max(len(kept), 1))[::-1], (surest_first.cumsum() / kept)[::-1]


def estimates(
    measure: Callable[[Rows], Mapping[str, float]], patients: ArrayLike, resamples: int = 1000, seed: int = 0
) -> dict[str, Estimate]:
    """Take `measure` of all rows, with percentile intervals from drawing patients with replacement.

    `patients` has an entry for each row, and `measure` scores the rows whose indices it is given. A patient's
    slices are alike, so drawing slices would give intervals that are too narrow. One patient gives none.
    """
    _, owner, sizes = np.unique(np.asarray(patients), return_inverse=True, return_counts=True)
    rows_of = np.split(np.argsort(owner, kind="stable"), sizes.cumsum()[:-1])
    random = np.random.default_rng(seed)
    draws = [
        measure(
            np.concatenate([rows_of[patient] for patient in random.integers(len(sizes), size=len(sizes))])
        )
        for _ in range(resamples if len(sizes) > 1 else 0)
    ]
    found = {}
    for name, value in measure(np.arange(len(owner))).items():
        values = [draw[name] for draw in draws if not np.isnan(draw[name])]
        low, high = np.percentile(values, [2.5, 97.5]) if values else (np.nan, np.nan)
        found[name] = Estimate(float(value), float(low), float(high))
    return found
