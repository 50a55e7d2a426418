"""The size of a lung volume's cells in millimetres: measured where the files say, and otherwise assumed."""

from dataclasses import dataclass

from drapnet.diagnosis.depths import Depths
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


def voxels_of(volume: LungVolume, depths: Depths) -> Voxels:
    outline, side = next(one for one in volume.outlines if one), volume.cells.shape[-1]
    rows, columns = volume.box[2] * outline.shape[0], volume.box[3] * outline.shape[1]
    between_rows, between_columns = outline.spacing or (CROP_MM / columns,) * 2
    cell = between_rows * rows / side, between_columns * columns / side
    placed = depths.placed and depths.step <= WIDEST_MEASURED_MM
    return Voxels(cell, depths.mm, depths.widths(), depths.step, outline.spacing is not None, placed)
