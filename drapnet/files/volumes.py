"""Cut a volume into axial slices, one at a time. Its header is believed only if the anatomy agrees."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drapnet.files.anatomy import Chest, find_chest
from drapnet.files.frames import Frame, Header, Pixels, check_size, damaged, recipe
from drapnet.files.grey import interpret
from drapnet.files.grid import Grid
from drapnet.files.hounsfield import Scale, find_scale, in_hounsfield, to_int16
from drapnet.files.orientation import SEND_AXIAL, Turn, normal, upright
from drapnet.files.scan import Unreadable
from drapnet.files.spool import Extent

_COARSE_SIDE = 96
_LUNGS_WIDTH = (70, 450)
"""Millimetres across both lungs, from a newborn's to the largest."""
_LUNGS_SHAPE = (0.3, 1.4)
"""Their height for each millimetre of their width."""


class _Cut(NamedTuple):
    """How upright axial slices come out of the array."""

    axis: int
    turn: Turn

    def in_plane(self) -> tuple[int, int]:
        down, across = (other for other in range(3) if other != self.axis)
        return down, across


def header(extent: Extent, grid: Grid) -> Header:
    if np.dtype(grid.dtype).kind not in "iuf":
        raise _not_ct()
    middle_side, longest_side = sorted(grid.shape)[1:]
    check_size(middle_side, middle_side, longest_side)
    grid = grid._replace(start=extent.size - grid.size) if grid.start < 0 else grid
    if min(grid.shape) < 1 or not 0 <= grid.start <= extent.size - grid.size:
        raise damaged("The file is cut short")

    affine = _usable(grid.affine)
    coarse, strides = _coarse(extent, grid)
    # With no header to go by, the slices are the square faces.
    axis = _likeliest_axis(grid.shape) if affine is None else _axial_axis(affine)
    scale = _scale(extent, grid, axis)
    chest = find_chest(_like_hounsfield(coarse, scale, axis), strides)
    if affine is not None and (chest is None or _agrees(affine, chest)):
        return Header("nifti", _placed_frames(grid, affine, scale))
    return Header("nifti", _unplaced_frames(grid, chest, affine, scale))


def _usable(rows: list[list[float]] | None) -> NDArray[Any] | None:
    """The affine, unless it is senseless, or the identity that scripts give an array they know nothing of."""
    if rows is None or not np.isfinite(affine := np.array(rows)).all() or not np.linalg.det(affine[:, :3]):
        return None
    return None if np.isin(affine[:, :3], (-1, 0, 1)).all() and not affine[:, 3].any() else affine


def _voxel_sizes(affine: NDArray[Any]) -> NDArray[Any]:
    return np.linalg.norm(affine[:, :3], axis=0)


def _axial_axis(affine: NDArray[Any]) -> int:
    return int(np.argmax(np.abs(affine[2, :3]) / _voxel_sizes(affine)))


def _likeliest_axis(shape: tuple[int, int, int]) -> int:
    return min((2, 0, 1), key=lambda axis: abs(math.log(shape[axis - 1] / shape[axis - 2])))


def _agrees(affine: NDArray[Any], chest: Chest) -> bool:
    sizes = _voxel_sizes(affine)
    for direction, (axis, sign) in enumerate(zip(chest.axes, chest.signs, strict=True)):
        cosine = affine[direction, axis] / sizes[axis]
        if abs(cosine) < 0.5 or cosine * sign < 0:
            return False
    width = chest.width * sizes[chest.axes[0]]
    if not _LUNGS_WIDTH[0] < width < _LUNGS_WIDTH[1]:
        return False
    return not chest.height or _LUNGS_SHAPE[0] < chest.height * sizes[chest.axes[2]] / width < _LUNGS_SHAPE[1]


def _placed_frames(grid: Grid, affine: NDArray[Any], scale: Scale | None) -> list[Frame]:
    """A volume in a lung window shows no spine, so which way up it lies is left to the gate."""
    sizes, axis = _voxel_sizes(affine), _axial_axis(affine)
    directions = (affine[:, :3] / sizes).T
    down, across = _Cut(axis, Turn()).in_plane()
    in_plane = sizes[[down, across]]
    if min(grid.shape[down], grid.shape[across]) == 1 or max(in_plane) > 3 * min(in_plane):
        raise _not_axial()
    cut = _Cut(axis, upright(directions[across].tolist(), directions[down].tolist()))
    to_head = np.array(normal(directions[across], directions[down]))
    return [
        _frame(
            grid,
            cut,
            index,
            scale,
            position=round(float(to_head @ (affine[:, 3] + index * affine[:, axis])), 2),
            spacing=cut.turn.pair(float(sizes[down]), float(sizes[across])),
            thickness=abs(float(to_head @ affine[:, axis])),
            oriented=scale is not None,
        )
        for index in range(grid.shape[axis])
    ]


def _unplaced_frames(
    grid: Grid, chest: Chest | None, affine: NDArray[Any] | None, scale: Scale | None
) -> list[Frame]:
    """Upright and from head to feet as far as the anatomy tells, with no sizes, positions or sides."""
    axis = _likeliest_axis(grid.shape)
    side, front = _Cut(axis, Turn()).in_plane()
    (side, front, axis), signs = (chest.axes, chest.signs) if chest else ((side, front, axis), (0, 0, 0))
    if max(grid.shape[side], grid.shape[front]) > 2.5 * min(grid.shape[side], grid.shape[front]):
        raise _not_axial()
    claimed_head = 1 if affine is None or affine[2, axis] >= 0 else -1
    left, back, head = signs[0] or 1, signs[1] or 1, signs[2] or claimed_head
    cut = _Cut(axis, Turn(transpose=side < front, flip_rows=back < 0, flip_columns=left < 0))
    indices = range(grid.shape[axis])[::-head]
    return [_frame(grid, cut, index, scale, rank=rank) for rank, index in enumerate(indices)]


def _frame(grid: Grid, cut: _Cut, index: int, scale: Scale | None, **geometry: Any) -> Frame:
    rows, columns = cut.turn.pair(*(grid.shape[axis] for axis in cut.in_plane()))
    check_size(rows, columns)
    decode = recipe(_decode, grid=grid, cut=cut, index=index, scale=scale)
    return Frame(index, (rows, columns), decode, **geometry)


def _decode(extent: Extent, grid: Grid, cut: _Cut, index: int, scale: Scale | None) -> Pixels:
    values = cut.turn.apply(_plane(extent, grid, cut.axis, index))
    return interpret(values if scale else _claimed_values(values, grid), scale)


def _plane(extent: Extent, grid: Grid, axis: int, index: int) -> NDArray[Any]:
    # Mapped anew for each slice, so that the pages already read don't stay in this process.
    with open(extent.descriptor, "rb", closefd=False) as file:
        volume = np.memmap(file, grid.dtype, "r", extent.offset + grid.start, grid.shape, order="F")
    return np.array(np.moveaxis(volume, axis, 0)[index])


def _coarse(extent: Extent, grid: Grid) -> tuple[NDArray[Any], tuple[int, ...]]:
    first, second, third = strides = tuple(math.ceil(size / _COARSE_SIDE) for size in grid.shape)
    planes = [
        _plane(extent, grid, 2, index)[::first, ::second].copy() for index in range(0, grid.shape[2], third)
    ]
    return np.stack(planes, -1), strides


def _like_hounsfield(coarse: NDArray[Any], scale: Scale | None, axis: int) -> NDArray[np.int16]:
    if scale is None:
        air, tissue = np.nanquantile(coarse, (0.15, 0.9))
        slope = 1000 / max(tissue - air, 1e-6)
        return to_int16(coarse, slope, -tissue * slope).clip(max=0)
    return np.stack([in_hounsfield(plane, scale) for plane in np.moveaxis(coarse, axis, 0)], axis)


def _scale(extent: Extent, grid: Grid, axis: int) -> Scale | None:
    """A volume names no modality, so its values must show that it is CT, or else be a windowed picture."""
    count = grid.shape[axis]
    samples = [
        _plane(extent, grid, axis, index) for index in sorted({count // 4, count // 2, 3 * count // 4})
    ]
    claimed = [_claimed_values(sample, grid) for sample in samples]
    has_air = any(np.mean(values < -700) > 0.02 for values in claimed)
    scale = find_scale(samples, Scale(grid.slope, grid.intercept), surely_ct=has_air)
    if scale is None and not all(np.nanmin(values) >= 0 and np.nanmax(values) <= 255 for values in claimed):
        raise _not_ct()
    return scale


def _claimed_values(stored: NDArray[Any], grid: Grid) -> NDArray[Any]:
    unscaled = (grid.slope, grid.intercept) == (1, 0)
    return stored if unscaled else stored.astype(np.float64) * grid.slope + grid.intercept


def _not_axial() -> Unreadable:
    return Unreadable("not_axial", f"This is a stack of coronal or sagittal views. {SEND_AXIAL}")


def _not_ct() -> Unreadable:
    reason = "The volume's values are not Hounsfield units: it may be MR, or rescaled. Send the chest CT."
    return Unreadable("not_ct", reason)
