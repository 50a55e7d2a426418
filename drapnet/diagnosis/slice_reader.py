"""Take a batch of slices through the gate, the lung finder, the outliner and the ensemble.

Each network runs batched on the device. The work between them runs on all the cores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from drapnet.diagnosis.finding import LungFinding, by_label
from drapnet.diagnosis.gate import Admission, Gate
from drapnet.diagnosis.outline import OPACITY, Outline, has, packed_cells
from drapnet.files.scan import Scan, Slice, pixel_hash
from drapnet.imaging.lungs import LungFinder, thumbnail
from drapnet.imaging.preprocess import Framing, frame, grey_values
from drapnet.imaging.spec import Preprocessing
from drapnet.labels import LABELS
from drapnet.model.batched import Batched
from drapnet.model.bundle import Bundle
from drapnet.model.cores import on_cores
from drapnet.model.ensemble import Ensemble, Prediction
from drapnet.model.outliner import PREPROCESSING, Outliner
from drapnet.model.uncertainty import review_codes

NEW_OPACITY_CELLS = 5
"""A slice gets the ensemble's own look if it has a new opacity of this size, about 4 mm, unless its leader
shows far more already."""

Picture = NDArray[np.float32]


@dataclass(eq=False)
class SliceInWork:
    """A slice, which the stages fill in. A thin one shares the framing and classes of its `leader`."""

    scan: Scan
    slice: Slice
    leader: "SliceInWork | None" = None
    admission: Admission = field(default_factory=lambda: Admission(None))
    framings: dict[Preprocessing, Framing] = field(default_factory=dict)
    cuts: dict[Preprocessing, Picture] = field(default_factory=dict)
    outline: Outline | None = None
    lung: LungFinding | None = None

    def image(self, spec: Preprocessing) -> Picture:
        return self.framings[spec].scale(self.cuts[spec])

    def grey(self) -> Picture:
        return grey_values(self.slice.pixels, self.slice.hounsfield)


class SliceReader:
    def __init__(self, bundle: Bundle, device: str, exact: bool = False) -> None:
        self._manifest = bundle.manifest
        self._spec = bundle.manifest.preprocessing
        self._ensemble = Ensemble(bundle, device, exact)
        self.device = self._ensemble.device
        self._gate = Gate(device=self.device)
        self._lung_finder = Batched(LungFinder.load(), self.device)
        self._outliner = Batched(bundle.outliner or Outliner.load(), self.device)

    def read(self, batch: Sequence[SliceInWork]) -> None:
        """Fill in each slice. A leader comes before its followers, here or in an earlier batch."""
        try:
            self._read(batch)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            self.read(batch[: len(batch) // 2])
            self.read(batch[len(batch) // 2 :])

    def _read(self, batch: Sequence[SliceInWork]) -> None:
        leaders = [one for one in batch if one.leader is None]
        admissions = self._gate.judge([one.scan for one in leaders], [one.slice for one in leaders])
        for one, admission in zip(leaders, admissions, strict=True):
            one.admission, one.slice = admission, _turned(one.slice, admission.turns)
        for one in batch:
            one.admission = (one.leader or one).admission
        self.read_admitted([one for one in batch if not one.admission.refusal])

    def read_admitted(self, admitted: Sequence[SliceInWork]) -> None:
        leaders = [one for one in admitted if one.leader is None]
        pictures = on_cores(SliceInWork.grey, leaders)
        on_cores(self._frame, leaders, pictures, self._lung_finder(on_cores(thumbnail, pictures)))
        images = on_cores(_outliners_input, admitted)
        on_cores(_outline, admitted, images, self._outliner(images))
        own_look = on_cores(_shows_more_than_its_leader, admitted)
        self._classify([one for one, wanted in zip(admitted, own_look, strict=True) if wanted])
        for one in admitted:
            one.lung = one.lung or (one.leader or one).lung

    def _frame(self, one: SliceInWork, picture: Picture, lung_logits: Picture) -> None:
        for spec in {PREPROCESSING, self._spec}:
            one.framings[spec], one.cuts[spec] = frame(picture, lung_logits[0], spec)

    def _classify(self, slices: Sequence[SliceInWork]) -> None:
        if slices:
            prediction = self._ensemble.predict(np.stack(on_cores(lambda one: one.image(self._spec), slices)))
            for index, one in enumerate(slices):
                one.lung = self._lung(prediction, index, one)

    def _lung(self, prediction: Prediction, index: int, one: SliceInWork) -> LungFinding:
        return LungFinding(
            label=LABELS[prediction.labels[index]],
            probabilities=by_label(prediction.probabilities[index]),
            members=prediction.members[index],
            review_codes=tuple(review_codes(prediction, index, self._manifest.thresholds)),
            heat=prediction.heat[index],
            crop=one.framings[self._spec].crop,
            majority_vote=LABELS[prediction.majority[index]],
            other=float(prediction.other[index]),
            novelty=float(prediction.novelty[index]),
            upright=one.admission.upright,
        )


def _outliners_input(one: SliceInWork) -> Picture:
    if one.leader:
        picture, one.framings = one.grey(), one.leader.framings
        one.cuts = {spec: framing.cut(picture) for spec, framing in one.framings.items()}
    return one.image(PREPROCESSING)


def _outline(one: SliceInWork, image: Picture, logits: Picture) -> None:
    pixels, hounsfield = one.slice.pixels, one.slice.hounsfield
    framing = one.framings[PREPROCESSING]
    density = one.cuts[PREPROCESSING] if hounsfield else 1000 * image - 960
    np.copyto(logits, -9, where=framing.blanking > 0)  # A rib or the table, outside the chest cavity.
    body = (pixels[::8, ::4] > (framing.air + framing.tissue) / 2).sum(0)
    middle = (np.searchsorted(body.cumsum(), body.sum() * np.array([0.05, 0.95])).mean() + 0.5) / len(body)
    shape = pixels.shape[0], pixels.shape[1]
    one.outline = Outline(
        packed_cells(logits, density), framing.crop, shape, one.slice.spacing, middle, hounsfield
    )


def _shows_more_than_its_leader(one: SliceInWork) -> bool:
    if not (one.outline and one.leader and one.leader.outline):
        return True
    known = has(one.leader.outline.cells, OPACITY)
    count, spots, sizes, _ = cv2.connectedComponentsWithStats(has(one.outline.cells, OPACITY).view(np.uint8))
    new = np.bincount(spots[known], minlength=count) == 0
    return bool((sizes[1:, cv2.CC_STAT_AREA][new[1:]] >= max(NEW_OPACITY_CELLS, known.sum() / 4)).any())


def _turned(one: Slice, turns: int) -> Slice:
    if not turns:
        return one
    pixels = np.ascontiguousarray(np.rot90(one.pixels, turns))
    spacing = one.spacing[::-1] if one.spacing and turns % 2 else one.spacing
    return replace(one, pixels=pixels, hash=pixel_hash(pixels), spacing=spacing)
