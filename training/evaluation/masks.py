"""A case's outline, percent and heat against the masks and estimates of its manifest."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drapnet.diagnosis.finding import CaseFinding, SliceFinding, explained_disease
from drapnet.files.dataset import DatasetError, Row, read_mask
from drapnet.files.reader import read_slice
from drapnet.files.scan import Slice, Unreadable
from drapnet.imaging.crop import Crop
from drapnet.imaging.heatmap import heat_picture
from drapnet.imaging.masks import OPACITY, OUTSIDE, mask_picture
from drapnet.labels import CLEAR, DISEASES
from drapnet.validation.scored import HeatScore, Outline, Scored

Mask = NDArray[np.bool_]

MISSED = HeatScore(0.0, 0.0, np.nan)
"""For a masked slice that was refused, or in which no lung was found."""


class References:
    """Adds to each case how it compares with its rows' `lesion_mask`, `lung_mask` and `percent`."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._percents = {row.name: _percent(row) for row in rows if row.column("percent")}
        self._outlined_patients = {row.patient for row in rows if row.lesion_mask and row.patient}
        self.unusable_masks = 0

    def of_refused(self, case: Scored, row: Row) -> Scored:
        """A refusal outlines nothing."""
        if row.name in self._percents:
            case = case._replace(percent_errors=(-self._percents[row.name],))
        if row.lesion_mask is None:
            return case
        lesions = _mask(row.lesion_mask)
        lungs = _mask(row.lung_mask) if row.lung_mask else None
        true_lung = int((lungs | lesions).sum()) if lungs is not None and lungs.shape == lesions.shape else 0
        outline = Outline(0, 0, true_lung, int(lesions.sum()), 0)
        return case._replace(heat=MISSED if lesions.any() else None, outlines=(outline,))

    def of_diagnosed(
        self, case: Scored, finding: CaseFinding, slices: Sequence[Slice], rows: Sequence[Row]
    ) -> Scored:
        """`slices` and `rows` have an entry for each of the finding's slices."""
        frames = Counter(row.name for row in rows)
        heats, outlines, errors = [], [], {}
        for one, pixels, row in zip(finding.slices, slices, rows, strict=True):
            alone = frames[row.name] == 1
            if row.name in self._percents:
                own = (one.lung.opacity_percent if one.lung else 0) if alone else finding.extent.percent
                errors[row.name] = (own or 0) - self._percents[row.name]
            if alone and (masks := self._masks(row, pixels)):
                outlines.append(outline_of(one, *masks))
                if masks[0].any():
                    heat = served_heat(finding, one)
                    heats.append(heat_score(heat, masks[0], one.lung.crop) if one.lung else MISSED)
        self.unusable_masks += len({row.name for row in rows if row.lesion_mask and frames[row.name] > 1})
        return case._replace(
            heat=HeatScore(*np.mean(heats, axis=0).tolist()) if heats else None,
            outlines=tuple(outlines),
            percent_errors=tuple(errors.values()),
        )

    def _masks(self, row: Row, upright: Slice) -> tuple[Mask, Mask | None] | None:
        """Lesions and lungs, turned as the gate turned the picture."""
        if row.lesion_mask is None:
            # A patient's percent is too high without the slices on which no lesion was marked.
            counts = row.label == CLEAR and row.patient in self._outlined_patients
            return (np.zeros(upright.pixels.shape, bool), None) if counts else None
        sent = read_slice(row.file).pixels
        turns = next((n for n in range(4) if np.array_equal(np.rot90(sent, n), upright.pixels)), 0)
        lesions = np.rot90(_mask(row.lesion_mask), turns)
        lungs = np.rot90(_mask(row.lung_mask), turns) if row.lung_mask else None
        if any(mask is not None and mask.shape != upright.pixels.shape for mask in (lesions, lungs)):
            self.unusable_masks += 1
            return None
        return lesions, lungs


def outline_of(one: SliceFinding, lesions: Mask, lungs: Mask | None) -> Outline:
    """With no lung mask, the model's own lungs and the true lesions together stand in for it."""
    packed, crop = (one.lung.mask, one.lung.crop) if one.lung else (None, None)
    drawn = mask_picture(packed, crop, one.shape)
    lung, opacity = drawn != OUTSIDE, drawn == OPACITY
    true_lung = (lung if lungs is None else lungs) | lesions
    return Outline(*(int(mask.sum()) for mask in (lung, opacity, true_lung, lesions, opacity & lesions)))


def served_heat(case: CaseFinding, one: SliceFinding) -> NDArray[np.uint8]:
    """The heatmap that a reader is shown first, which explains the model's answer and not the true label."""
    if one.lung is None:
        return np.zeros(one.shape, np.uint8)
    disease = DISEASES.index(explained_disease(case.label, case.probabilities))
    return heat_picture(one.lung.heat[disease], one.lung.crop, one.shape)


def heat_score(heat: NDArray[np.uint8], mask: Mask, crop: Crop) -> HeatScore:
    """Pixels that tie for hottest share the point. A dark heatmap points nowhere, and scores nothing."""
    chance = float(mask[crop.region].mean())
    if not heat.any():
        return HeatScore(0.0, 0.0, chance)
    return HeatScore(float(mask[heat == heat.max()].mean()), float(heat[mask].sum() / heat.sum()), chance)


def _percent(row: Row) -> float:
    text = row.column("percent") or ""
    try:
        percent = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        percent = np.nan
    if not 0 <= percent <= 100:
        raise DatasetError(f"The percent of {row.name} is {text!r}. Give a number from 0 to 100, or nothing.")
    return percent


def _mask(path: Path) -> Mask:
    try:
        return read_mask(path)
    except Unreadable as problem:
        raise DatasetError(f"The mask {path} can't be read. {problem}") from None
