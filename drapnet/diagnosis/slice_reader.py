"""Take a batch of slices through the gate, the lung finder, the crop, the outliner and the ensemble.

All five run batched on the device. The processor keeps the geometry of each leader's lung mask.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch

from drapnet.diagnosis.finding import LungFinding, by_label
from drapnet.diagnosis.gate import Admission, Gate
from drapnet.diagnosis.outline import OPACITY, Cells, Outline, cells_of
from drapnet.files.scan import Scan, Slice, pixel_hash
from drapnet.imaging import lungs
from drapnet.imaging.crop import Crop
from drapnet.imaging.fused import quickest_floats
from drapnet.imaging.masks import pack_mask
from drapnet.imaging.preprocess import Framed, Framing, frame, without_extremes
from drapnet.imaging.resampling import Pictures
from drapnet.labels import LABELS
from drapnet.model.batched import Batched
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble, Prediction
from drapnet.model.outliner import PREPROCESSING, Outliner
from drapnet.model.uncertainty import review_codes

NEW_OPACITY_CELLS = 5
"""A slice gets the ensemble's own look if it has a new opacity of this size, about 4 mm, unless its leader
shows far more already."""


@dataclass(eq=False)
class SliceInWork:
    """A slice, which the stages fill in."""

    scan: Scan
    slice: Slice
    admission: Admission = field(default_factory=lambda: Admission(None))
    outline: Outline | None = None
    lung: LungFinding | None = None


Group = Sequence[SliceInWork]
"""A slice that leads, and the thin slices after it, which share its admission, framing and classes."""


class SliceReader:
    def __init__(self, bundle: Bundle, device: str, exact: bool = False) -> None:
        self._manifest = bundle.manifest
        self._ensemble = Ensemble(bundle, device, exact)
        self.device = self._ensemble.device
        self._gate = Gate(device=self.device)
        self._lung_finder = Batched(lungs.LungFinder.load(), lungs.SIDE, self.device)
        precision = torch.float32 if exact else quickest_floats(self.device)
        outliner = bundle.outliner or Outliner.load()
        self._outliner = Batched(outliner, PREPROCESSING.size, self.device, precision=precision)

    def read(self, groups: Sequence[Group]) -> None:
        """Fill in each slice."""
        leaders = [group[0] for group in groups]
        admissions = self._gate.judge([one.scan for one in leaders], [one.slice for one in leaders])
        for group, admission in zip(groups, admissions, strict=True):
            for one in group:
                one.admission, one.slice = admission, _turned(one.slice, admission.turns)
        if admitted := [group for group in groups if not group[0].admission.refusal]:
            self.read_admitted(admitted)

    def read_admitted(self, groups: Sequence[Group]) -> None:
        try:
            self._read_admitted(groups)
        except torch.OutOfMemoryError:
            if len(groups) == 1:
                raise
            self.read_admitted(groups[: len(groups) // 2])
            self.read_admitted(groups[len(groups) // 2 :])

    @torch.inference_mode()
    def _read_admitted(self, groups: Sequence[Group]) -> None:
        slices: list[SliceInWork] = []
        leader_of: list[int] = []
        for group in groups:
            leader_of += [len(slices)] * len(group)
            slices += group
        leaders = sorted(set(leader_of))
        pictures = Pictures(
            [without_extremes(w.slice.pixels, w.slice.hounsfield) for w in slices], self.device
        )
        found = self._lung_finder(lungs.thumbnails(pictures, leaders))[:, 0].cpu().numpy()
        lung_logits = dict(zip(leaders, found, strict=True))

        framed = frame(pictures, lung_logits, leader_of, PREPROCESSING)
        cells = self._cells(slices, framed)
        middles = {leader: _middle(slices[leader].slice, framed.framings[leader]) for leader in leaders}
        for one, own, framing, leader in zip(slices, cells, framed.framings, leader_of, strict=True):
            one.outline = _outline(one.slice, own, framing.crop, middles[leader])

        if self._manifest.preprocessing != PREPROCESSING:
            framed = frame(pictures, lung_logits, leader_of, self._manifest.preprocessing)
        looked_at = [
            index
            for index, leader in enumerate(leader_of)
            if index == leader or _shows_more(cells[index], cells[leader])
        ]
        prediction = self._ensemble.predict(framed.images[looked_at])
        findings = {
            index: self._lung(prediction, row, framed.framings[index].crop, slices[index].admission)
            for row, index in enumerate(looked_at)
        }
        for index, one in enumerate(slices):
            one.lung = findings.get(index, findings[leader_of[index]])

    def _cells(self, slices: Sequence[SliceInWork], framed: Framed) -> Cells:
        density = framed.cuts
        if grey := [index for index, one in enumerate(slices) if not one.slice.hounsfield]:
            density = density.clone()
            density[grey] = 1000 * framed.images[grey] - 960
        # Outside the chest cavity lie the ribs and the table.
        return cells_of(self._outliner(framed.images), density).mul_(framed.blanking == 0).cpu().numpy()

    def _lung(self, prediction: Prediction, index: int, crop: Crop, admission: Admission) -> LungFinding:
        return LungFinding(
            label=LABELS[prediction.labels[index]],
            probabilities=by_label(prediction.probabilities[index]),
            members=prediction.members[index],
            review_codes=tuple(review_codes(prediction, index, self._manifest.thresholds)),
            heat=prediction.heat[index],
            crop=crop,
            majority_vote=LABELS[prediction.majority[index]],
            other=float(prediction.other[index]),
            novelty=float(prediction.novelty[index]),
            upright=admission.upright,
        )


def _outline(one: Slice, cells: Cells, crop: Crop, middle: float) -> Outline:
    rows, columns = one.pixels.shape
    return Outline(pack_mask(cells), crop, (rows, columns), one.spacing, middle, one.hounsfield)


def _middle(one: Slice, framing: Framing) -> float:
    body = (one.pixels[::8, ::4] > (framing.air + framing.tissue) / 2).sum(0).cumsum()
    return float(body.searchsorted(body[-1] * np.array([0.05, 0.95])).sum() + 1) / 2 / len(body)


def _shows_more(cells: Cells, leaders: Cells) -> bool:
    opaque, known = cells & OPACITY, (leaders & OPACITY) > 0
    least = max(NEW_OPACITY_CELLS, np.count_nonzero(known) / 4)
    if np.count_nonzero(opaque * ~known) < least:
        return False
    count, spots = cv2.connectedComponents(opaque)
    sizes = np.bincount(spots[opaque > 0], minlength=count)
    sizes.put(np.asarray(spots, np.int32)[known], 0)
    return bool(sizes.max() >= least)


def _turned(one: Slice, turns: int) -> Slice:
    if not turns:
        return one
    pixels = np.ascontiguousarray(np.rot90(one.pixels, turns))
    spacing = one.spacing[::-1] if one.spacing and turns % 2 else one.spacing
    return replace(one, pixels=pixels, hash=pixel_hash(pixels), spacing=spacing)
