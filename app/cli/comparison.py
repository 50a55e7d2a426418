"""A comparison of two models, for a terminal or cron's mail."""

from rich import box
from rich.console import Console
from rich.table import Table

from drapnet.labels import OTHER
from drapnet.registry.catalogue import ModelDetail
from drapnet.registry.comparison import Comparison, Said, ScorePair

LISTED = 20


def print_comparison(model: ModelDetail) -> None:
    if comparison := model.comparison:
        print(
            f"Candidate {comparison.candidate} against {comparison.serving}, "
            f"on {comparison.cases} holdout cases of {comparison.patients} patients."
        )
        Console(highlight=False).print(_scores(comparison))
        if gain := comparison.gain:
            value, low, high = (f"{100 * share:+.1f}" for share in (gain.value, gain.low, gain.high))
            print(f"Change in balanced accuracy: {value} points ({low} to {high}).")
        print(f"Cases on which they differ: {len(comparison.differences)}.")
        for case in comparison.differences[:LISTED]:
            print(f"  {case.case_id} is {case.truth}: {_said(case.serving)} -> {_said(case.candidate)}")
    if model.objections:
        print(f"{model.version} is refused:", *(f"  {one.reason}" for one in model.objections), sep="\n")
    elif model.state != "serving":
        print(f"It may be promoted: drapnet models promote {model.version}")


def _scores(comparison: Comparison) -> Table:
    table = Table("Sensitivity (95%)", "Cases", "Serving", "Candidate", box=box.MARKDOWN)
    for row in comparison.classes:
        name = "other, sent to review" if row.label == OTHER else row.label
        table.add_row(name, str(row.cases), *_pair(row.sensitivity))
    table.add_row("Balanced accuracy", str(comparison.cases), *_pair(comparison.balanced_accuracy))
    for name, counts in (("Ill, but a plain HC", comparison.missed), ("Sent to review", comparison.reviewed)):
        table.add_row(name, "", str(counts.serving), str(counts.candidate))
    return table


def _pair(scores: ScorePair | None) -> list[str]:
    if scores is None:
        return ["unchecked"] * 2
    return [
        f"{one.value:.0%} ({one.low:.0%} to {one.high:.0%})" for one in (scores.serving, scores.candidate)
    ]


def _said(answer: Said) -> str:
    return f"{answer.label} (review)" if answer.label and answer.needs_review else answer.label or "refused"
