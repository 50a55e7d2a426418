"""A score as reports give it: its value, its 95% interval and, for a share, n of N."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field

from drapnet import metrics

Flags = NDArray[np.bool_]

FEWEST_TO_RESAMPLE = 10
"""Resampling fewer patients gives intervals that are far too narrow, so they get none."""


class Score(BaseModel):
    """What the data can't give is null."""

    value: float | None
    low: float | None
    high: float | None
    count: int | None = Field(default=None, description="The n of a share's n of N.")
    total: int | None = Field(default=None, description="How many answers or slices it is measured on.")

    @classmethod
    def of(cls, estimate: metrics.Estimate, count: int | None = None, total: int | None = None) -> Self:
        """The interval is rounded outwards, so that 0.89997 never passes for 0.9."""
        value, low, high = (round(number * 10_000, 6) for number in estimate)
        rounded = np.array([np.round(value), np.floor(low), np.ceil(high)]) / 10_000
        known = [None if math.isnan(number) else number for number in rounded.tolist()]
        return cls(value=known[0], low=known[1], high=known[2], count=count, total=total)


class Accuracy(BaseModel):
    """A yes or no answer against the truth."""

    sensitivity: Score
    specificity: Score
    ppv: Score
    npv: Score


def share(hits: Flags, among: Flags, patients: NDArray) -> Score:
    """Of the rows that `among` marks, the hits."""
    own = hits[among]
    return Score.of(metrics.proportion(own, patients[among]), int(own.sum()), len(own))


def accuracy(sick: Flags, well: Flags, yes: Flags, no: Flags, patients: NDArray) -> Accuracy:
    """A row that is neither `yes` nor `no` was refused, and is wrong for sensitivity and specificity."""
    judged = sick | well
    return Accuracy(
        sensitivity=share(yes, sick, patients),
        specificity=share(no, well, patients),
        ppv=share(sick, yes & judged, patients),
        npv=share(well, no & judged, patients),
    )


def area_under_curve(sick: Flags, well: Flags, values: NDArray, patients: NDArray) -> Score:
    """Over the rows that have a value."""
    rows = (sick | well) & ~np.isnan(values)
    sizes = (metrics.effective_size(patients[rows & side]) for side in (sick, well))
    area = metrics.auc(sick[rows], values[rows])
    return Score.of(metrics.auc_interval(area, *sizes), total=int(rows.sum()))


def mean(values: ArrayLike, patients: ArrayLike, resamples: int) -> Score:
    """Of the values that are not NaN."""
    values = np.asarray(values, np.float64)
    known = ~np.isnan(values)
    own = values[known]
    return resampled(lambda rows: metrics.share(own[rows]), np.asarray(patients)[known], resamples)


def resampled(measure: Callable[[metrics.Rows], float], patients: NDArray, resamples: int) -> Score:
    """`measure` scores the rows whose indices it is given. Draws that never differ give no interval."""
    if not resamples or len(np.unique(patients)) < FEWEST_TO_RESAMPLE:
        found = metrics.UNKNOWN._replace(value=measure(np.arange(len(patients))))
    else:
        found = metrics.estimates(lambda rows: {"": measure(rows)}, patients, resamples)[""]
    if found.low == found.high:
        found = metrics.UNKNOWN._replace(value=found.value)
    return Score.of(found, total=len(patients))
