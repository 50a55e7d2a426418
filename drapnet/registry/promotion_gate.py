"""What a candidate must show before it may serve."""

from collections.abc import Iterator

from pydantic import BaseModel

from drapnet.labels import HEALTHY
from drapnet.registry.comparison import Comparison, Figures

LEAST_PATIENTS = 15
LEAST_PER_CLASS = 5
ABOVE_CHANCE = 0.1
"""How far the low end of the candidate's balanced accuracy must lie above guessing."""
MARGIN = 0.1
"""The loss of balanced accuracy that the holdout must be able to rule out."""
CLASS_LOSS = 0.1
"""The share of one class's cases that may be lost for a greater gain elsewhere. One case always may."""
FORGETTING = 0.03
"""The share of a class's remembered slices that may be lost. One slice always may."""
OUTLINE_LOSS = 0.02
"""How far the mean Dice against readers' outlines may fall."""


class Objection(BaseModel):
    code: str
    reason: str


def objections(comparison: Comparison) -> list[Objection]:
    """Why the candidate may not be promoted. None means that it may."""
    doubts = list(_too_small(comparison)) or _unconvincing(comparison)
    found = [*doubts, *_worse(comparison), *_loses_skill(comparison)]
    # Gains on labels that were given with a model in view must not hide a loss on independent ones.
    if (independent := comparison.independent) and not any(_too_small(independent)):
        known = {code for code, _ in found}
        found += [
            (code, f"{reason} This is on the independent labels alone.")
            for code, reason in _worse(independent)
            if code not in known
        ]
    return [Objection(code=code, reason=reason) for code, reason in found]


def _too_small(comparison: Figures) -> Iterator[tuple[str, str]]:
    if comparison.patients < LEAST_PATIENTS:
        yield (
            "too_little_evidence",
            f"Too little evidence: the holdout needs {LEAST_PATIENTS} patients, "
            f"and has {comparison.patients}. Label more cases.",
        )
    elif sum(row.patients >= LEAST_PER_CLASS for row in comparison.classes) < 2:
        yield (
            "too_little_evidence",
            f"Too little evidence: the holdout needs {LEAST_PER_CLASS} patients in each of two classes. "
            "Label more cases of the rarer classes.",
        )


def _worse(comparison: Figures) -> Iterator[tuple[str, str]]:
    scores, missed = comparison.balanced_accuracy, comparison.missed
    if scores and scores.candidate.value < scores.serving.value - 1e-9:
        yield (
            "worse",
            f"It is worse: its balanced accuracy is {scores.candidate.value:.1%}, "
            f"and the serving model's is {scores.serving.value:.1%}.",
        )
    for row in comparison.classes:
        if row.right.serving - row.right.candidate > max(1, CLASS_LOSS * row.cases):
            yield (
                "worse_for_class",
                f"It is worse for {row.label}: right on {row.right.candidate} of {row.cases} cases, "
                f"where the serving model is right on {row.right.serving}.",
            )
    if missed.candidate > missed.serving:
        yield (
            "misses_disease",
            f"It calls more ill cases clear: {missed.candidate}, "
            f"against the serving model's {missed.serving}.",
        )
    healthy = sum(row.cases for row in comparison.classes if row.label == HEALTHY)
    alarms, ruled_out = comparison.false_alarms, comparison.ruled_out
    if alarms.candidate - alarms.serving > max(1, CLASS_LOSS * healthy):
        yield (
            "false_alarms",
            f"It fails to call {alarms.candidate} of {healthy} healthy cases clear, "
            f"against the serving model's {alarms.serving}.",
        )
    if ruled_out.candidate - ruled_out.serving > max(1, FORGETTING * (comparison.cases - healthy)):
        yield (
            "rules_out_disease",
            f"It leaves the true disease out of the differential of {ruled_out.candidate} cases, "
            f"against the serving model's {ruled_out.serving}.",
        )


def _loses_skill(comparison: Comparison) -> Iterator[tuple[str, str]]:
    if (dice := comparison.outlines) and dice.serving - dice.candidate > OUTLINE_LOSS:
        yield (
            "worse_outlines",
            f"Its outlines match the readers' less well: a Dice of {dice.candidate:.2f}, "
            f"against the serving model's {dice.serving:.2f}.",
        )
    for kept in comparison.recall:
        if kept.parent - kept.candidate > max(1, FORGETTING * kept.slices):
            yield (
                "forgets",
                f"It forgets {kept.label}: right on {kept.candidate} of {kept.slices} remembered "
                f"slices, where its parent is right on {kept.parent}.",
            )


def _unconvincing(comparison: Comparison) -> Iterator[tuple[str, str]]:
    scores, gain = comparison.balanced_accuracy, comparison.gain
    chance = comparison.chance or 1 / sum(row.cases > 0 for row in comparison.classes)
    # Against wrong labels both models score alike, so "no worse" alone would let nonsense through.
    if scores and scores.candidate.low < chance + ABOVE_CHANCE:
        yield (
            "near_chance",
            f"Too little evidence that it beats guessing: its balanced accuracy may be as low as "
            f"{scores.candidate.low:.0%}, and guessing gives {chance:.0%}. Check that the labels are right.",
        )
    elif gain and gain.low < -MARGIN and gain.value > -1e-9:
        yield (
            "too_little_evidence",
            f"Too little evidence: the holdout can't rule out that it is {-100 * gain.low:.0f} points worse. "
            "Label more cases.",
        )
