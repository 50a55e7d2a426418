"""The papers' protocol: cross-validate on 80% of the patients, then score seeded runs on the other 20%."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from drapnet import metrics
from drapnet.labels import LABELS
from training.paper.networks import NETWORKS, PUBLISHED
from training.paper.runs import TEST, Run, Runs
from training.paper.summary import Difference, Summary, difference, summarise
from training.recipe import Recipe


class Baseline(BaseModel):
    summary: Summary
    lead: Difference
    """Of the paper's own network over this one."""


class Vote(BaseModel):
    summary: Summary
    gain: Difference
    """Over a single pass."""


class Paper(BaseModel):
    cross_validation: dict[float, float]
    """Learning rate -> micro-F1 over all folds. Empty where there was only one to choose from."""
    learning_rate: float
    summary: Summary
    baselines: dict[str, Baseline]
    passes: dict[int, Vote]


class Results(BaseModel):
    format: int = 1
    recipe: Recipe
    folds: int
    seeds: int
    slices: dict[str, int]
    patients: int
    test_slices: int
    test_patients: int
    papers: dict[str, Paper]


def run_protocol(runs: Runs, compare: Mapping[str, bool], rates: Sequence[float], seeds: int) -> Results:
    """`compare` names `drapnet`, `dfmpnn` or both, each with whether to train its paper's baselines too.

    A baseline takes the learning rate that was chosen for the paper's own network.
    """
    validated = _cross_validate(runs, list(compare), rates if len(rates) > 1 else [])
    chosen = {
        paper: max(scores, key=scores.__getitem__, default=rates[0]) for paper, scores in validated.items()
    }
    arms = {name: paper for paper in compare for name in (PUBLISHED[paper] if compare[paper] else [paper])}
    # Seed by seed, so that an interrupted experiment has as many runs of each network.
    answers = runs.answers([Run(name, chosen[arms[name]], seed) for seed in range(seeds) for name in arms])
    test = runs.samples.subset(runs.splits[TEST][1])

    def said(name: str, passes: int | None = None) -> np.ndarray:
        own = [answers[Run(name, chosen[arms[name]], seed)] for seed in range(seeds)]
        return np.stack([run[passes or NETWORKS[name].passes] for run in own])

    papers = {
        paper: Paper(
            cross_validation=validated[paper],
            learning_rate=chosen[paper],
            summary=summarise(test.labels, said(paper)),
            baselines={
                name: Baseline(
                    summary=summarise(test.labels, said(name)),
                    lead=difference(test.labels, test.patients, said(paper), said(name)),
                )
                for name in arms
                if arms[name] == paper != name
            },
            passes={
                count: Vote(
                    summary=summarise(test.labels, said(paper, count)),
                    gain=difference(test.labels, test.patients, said(paper, count), said(paper, 1)),
                )
                for count in answers[Run(paper, chosen[paper], 0)]
                if NETWORKS[paper].fractional
            },
        )
        for paper in compare
    }
    return Results(
        recipe=runs.recipe,
        folds=len(runs.splits) - 1,
        seeds=seeds,
        slices={label: int((runs.samples.labels == index).sum()) for index, label in enumerate(LABELS)},
        patients=len(set(runs.samples.patients)),
        test_slices=len(test),
        test_patients=len(set(test.patients)),
        papers=papers,
    )


def _cross_validate(runs: Runs, networks: list[str], rates: Sequence[float]) -> dict[str, dict[float, float]]:
    folds = range(len(runs.splits) - 1)
    answers = runs.answers(
        [Run(name, rate, fold, fold) for name in networks for rate in rates for fold in folds]
    )

    def score(name: str, rate: float) -> float:
        own = [Run(name, rate, fold, fold) for fold in folds]
        matrices = [metrics.confusion(runs.truth(run), answers[run][NETWORKS[name].passes]) for run in own]
        return metrics.micro_f1(np.sum(matrices, axis=0))

    return {name: {rate: score(name, rate) for rate in rates} for name in networks}
