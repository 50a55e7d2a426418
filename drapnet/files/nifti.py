"""NIfTI-1 and NIfTI-2 volumes, cut into axial slices one at a time."""

import math
from typing import Any, NamedTuple

import nibabel
import numpy as np
from numpy.typing import NDArray

from drapnet.files.frames import Frame, Header, Pixels, check_size, damaged, recipe
from drapnet.files.hounsfield import find_offset, interpret
from drapnet.files.orientation import SEND_AXIAL, Turn, normal, upright
from drapnet.files.scan import Unreadable
from drapnet.files.spool import Extent

_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}


class _Volume(NamedTuple):
    start: int
    dtype: str
    shape: tuple[int, ...]
    slope: float
    intercept: float
    axis: int
    """The array's axis that runs along the patient."""
    turn: Turn

    def values(self, extent: Extent, index: int) -> NDArray[Any]:
        # Mapped anew for each slice, so that the pages already read don't stay in this process.
        with open(extent.descriptor, "rb", closefd=False) as file:
            volume = np.memmap(file, self.dtype, "r", extent.offset + self.start, self.shape, order="F")
        values = np.array(np.moveaxis(volume, self.axis, 0)[index])
        if (self.slope, self.intercept) != (1, 0):
            values = values.astype(np.float64) * self.slope + self.intercept
        return self.turn.apply(values)


def header(extent: Extent) -> Header:
    version = nibabel.Nifti2Header if extent.read(4, 3) == b"n+2" else nibabel.Nifti1Header
    tags = version(extent.read(0, version.sizeof_hdr))
    shape = (*tags.get_data_shape(), 1, 1)
    if math.prod(shape[3:]) != 1:
        raise Unreadable("unsupported", "The file holds several volumes. Save the chest CT alone, in 3D.")
    shape, dtype = shape[:3], tags.get_data_dtype()
    if dtype.kind not in "iuf":
        raise _not_ct()

    # NIfTI's x and y grow to the right and the front, DICOM's to the left and the back.
    affine = np.diag([-1.0, -1.0, 1.0]) @ tags.get_best_affine()[:3]
    affine *= _MILLIMETRES.get(tags.get_xyzt_units()[0], 1.0)
    sizes = np.linalg.norm(affine[:, :3], axis=0)
    if not (np.isfinite(affine).all() and sizes.all()):
        raise damaged("The file's voxel sizes or orientation make no sense")
    directions = (affine[:, :3] / sizes).T
    axis = int(np.argmax(np.abs(directions[:, 2])))
    down, across = (other for other in range(3) if other != axis)
    if min(shape[down], shape[across]) == 1 or max(sizes[[down, across]]) > 3 * min(sizes[[down, across]]):
        raise Unreadable("not_axial", f"This is a stack of coronal or sagittal views. {SEND_AXIAL}")
    turn = upright(directions[across].tolist(), directions[down].tolist())
    check_size(shape[down], shape[across], shape[axis])

    start = max(tags.get_data_offset(), version.single_vox_offset)
    if min(shape) < 1 or start + math.prod(shape) * dtype.itemsize > extent.size:
        raise damaged("The file is cut short")
    slope, intercept = tags.get_slope_inter()
    volume = _Volume(start, dtype.str, shape, slope or 1, intercept or 0, axis, turn)
    offset = _offset(extent, volume)

    to_head = np.array(normal(directions[across], directions[down]))
    frames = [
        Frame(
            index,
            turn.pair(shape[down], shape[across]),
            recipe(_decode, volume=volume, index=index, offset=offset),
            position=round(float(to_head @ (affine[:, 3] + index * affine[:, axis])), 2),
            spacing=turn.pair(float(sizes[down]), float(sizes[across])),
            thickness=float(sizes[axis]),
            oriented=bool(tags["sform_code"] or tags["qform_code"]),
        )
        for index in range(shape[axis])
    ]
    return Header("nifti", frames)


def _offset(extent: Extent, volume: _Volume) -> int | None:
    """NIfTI names no modality, so the values must show that this is CT, or else be a windowed picture."""
    count = volume.shape[volume.axis]
    samples = [volume.values(extent, index) for index in sorted({count // 4, count // 2, 3 * count // 4})]
    if any(np.mean(sample < -700) > 0.02 for sample in samples):
        return 0
    for sample in samples:
        if (offset := find_offset(sample)) is not None:
            return offset
    if all(sample.min() >= 0 and sample.max() <= 255 for sample in samples):
        return None
    raise _not_ct()


def _decode(extent: Extent, volume: _Volume, index: int, offset: int | None) -> Pixels:
    return interpret(volume.values(extent, index), offset)


def _not_ct() -> Unreadable:
    reason = "The volume's values are not Hounsfield units: it may be MR, or rescaled. Send the chest CT."
    return Unreadable("not_ct", reason)
