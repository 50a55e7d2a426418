"""The one path from a scan to its answer, for the worker, the command line and evaluation alike."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from drapnet.diagnosis.finding import CaseFinding, LungFinding, Refusal, SliceFinding, by_label
from drapnet.diagnosis.gate import REASONS, Admission, Gate
from drapnet.diagnosis.tally import Tally
from drapnet.files.scan import Scan, Skipped, Slice, pixel_hash
from drapnet.imaging.preprocess import Prepared, prepare
from drapnet.labels import LABELS
from drapnet.model.bundle import Bundle
from drapnet.model.cores import on_cores
from drapnet.model.ensemble import Ensemble, Prediction
from drapnet.model.uncertainty import review_codes
from drapnet.schema import SkippedFile

BATCH = {"cpu": 16, "cuda": 128}
"""Slices of 512×512 that are held at once. Larger slices make smaller batches."""

OnSlice = Callable[[Scan, int, Slice], None]


class Diagnoser:
    """Loads the model once. Memory for pixels is one batch, however long a scan is."""

    def __init__(self, model: Path | Bundle | None = None, device: str = "auto") -> None:
        self.bundle = model if isinstance(model, Bundle) else Bundle.load(model)
        self.version = self.bundle.manifest.version
        self._ensemble = Ensemble(self.bundle, device)
        self.device = self._ensemble.device
        self._gate = Gate()
        self._batch = BATCH[self.device.type]

    def warm_up(self) -> None:
        """Pay for the first pass through each network now, and not with the first upload."""
        noise = np.random.default_rng(0).integers(0, 256, (256, 256), np.int16)
        self._gate.judge(Scan("", "picture", 1, lambda: iter(())), Slice(noise, "grey", "", ""))
        self._ensemble.predict(prepare(noise, False, self.bundle.manifest.preprocessing).image[None])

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
        batch: list[tuple[Tally, Slice]] = []
        pixels = 0
        for scan in scans:
            unfinished.append(tally := Tally(scan))
            for one in scan.slices():
                if isinstance(one, Skipped):
                    tally.skipped.append(SkippedFile(**asdict(one)))
                    tally.lost += 1
                    continue
                batch.append((tally, one))
                pixels += max(one.pixels.size, 512 * 512)
                if pixels >= self._batch * 512 * 512:
                    self._read(batch, on_slice)
                    batch, pixels = [], 0
                    while unfinished[0] is not tally:
                        yield unfinished.popleft().outcome(self.bundle.manifest)
        self._read(batch, on_slice)
        while unfinished:
            yield unfinished.popleft().outcome(self.bundle.manifest)

    def _read(self, batch: list[tuple[Tally, Slice]], on_slice: OnSlice | None) -> None:
        seen = on_cores(self._look_at, [tally.scan for tally, _ in batch], [one for _, one in batch])
        lungs = self._lungs([(prepared, admission) for _, admission, prepared in seen if prepared])
        for (tally, _), (one, admission, _) in zip(batch, seen, strict=True):
            if admission.refusal and _is_foreign(tally.scan, admission):
                reason = REASONS[admission.refusal]
                tally.skipped.append(SkippedFile(file=one.file, code=admission.refusal, reason=reason))
                continue
            if admission.refusal:
                tally.refusals[admission.refusal] += 1
            if on_slice:
                on_slice(tally.scan, len(tally.slices), one)
            rows, columns = one.pixels.shape
            lung = None if admission.refusal else next(lungs)
            found = SliceFinding(
                one.file, one.frame, one.sop_uid or None, one.position, (rows, columns), lung
            )
            tally.slices.append(found)

    def _look_at(self, scan: Scan, one: Slice) -> tuple[Slice, Admission, Prepared | None]:
        """The slice upright, the gate's admission on it, and the networks' input if it was admitted."""
        admission = self._gate.judge(scan, one)
        one = _turned(one, admission.turns)
        spec = self.bundle.manifest.preprocessing
        return one, admission, None if admission.refusal else prepare(one.pixels, one.hounsfield, spec)

    def _lungs(self, admitted: list[tuple[Prepared, Admission]]) -> Iterator[LungFinding]:
        prepared = [one for one, _ in admitted]
        done = 0
        while part := prepared[done : done + self._batch]:
            try:
                prediction = self._ensemble.predict(np.stack([one.image for one in part]))
            except torch.OutOfMemoryError:
                if len(part) == 1:
                    raise
                self._batch = len(part) // 2
                continue
            for index, one in enumerate(part):
                yield self._lung(prediction, index, one, admitted[done + index][1])
            done += len(part)

    def _lung(
        self, prediction: Prediction, index: int, prepared: Prepared, admission: Admission
    ) -> LungFinding:
        return LungFinding(
            label=LABELS[prediction.labels[index]],
            probabilities=by_label(prediction.probabilities[index]),
            members=prediction.members[index],
            review_codes=tuple(review_codes(prediction, index, self.bundle.manifest.thresholds)),
            heat=prediction.heat[index],
            crop=prepared.crop,
            majority_vote=LABELS[prediction.majority[index]],
            other=float(prediction.other[index]),
            novelty=float(prediction.novelty[index]),
            area=prepared.lung_share,
            upright=admission.upright,
        )


def _is_foreign(scan: Scan, admission: Admission) -> bool:
    """Loose pictures have no header to vouch that they belong together, as a series' slices do."""
    return scan.kind == "picture" and admission.refusal != "no_lung"


def _turned(one: Slice, turns: int) -> Slice:
    if not turns:
        return one
    pixels = np.ascontiguousarray(np.rot90(one.pixels, turns))
    spacing = one.spacing[::-1] if one.spacing and turns % 2 else one.spacing
    return replace(one, pixels=pixels, hash=pixel_hash(pixels), spacing=spacing)
