"""The one path from a scan to its answer, for the worker, the command line and evaluation alike."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from drapnet.diagnosis.finding import CaseFinding, Refusal, SliceFinding
from drapnet.diagnosis.gate import REASONS
from drapnet.diagnosis.slice_reader import SliceInWork, SliceReader
from drapnet.diagnosis.tally import Tally
from drapnet.files.scan import Scan, Skipped, Slice
from drapnet.model.bundle import Bundle
from drapnet.schema import SkippedFile

BATCH = {"cpu": 24, "cuda": 128}
"""Slices of 512×512 that are held at once. Larger slices make smaller batches."""
SAMPLING_MM = 2.5
"""The ensemble reads a thin scan at about this spacing. The outliner reads every slice."""

OnSlice = Callable[[Scan, int, Slice], None]


class Diagnoser:
    """Loads the model once. Memory for pixels is one batch, however long a scan is."""

    def __init__(self, model: Path | Bundle | None = None, device: str = "auto", exact: bool = False) -> None:
        """With `exact`, the ensemble reads every slice, and a CPU runs it in float32. That is slower."""
        self.bundle = model if isinstance(model, Bundle) else Bundle.load(model)
        self.version = self.bundle.manifest.version
        self._reader = SliceReader(self.bundle, device, exact)
        self.device = self._reader.device
        self._sampling_mm = 0 if exact else SAMPLING_MM

    def warm_up(self) -> None:
        """Pay for the first pass through each network now, and not with the first upload."""
        noise = np.random.default_rng(0).integers(0, 256, (256, 256), np.int16)
        one = SliceInWork(Scan("", "picture", 1, lambda: iter(())), Slice(noise, "grey", "", ""))
        self._reader.read([one])
        self._reader.read_admitted([one])

    def diagnose(
        self, scan: Scan, on_slice: Callable[[int, Slice], None] | None = None
    ) -> CaseFinding | Refusal:
        """`on_slice` gets each upright slice with its index in the finding, before the outcome is known."""
        tell: OnSlice | None = (lambda _, index, one: on_slice(index, one)) if on_slice else None
        return next(self.diagnose_all([scan], tell))

    def diagnose_all(
        self, scans: Iterable[Scan], on_slice: OnSlice | None = None
    ) -> Iterator[CaseFinding | Refusal]:
        """One outcome for each scan, in order. Small scans share a batch, which changes no answer."""
        unfinished: deque[Tally] = deque()
        batch: list[tuple[Tally, SliceInWork]] = []
        pixels = 0
        for scan in scans:
            unfinished.append(tally := Tally(scan))
            for one in self._with_leaders(tally):
                batch.append((tally, one))
                pixels += max(one.slice.pixels.size, 512 * 512)
                if pixels >= BATCH[self.device.type] * 512 * 512:
                    self._read(batch, on_slice)
                    batch, pixels = [], 0
                    while unfinished[0] is not tally:
                        yield unfinished.popleft().outcome(self.bundle.manifest)
        self._read(batch, on_slice)
        while unfinished:
            yield unfinished.popleft().outcome(self.bundle.manifest)

    def _with_leaders(self, tally: Tally) -> Iterator[SliceInWork]:
        scan, leader = tally.scan, None
        reach = self._sampling_mm - (scan.geometry.step or 0) / 2 if scan.oriented else 0
        for one in scan.slices():
            if isinstance(one, Skipped):
                tally.skipped.append(SkippedFile(**asdict(one)))
                tally.lost += 1
            elif leader and _follows(one, leader.slice, reach):
                yield SliceInWork(scan, one, leader)
            else:
                yield (leader := SliceInWork(scan, one))

    def _read(self, batch: list[tuple[Tally, SliceInWork]], on_slice: OnSlice | None) -> None:
        self._reader.read([work for _, work in batch])
        for tally, work in batch:
            one, refusal = work.slice, work.admission.refusal
            # Loose pictures have no header to vouch that they belong together, as a series' slices do.
            if refusal and refusal != "no_lung" and tally.scan.kind == "picture":
                tally.skipped.append(SkippedFile(file=one.file, code=refusal, reason=REASONS[refusal]))
                continue
            if refusal:
                tally.refusals[refusal] += 1
            if on_slice:
                on_slice(tally.scan, len(tally.slices), one)
            shape = one.pixels.shape[0], one.pixels.shape[1]
            tally.slices.append(
                SliceFinding(one.file, one.frame, one.sop_uid or None, one.position, shape, work.lung)
            )
            tally.outlines.append(work.outline)


def _follows(one: Slice, leader: Slice, reach: float) -> bool:
    alike = one.hounsfield and leader.hounsfield and one.pixels.shape == leader.pixels.shape
    if not alike or one.position is None or leader.position is None:
        return False
    return 0 < abs(one.position - leader.position) <= reach
