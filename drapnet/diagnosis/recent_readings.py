"""What the networks last found in some slices, so that a scan that grows has only its new ones read."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

from drapnet.diagnosis.finding import LungFinding
from drapnet.diagnosis.gate import Admission
from drapnet.diagnosis.outline import Outline
from drapnet.diagnosis.slice_reader import Group

MOST_GROUPS = 1500
"""About 30 MB. No pixels are kept."""

_Reading = tuple[Admission, Outline | None, LungFinding | None]


class RecentReadings:
    def __init__(self) -> None:
        self._readings: OrderedDict[Hashable, list[_Reading]] = OrderedDict()
        self._lock = threading.Lock()

    def restore(self, group: Group) -> bool:
        """Fill in the group's slices, if they are known."""
        with self._lock:
            known = self._readings.get(_key(group), [])
        for one, reading in zip(group, known, strict=False):
            one.admission, one.outline, one.lung = reading
        return bool(known)

    def keep(self, group: Group) -> None:
        # A slice that the gate turned is no longer the one that was given.
        if group[0].admission.turns:
            return
        with self._lock:
            self._readings[key := _key(group)] = [(one.admission, one.outline, one.lung) for one in group]
            self._readings.move_to_end(key)
            if len(self._readings) > MOST_GROUPS:
                self._readings.popitem(last=False)


def _key(group: Group) -> Hashable:
    """All that a reading depends on."""
    scan, slices = group[0].scan, (one.slice for one in group)
    return scan.kind, scan.oriented, scan.count > 1, *((s.hash, s.units, s.spacing, s.colour) for s in slices)
