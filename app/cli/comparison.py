"""A comparison of two models, for a terminal or cron's mail."""

from rich import box
from rich.console import Console
from rich.table import Table

from drapnet.labels import OTHER
from drapnet.registry.catalogue import ModelDetail
from drapnet.registry.comparison import Figures, Said, ScorePair
from drapnet.wording import NAMES

LISTED = 20


def print_comparison(model: ModelDetail) -> None:
    if comparison := model.comparison:
        print(
            f"Candidate {comparison.candidate} against {comparison.serving}, "
            f"on {comparison.cases} holdout cases of {comparison.patients} patients."
        )
        _print_figures(comparison)
        parts = {
            "independent labels (laboratory, imported or blind)": comparison.independent,
            "labels given with the model in view, which favour it": comparison.model_in_view,
        }
        for name, part in parts.items():
            if part and part.cases == comparison.cases:
                print(f"All of them have {name}.")
            elif part:
                print(f"On the {part.cases} cases with {name}:")
                _print_figures(part)
        if dice := comparison.outlines:
            print(
                f"Dice against readers' outlines on {dice.patients} patients: "
                f"{dice.serving:.2f} -> {dice.candidate:.2f}."
            )
        if comparison.deleted:
            print(
                f"{comparison.serving} learnt from {comparison.deleted} cases that have since been deleted, "
                "by retention or by an admin. A new retraining can't learn from them."
            )
        print(f"Cases on which they differ: {len(comparison.differences)}.")
        for case in comparison.differences[:LISTED]:
            print(f"  {case.case_id} is {case.truth}: {_said(case.serving)} -> {_said(case.candidate)}")
    if model.objections:
        print(f"{model.version} is refused:", *(f"  {one.reason}" for one in model.objections), sep="\n")
    elif model.state != "serving":
        print(f"It may be promoted: drapnet models promote {model.version}")


def _print_figures(figures: Figures) -> None:
    Console(highlight=False).print(_scores(figures))
    if gain := figures.gain:
        value, low, high = (f"{100 * share:+.1f}" for share in (gain.value, gain.low, gain.high))
        print(f"Change in balanced accuracy: {value} points ({low} to {high}).")


def _scores(comparison: Figures) -> Table:
    table = Table("Sensitivity (95%)", "Cases", "Serving", "Candidate", box=box.MARKDOWN)
    for row in comparison.classes:
        name = f"{NAMES[OTHER]}, flagged" if row.label == OTHER else NAMES[row.label]
        table.add_row(name, str(row.cases), *_pair(row.sensitivity))
    table.add_row("Balanced accuracy", str(comparison.cases), *_pair(comparison.balanced_accuracy))
    errors = {
        "Ill, but called clear": comparison.missed,
        "Healthy, but not called clear": comparison.false_alarms,
        "Disease not in the differential": comparison.ruled_out,
    }
    for name, counts in errors.items():
        table.add_row(name, "", str(counts.serving), str(counts.candidate))
    return table


def _pair(scores: ScorePair | None) -> list[str]:
    if scores is None:
        return ["unchecked"] * 2
    return [
        f"{one.value:.0%} ({one.low:.0%} to {one.high:.0%})" for one in (scores.serving, scores.candidate)
    ]


def _said(answer: Said) -> str:
    if answer.label is None:
        return "refused"
    names = ", ".join(answer.differential)
    return answer.label + (f" ({answer.finding}{names and ': '}{names})" if answer.finding else "")
