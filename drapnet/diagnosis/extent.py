"""How much of the lungs is opaque, and where."""

from typing import get_args

import cv2
import numpy as np

from drapnet.diagnosis.evidence import Floats
from drapnet.diagnosis.lesions import Spot
from drapnet.diagnosis.lung_volume import LungVolume
from drapnet.diagnosis.outline import LUNG, OPACITY, SOLID, TINY_NODULES, Cells, has
from drapnet.diagnosis.voxels import Voxels
from drapnet.model.cores import on_cores
from drapnet.schema import Extent, Lesion, LungExtent, Side, Zone

SIDES: tuple[Side, ...] = get_args(Side)
ZONES: tuple[Zone, ...] = get_args(Zone)

_KINDS = (LUNG, OPACITY, OPACITY | SOLID, TINY_NODULES)


class Measures:
    """Sums over a lung volume. It gives only what the files support: the rest is None."""

    def __init__(self, volume: LungVolume, voxels: Voxels, oriented: bool, whole: bool) -> None:
        """`whole` means that the slices cover the lungs from apex to base, which zones need."""
        self._volume, self._voxels = volume, voxels
        self._is_left = volume.is_left()
        self._oriented = oriented
        self._zoned = whole and volume.joined and voxels.placed
        self._in_ml = voxels.spaced and voxels.placed
        self._hounsfield = all(one.hounsfield for one in volume.outlines if one)
        # The cells of each value on each side of each slice, and from those the cells of each kind.
        side_bit = self._is_left * np.uint8(128)
        counts = np.array(on_cores(lambda one: _histogram(one | side_bit), volume.cells), int)
        values = np.arange(128, dtype=np.uint8)
        cells = counts.reshape(-1, 2, 128) @ np.array([has(values, kind) for kind in _KINDS]).T
        ml = cells * voxels.widths[:, None, None] * voxels.cell_area / 1000
        self._lung, self._opacity, self._solid, self._tiny_nodules = ml.transpose(2, 1, 0)
        """(sides, slices) in millilitres, measured or not."""

    @property
    def opaque_areas(self) -> Floats:
        """Square centimetres of opacity on each slice."""
        return self._opacity.sum(0) / self._voxels.widths * 10

    @property
    def tiny_nodules(self) -> float:
        """The share of the lungs that is full of them."""
        return float(self._tiny_nodules.sum() / self._lung.sum())

    @property
    def solid(self) -> float:
        """The share of the opacity that is as dense as consolidation."""
        return float(self._solid.sum() / max(self._opacity.sum(), 1e-9))

    def slice_percent(self, index: int) -> float:
        return _percent(self._opacity[:, index], self._lung[:, index])

    def extent(self) -> Extent:
        extent = Extent(percent=_percent(self._opacity, self._lung))
        if len(self._voxels.widths) == 1:
            return extent
        extent.opacity_ml, extent.lung_ml = self._ml(self._opacity), self._ml(self._lung)
        if self._hounsfield:
            extent.ground_glass_ml = self._ml(self._opacity - self._solid)
            extent.consolidation_ml = self._ml(self._solid)
        if self._oriented:
            extent.right, extent.left = self._one_lung(0), self._one_lung(1)
        if self._zoned:
            by_zone = sum(self._in_zones(side) @ self._opacity[side] for side in range(len(SIDES)))
            if np.max(by_zone) > np.sum(by_zone) / 2:
                extent.main_zone = ZONES[int(np.argmax(by_zone))]
        return extent

    def lesion(self, spot: Spot) -> Lesion:
        row, column = spot.section.middle
        outline, side = self._volume.outlines[spot.slice], int(self._is_left[row, column])
        assert outline
        (top, left, height, width), cells = self._volume.box, len(self._is_left)
        return Lesion(
            slice=spot.slice,
            x=int((left + (column + 0.5) / cells * width) * outline.shape[1]),
            y=int((top + (row + 0.5) / cells * height) * outline.shape[0]),
            side=SIDES[side] if self._oriented else None,
            zone=ZONES[int(self._in_zones(side)[:, spot.slice].argmax())] if self._zoned else None,
            diameter_mm=round(spot.section.diameter_mm, 1) if self._voxels.spaced else None,
            ml=round(spot.ml, 2) if self._in_ml else None,
        )

    def _one_lung(self, side: int) -> LungExtent:
        lung, opacity = self._lung[side], self._opacity[side]
        shares = list(self._in_zones(side)) if self._zoned else []
        zones = {
            zone: _percent(share * opacity, share * lung) for zone, share in zip(ZONES, shares, strict=False)
        }
        return LungExtent(
            percent=_percent(opacity, lung), opacity_ml=self._ml(opacity), lung_ml=self._ml(lung), **zones
        )

    def _in_zones(self, side: int) -> Floats:
        """(zones, slices): the share of each slice that lies in each third of this lung's height."""
        tops, widths = self._voxels.depths - self._voxels.widths / 2, self._voxels.widths
        own = self._lung[side] / widths >= 0.01 * (self._lung[side] / widths).max()
        top, bottom = tops[own].min(), (tops + widths)[own].max()
        borders = np.array([-np.inf, top + (bottom - top) / 3, bottom - (bottom - top) / 3, np.inf])
        return np.diff(((borders[:, None] - tops) / widths).clip(0, 1), axis=0)

    def _ml(self, parts: Floats) -> float | None:
        return round(float(parts.sum()), 1) if self._in_ml else None


def _histogram(cells: Cells) -> cv2.typing.MatLike:
    return cv2.calcHist([cells], [0], None, [256], [0, 256])


def _percent(part: Floats, whole: Floats) -> float:
    return round(float(100 * part.sum() / max(whole.sum(), 1e-9)), 2)
