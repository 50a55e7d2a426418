"""Read the header of a NIfTI, NRRD or MetaImage volume. No path that a header names is ever opened."""

import io
from collections.abc import Callable

import nibabel
import nrrd
import numpy as np

from drapnet.files.grid import Compression, Grid, several_volumes, three_axes, unusual_storage
from drapnet.files.spool import Extent

_LONGEST_HEADER = 1024**2
_MILLIMETRES = {"meter": 1000.0, "m": 1000.0, "cm": 10.0, "micron": 0.001, "um": 0.001}

_NRRD_SPACES = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (1, 1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
}
_NRRD_ENCODINGS: dict[str, Compression | None] = {
    "raw": None,
    "gzip": "gzip",
    "gz": "gzip",
    "bzip2": "bzip2",
    "bz2": "bzip2",
}

_META_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}


def _nifti(extent: Extent) -> Grid:
    version = nibabel.Nifti2Header if extent.read(4, 3) == b"n+2" else nibabel.Nifti1Header
    tags = version(extent.read(0, version.sizeof_hdr))
    # NIfTI's x and y grow to the right and the front, DICOM's to the left and the back.
    affine = np.diag([-1.0, -1.0, 1.0]) @ tags.get_best_affine()[:3]
    affine *= _MILLIMETRES.get(tags.get_xyzt_units()[0], 1.0)
    slope, intercept = tags.get_slope_inter()
    return Grid(
        three_axes(list(tags.get_data_shape())),
        tags.get_data_dtype().str,
        affine.tolist() if tags["sform_code"] or tags["qform_code"] else None,
        max(tags.get_data_offset(), version.single_vox_offset),
        slope or 1,
        intercept or 0,
    )


def _nrrd(extent: Extent) -> Grid:
    file = io.BytesIO(extent.read(0, _LONGEST_HEADER))
    fields = {name.replace(" ", ""): value for name, value in nrrd.read_header(file).items()}
    data_file, encoding = fields.get("datafile"), fields["encoding"].lower()
    skip = fields.get("byteskip", 0)
    if encoding not in _NRRD_ENCODINGS or fields.get("lineskip") or (skip and encoding != "raw"):
        raise unusual_storage()
    _check_is_one_file(data_file)

    sizes, affine = fields["sizes"].tolist(), None
    if (directions := fields.get("spacedirections")) is not None:
        spatial = np.isfinite(directions).all(1)
        if any(size != 1 for size in np.array(sizes)[~spatial]):
            raise several_volumes()
        sizes = np.array(sizes)[spatial].tolist()
        signs = _NRRD_SPACES.get(fields.get("space", "").lower())
        if signs and len(sizes) == 3:
            columns = np.column_stack([*directions[spatial], fields.get("spaceorigin", np.zeros(3))])
            unit = _MILLIMETRES.get(fields.get("spaceunits", ["mm"])[0], 1.0)
            affine = (np.diag(signs) @ columns * unit).tolist()
    # pynrrd reads a volume whole, so it is given one voxel, to learn the type.
    voxel = {"type": fields["type"], "endian": fields.get("endian", "little"), "encoding": "raw"}
    dtype = nrrd.read_data(voxel | {"dimension": 1, "sizes": np.array([1])}, io.BytesIO(bytes(8))).dtype
    start = -1 if skip < 0 else skip + (0 if data_file else file.tell())
    return Grid(three_axes(sizes), dtype.str, affine, start, 1, 0, _NRRD_ENCODINGS[encoding], data_file)


def _metaimage(extent: Extent) -> Grid:
    """The libraries for this format take a path, follow the paths in the header and load every voxel."""
    file, fields = io.BytesIO(extent.read(0, _LONGEST_HEADER)), {}
    for line in file:
        name, _, value = line.decode(errors="replace").partition("=")
        fields[name.strip().lower()] = value.strip()
        if "elementdatafile" in fields:
            break

    def numbers(names: str, default: str) -> list[float]:
        return [float(word) for word in next(filter(None, map(fields.get, names.split())), default).split()]

    def true(*names: str) -> bool:
        return any(fields.get(name, "").lower() in ("true", "t", "1") for name in names)

    data_file = None if fields["elementdatafile"].upper() == "LOCAL" else fields["elementdatafile"]
    _check_is_one_file(data_file)
    if "binarydata" in fields and not true("binarydata"):
        raise unusual_storage()
    sizes = [int(size) for size in numbers("dimsize", "")]
    shape = three_axes(sizes)
    if numbers("elementnumberofchannels", "1") != [1]:
        raise several_volumes()
    affine = None
    if len(sizes) == 3:
        directions = np.reshape(numbers("transformmatrix rotation orientation", "1 0 0 0 1 0 0 0 1"), (3, 3))
        steps = directions.T * numbers("elementspacing elementsize", "1 1 1")
        affine = np.column_stack([steps, numbers("offset position origin", "0 0 0")]).tolist()
    order = ">" if true("binarydatabyteordermsb", "elementbyteordermsb") else "<"
    skip = int(numbers("headersize", "0")[0])
    return Grid(
        shape,
        order + _META_TYPES[fields["elementtype"].upper()],
        affine,
        -1 if skip < 0 else skip or (0 if data_file else file.tell()),
        numbers("elementtointensityfunctionslope", "1")[0],
        numbers("elementtointensityfunctionoffset", "0")[0],
        "zlib" if true("compresseddata") else None,
        data_file,
    )


def _check_is_one_file(data_file: str | None) -> None:
    if data_file and (
        data_file.upper().split()[0] == "LIST" or ("%" in data_file and data_file[-1].isdigit())
    ):
        raise unusual_storage()


READERS: dict[str, Callable[[Extent], Grid]] = {"nifti": _nifti, "nrrd": _nrrd, "metaimage": _metaimage}
