"""Where a case's answer puts it in the worklist. A case stores these numbers, so that indexes hold them."""

from collections.abc import Sequence

from drapnet.labels import CAUSES, HEALTHY, Cause, Label
from drapnet.schema import Finding

SERIOUSNESS: dict[Finding, int] = {"clear": 0, "unsure": 1, "abnormal": 2}
CAUSE_BITS: dict[Cause, int] = {cause: 1 << place for place, cause in enumerate(CAUSES)}


def rank_columns(
    finding: Finding | None,
    label: Label,
    needs_review: bool,
    differential: Sequence[Cause] | None,
    percent: float | None,
) -> dict[str, int]:
    """`Case.priority`, `seriousness` and `causes`.

    Lungs that are not clear come first, then clear ones that need review, then the rest. Within each group
    the greatest extent leads. An older result has only a label, and ranks as if it had no opacity.
    """
    if finding is None:
        finding = "abnormal" if label != HEALTHY else "unsure" if needs_review else "clear"
    seriousness = SERIOUSNESS[finding]
    group = 0 if seriousness else 1 if needs_review else 2
    clear_hundredths = 10_000 - round(100 * (percent or 0))
    causes = [label] if differential is None else differential
    return {
        "priority": 1_000_000 * group + 10 * clear_hundredths + 2 - seriousness,
        "seriousness": seriousness,
        "causes": sum(bit for cause, bit in CAUSE_BITS.items() if cause in causes),
    }
