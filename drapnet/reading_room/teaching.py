"""Which slices teach. Votes, rulings, imports, the export and retraining all ask here.

A scan of a disease has many slices that show nothing, so only slices that a person named teach a disease.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from drapnet.labels import CAUSES, HEALTHY

Taught = TypeVar("Taught")

CHOSEN_SLICES = 4
"""An imported series this short was cut down to the slices that show its diagnosis."""


def takes_slices(label: str) -> bool:
    """Whether a vote for `label` names the slices that show it. `other` does, like the three diseases."""
    return label in CAUSES


def named_slices(
    label: str, order: Sequence[str], picked: list[str] | None, implied: Sequence[str] = ()
) -> list[str]:
    """What a vote or a ruling names, of the slices in `order`. `implied` stands in where none were sent."""
    if not takes_slices(label):
        return []
    if len(order) == 1:
        return list(order)
    return list(implied) if picked is None else picked


def imported_slices(slice_count: int) -> list[int] | None:
    """The indices that an imported label names. Of a whole scan it names none."""
    return list(range(slice_count)) if slice_count <= CHOSEN_SLICES else None


def key_slices_teach(label: str, model_label: str) -> bool:
    """Where readers overruled the model with a disease, its key slices may not show that disease."""
    return label in (HEALTHY, model_label)


def teaching_slices(
    label: str, model_label: str, keys: Collection[str], picked: Collection[str], *, one_slice: bool = False
) -> set[str]:
    """The slices that teach a final `label`. `picked` are those named by the people who gave that label.

    Every slice of a healthy scan is healthy, and those that misled the model teach it most.
    A case of one slice was labelled on that slice, so no one needs to pick it.
    """
    if label == HEALTHY or one_slice:
        return {*keys, *picked}
    return set(picked or (keys if key_slices_teach(label, model_label) else ()))


def each_image_once(
    slices: Iterable[Taught], image: Callable[[Taught], str], label: Callable[[Taught], str]
) -> list[Taught]:
    """Copies of an image teach once. An image that was given two labels does not teach."""
    copies = defaultdict(list)
    for one in slices:
        copies[image(one)].append(one)
    return [same[0] for same in copies.values() if len({label(one) for one in same}) == 1]
