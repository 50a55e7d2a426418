"""Where a scan's slices lie along the body, and how many millimetres each stands for."""

import math
from collections.abc import Sequence

import numpy as np

from drapnet.diagnosis.evidence import Floats

CHEST_MM = 300.0
"""Pictures don't say where they lie, so they are taken to be spread evenly over a chest of this length."""


class Depths:
    def __init__(self, positions: Sequence[float | None]) -> None:
        """Positions run along the slices' normal, so a tilted gantry changes no volume."""
        count = len(positions)
        self.placed = None not in positions and len(set(positions)) > 1
        """Whether the files give them."""
        self.mm: Floats = -np.array(positions, float) if self.placed else np.arange(count) * CHEST_MM / count
        """Each slice's place, growing towards the feet."""
        levels, self._level_of, self._repeats = np.unique(self.mm, return_inverse=True, return_counts=True)
        self.repeated = count - len(levels)
        """How many slices lie where an earlier one does."""
        self._steps = np.diff(levels)
        self.step = float(np.sort(self._steps)[(len(levels) - 2) // 2]) if count > 1 else 1.0
        """The usual distance between neighbours."""

    def widths(self, widest_gap: float = math.inf) -> Floats:
        """The two slices beside a gap share it, up to `widest_gap` millimetres."""
        reach = np.concatenate([[self.step], np.minimum(self._steps, widest_gap), [self.step]])
        return ((reach[:-1] + reach[1:]) / 2 / self._repeats)[self._level_of]
