"""The rule that puts each patient, and each copy of their images, on one side for good."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from scipy.cluster.hierarchy import DisjointSet

from drapnet.store.tables.registry import Side

HOLDOUT_SHARE = 0.3


@dataclass(frozen=True)
class Marked:
    """A labelled case and its marks: digests of its patient and of its images."""

    case: str
    label: str
    marks: frozenset[str]


@dataclass
class Placement:
    sides: dict[str, Side] = field(default_factory=dict)
    """By case. A case that ties a training patient to a holdout patient is on neither side."""
    patients: dict[str, str] = field(default_factory=dict)
    """By case, a name that all cases which share a patient or an image have in common."""
    new_marks: dict[str, Side] = field(default_factory=dict)


def place(cases: Sequence[Marked], known: Mapping[str, Side]) -> Placement:
    """Keep the sides of known marks, and deal new patients so that every label reaches the holdout."""
    placement = Placement()
    dealt: Counter[tuple[str, Side]] = Counter()
    newcomers = []
    for group in _groups(cases):
        placement.patients |= {case.case: group[0].case for case in group}
        sides = _known_sides(group, known)
        if not sides:
            newcomers.append(group)
        elif len(sides) == 1:
            side = sides.pop()
            dealt[group[0].label, side] += 1
            _settle(placement, group, side, known)
        else:
            _keep_placed_cases(placement, group, known)
    for group in newcomers:
        label = group[0].label
        held = dealt[label, "holdout"]
        side = "holdout" if held + 0.5 < HOLDOUT_SHARE * (held + dealt[label, "training"] + 1) else "training"
        dealt[label, side] += 1
        _settle(placement, group, side, known)
    return placement


def _groups(cases: Sequence[Marked]) -> list[list[Marked]]:
    """Cases joined by shared marks, in the order of their digests, which owes nothing to their arrival."""
    joined = DisjointSet(range(len(cases)))
    first_with: dict[str, int] = {}
    for index, case in enumerate(cases):
        for mark in case.marks:
            joined.merge(index, first_with.setdefault(mark, index))
    groups = [sorted((cases[index] for index in subset), key=_order) for subset in joined.subsets()]
    return sorted(groups, key=lambda group: _order(group[0]))


def _order(case: Marked) -> tuple[str, str]:
    return min(case.marks), case.case


def _known_sides(cases: Iterable[Marked], known: Mapping[str, Side]) -> set[Side]:
    return {known[mark] for case in cases for mark in case.marks if mark in known}


def _keep_placed_cases(placement: Placement, group: list[Marked], known: Mapping[str, Side]) -> None:
    """Two patients on opposite sides turn out to be one.

    Their training cases go on teaching. The others would flatter the candidate, and are left out.
    """
    by_sides = defaultdict(list)
    for case in group:
        by_sides[frozenset(_known_sides([case], known))].append(case)
    if training := by_sides[frozenset({"training"})]:
        _settle(placement, training, "training", known)


def _settle(placement: Placement, group: list[Marked], side: Side, known: Mapping[str, Side]) -> None:
    for case in group:
        placement.sides[case.case] = side
        placement.new_marks.update({mark: side for mark in case.marks if mark not in known})
