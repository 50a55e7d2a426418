"""The size of a lung volume's cells in millimetres: measured where the files say, and otherwise assumed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drapnet.diagnosis.coverage import CHEST_MM
from drapnet.diagnosis.evidence import Floats
from drapnet.diagnosis.lung_volume import LungVolume

CROP_MM = 320.0
"""Without pixel spacing, the crop around both lungs is taken to be this wide."""
WIDEST_MEASURED_MM = 20.0
"""Slices further apart than this are samples of the lungs, and give no millilitres."""


@dataclass(frozen=True)
class Voxels:
    cell: tuple[float, float]
    """Millimetres between rows of cells, and between columns."""
    depths: Floats
    """Each slice's place, growing towards the feet."""
    widths: Floats
    """What each slice stands for. The two beside a gap share it."""
    step: float
    spaced: bool
    """`cell` is measured."""
    placed: bool
    """`depths` and `widths` are measured."""

    @property
    def cell_area(self) -> float:
        return self.cell[0] * self.cell[1]


def voxels_of(volume: LungVolume, positions: Sequence[float | None]) -> Voxels:
    """Positions run along the slices' normal, so a tilted gantry changes no volume."""
    outline, side = next(one for one in volume.outlines if one), volume.cells.shape[-1]
    rows, columns = volume.box[2] * outline.shape[0], volume.box[3] * outline.shape[1]
    between_rows, between_columns = outline.spacing or (CROP_MM / columns,) * 2
    placed = None not in positions and len(set(positions)) > 1
    depths = -np.array(positions, float) if placed else np.arange(len(positions)) * CHEST_MM / len(positions)
    levels, level_of, repeats = np.unique(depths, return_inverse=True, return_counts=True)
    steps = np.diff(levels) if len(levels) > 1 else np.ones(1)
    step = float(np.quantile(steps, 0.5, method="lower"))
    reach = np.concatenate([[step], steps, [step]])
    widths = ((reach[:-1] + reach[1:])[: len(levels)] / 2 / repeats)[level_of]
    cell = between_rows * rows / side, between_columns * columns / side
    return Voxels(
        cell, depths, widths, step, outline.spacing is not None, placed and step <= WIDEST_MEASURED_MM
    )
