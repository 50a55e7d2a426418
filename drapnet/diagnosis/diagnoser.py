"""The one path from a scan to its answer, for the worker, the command line and evaluation alike."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from drapnet.diagnosis.finding import CaseFinding, Refusal
from drapnet.diagnosis.recent_readings import RecentReadings
from drapnet.diagnosis.slice_reader import Group, SliceInWork, SliceReader
from drapnet.diagnosis.tally import Tally
from drapnet.files.parallel import CORES
from drapnet.files.scan import Scan, Skipped, Slice
from drapnet.model.bundle import Bundle
from drapnet.model.cores import streamed

BATCH = {"cpu": 24, "cuda": 96}
"""The work that one core takes through every step, counted in outlined slices of 512×512."""
LOOK = 3
"""What one look of the ensemble adds to that."""
MOST_BATCHES = {"cpu": CORES + 1, "cuda": min(CORES, 4) + 1}
"""Under way at once. With a GPU, a few cores prepare batches as fast as it reads them."""
LARGEST_GROUP = 12
"""Slices of 512×512 that may share one look of the ensemble."""
SAMPLING_MM = 2.5
"""The ensemble reads a thin scan at about this spacing. The outliner reads every slice."""

OnSlice = Callable[[Scan, int, Slice], None]


@dataclass
class _Batch:
    groups: list[tuple[Tally, Group]] = field(default_factory=list)
    size: float = 0
    ended: list[Tally] = field(default_factory=list)
    """The scans that have no slice in a later batch."""


class Diagnoser:
    """Loads the model once. Memory for pixels is a few batches, however long a scan is."""

    def __init__(self, model: Path | Bundle | None = None, device: str = "auto", exact: bool = False) -> None:
        """With `exact`, the ensemble reads every slice, and a CPU keeps to float32. That is slower."""
        self.bundle = model if isinstance(model, Bundle) else Bundle.load(model)
        self.version = self.bundle.manifest.version
        self._reader = SliceReader(self.bundle, device, exact)
        self.device = self._reader.device
        self._recent = RecentReadings()
        self._sampling_mm = 0 if exact else SAMPLING_MM

    def warm_up(self) -> None:
        """Pay for the first pass through each network now, and not with the first upload."""
        noise = np.random.default_rng(0).integers(0, 256, (256, 256), np.int16)
        one = SliceInWork(Scan("", "picture", 1, lambda: iter(())), Slice(noise, "grey", "", ""))
        self._reader.read([[one]])
        self._reader.read_admitted([[one]])

    def diagnose(
        self, scan: Scan, on_slice: Callable[[int, Slice], None] | None = None, grows: bool = False
    ) -> CaseFinding | Refusal:
        """`on_slice` gets each upright slice with its index in the finding, before the outcome is known.

        A scan that `grows` may come again with more slices, and then only those go through the networks.
        """
        tell: OnSlice | None = (lambda _, index, one: on_slice(index, one)) if on_slice else None
        return next(self.diagnose_all([scan], tell, grows))

    def diagnose_all(
        self, scans: Iterable[Scan], on_slice: OnSlice | None = None, grows: bool = False
    ) -> Iterator[CaseFinding | Refusal]:
        """One outcome for each scan, in order. Small scans share a batch, which changes no answer."""
        read = partial(self._read, grows=grows)
        for batch in streamed(read, self._batches(scans), MOST_BATCHES[self.device.type]):
            for tally, group in batch.groups:
                for work in group:
                    if tally.add(work) and on_slice:
                        on_slice(tally.scan, len(tally.slices) - 1, work.slice)
            for tally in batch.ended:
                yield tally.outcome(self.bundle.manifest)

    def _read(self, batch: _Batch, grows: bool) -> _Batch:
        groups = [group for _, group in batch.groups]
        if unread := [group for group in groups if not (grows and self._recent.restore(group))]:
            self._reader.read(unread)
        for group in groups if grows else ():
            self._recent.keep(group)
        return batch

    def _batches(self, scans: Iterable[Scan]) -> Iterator[_Batch]:
        batch = _Batch()
        for scan in scans:
            tally = Tally(scan)
            for group in self._groups(tally):
                work = _size(group) + LOOK
                if batch.groups and batch.size + work > BATCH[self.device.type]:
                    yield batch
                    batch = _Batch()
                batch.groups.append((tally, group))
                batch.size += work
            batch.ended.append(tally)
        yield batch

    def _groups(self, tally: Tally) -> Iterator[Group]:
        scan = tally.scan
        reach = self._sampling_mm - (scan.geometry.step or 0) / 2 if scan.oriented else 0
        group: list[SliceInWork] = []
        for one in scan.slices():
            if isinstance(one, Skipped):
                tally.lose(one)
                continue
            if group and not (_follows(one, group[0].slice, reach) and _size(group) < LARGEST_GROUP):
                yield group
                group = []
            group.append(SliceInWork(scan, one))
        if group:
            yield group


def _size(group: Group) -> float:
    """In slices of 512×512. A smaller one costs the networks as much."""
    return len(group) * max(group[0].slice.pixels.size / 512**2, 1)


def _follows(one: Slice, leader: Slice, reach: float) -> bool:
    alike = one.hounsfield and leader.hounsfield and one.pixels.shape == leader.pixels.shape
    if not alike or one.position is None or leader.position is None:
        return False
    return 0 < abs(one.position - leader.position) <= reach
