"""The patterns of tuberculosis that a reader can tick."""

from collections.abc import Iterable
from typing import Literal

Pattern = Literal["cavity", "tree_in_bud", "miliary", "effusion", "active", "healed"]

NAMES: dict[Pattern, str] = {
    "cavity": "Cavity",
    "tree_in_bud": "Tree-in-bud",
    "miliary": "Miliary",
    "effusion": "Effusion",
    "active": "Active",
    "healed": "Healed",
}
ACTIVITY: frozenset[Pattern] = frozenset(("active", "healed"))
"""One reader ticks at most one of these."""


def in_order(patterns: Iterable[str]) -> list[Pattern]:
    ticked = set(patterns)
    return [pattern for pattern in NAMES if pattern in ticked]


def of_case(patterns: Iterable[str]) -> list[Pattern]:
    """What several readers ticked. Where they differ on active or healed, the case has neither."""
    ticked = set(patterns)
    return in_order(ticked - ACTIVITY if ticked >= ACTIVITY else ticked)
