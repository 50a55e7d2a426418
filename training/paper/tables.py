"""An experiment's results as Markdown."""

import math
from collections.abc import Iterable, Iterator, Sequence

from drapnet.labels import LABELS
from training.paper.experiments import Paper, Results
from training.paper.networks import PUBLISHED
from training.paper.summary import Difference, Summary

_INTERVALS = ("Over seeds", "Over patients", "Verdict")


def markdown(results: Results) -> str:
    classes = ", ".join(f"{count} {label}" for label, count in results.slices.items())
    recipe = results.recipe
    opening = (
        f"Slices: {classes}, of {results.patients} patients. Test set: {results.test_slices} slices of "
        f"{results.test_patients} patients.\nEach run: {recipe.steps} steps of {recipe.batch} at "
        f"{recipe.preprocessing.size} px. Folds: {results.folds}. Seeds: {results.seeds}. Figures are in %."
    )
    parts = [part for name, paper in results.papers.items() for part in _paper(name, paper)]
    return "\n\n".join([opening, *parts]) + "\n"


def _paper(name: str, paper: Paper) -> Iterator[str]:
    tried = ", ".join(f"{_percent(score)} at {rate:g}" for rate, score in paper.cross_validation.items())
    choice = f" Cross-validated micro-F1: {tried}." if tried else ""
    yield f"## {name}\n\nLearning rate: {paper.learning_rate:g}.{choice}"
    yield _table(
        ("True class", *LABELS, "Sensitivity", "Precision", "F1"),
        (
            (label, *counts, *map(_percent, paper.summary.classes[label].values()))
            for label, counts in zip(LABELS, paper.summary.confusion, strict=True)
        ),
    )
    yield f"Micro-F1: {_spread(paper.summary)} (± the deviation between seeds)."
    if paper.baselines:
        published = {arm: f"{100 * score:.2f}" for arm, score in PUBLISHED[name].items()}
        rows = [(name, published[name], _spread(paper.summary), "", "", "", "")] + [
            (arm, published[arm], _spread(baseline.summary), *_cells(baseline.lead))
            for arm, baseline in paper.baselines.items()
        ]
        yield _table(("Network", "Published", "Micro-F1", f"Lead of {name}", *_INTERVALS), rows)
    if paper.passes:
        yield _table(
            ("T", "Micro-F1", "Gain on T = 1", *_INTERVALS),
            (
                (count, _spread(vote.summary), *(_cells(vote.gain) if count > 1 else [""] * 4))
                for count, vote in paper.passes.items()
            ),
        )


def _cells(found: Difference) -> list[str]:
    intervals = (" to ".join(map(_percent, ends)) for ends in (found.over_seeds, found.over_patients))
    return [_percent(found.value), *intervals, found.verdict]


def _spread(summary: Summary) -> str:
    return f"{_percent(summary.micro_f1)} ± {_percent(summary.micro_f1_deviation)}"


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{100 * share:z.1f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)
    )
