"""Find each frame's bytes in a DICOM file, and decode them to Hounsfield units."""

import os
import struct
from typing import Any, BinaryIO, NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import encaps, uid

from drapnet.files.dicom_file import Deflated, DicomFile, body
from drapnet.files.frames import Pixels, damaged
from drapnet.files.grey import from_picture, interpret
from drapnet.files.hounsfield import Scale, find_scale, fits, in_hounsfield
from drapnet.files.orientation import Turn
from drapnet.files.scan import Unreadable
from drapnet.files.spool import Extent

CODECS: dict[str, str] = {
    uid.ImplicitVRLittleEndian: "native",
    uid.ExplicitVRLittleEndian: "native",
    uid.DeflatedExplicitVRLittleEndian: "native",
    uid.ExplicitVRBigEndian: "native",
    "1.2.840.10008.1.2.1.98": "native",
    uid.RLELossless: "dicomrle",
    uid.JPEGBaseline8Bit: "jpeg",
    uid.JPEGExtended12Bit: "jpeg",
    uid.JPEGLossless: "jpeg",
    uid.JPEGLosslessSV1: "jpeg",
    uid.JPEGLSLossless: "jpegls",
    uid.JPEGLSNearLossless: "jpegls",
    uid.JPEG2000Lossless: "jpeg2k",
    uid.JPEG2000: "jpeg2k",
    uid.HTJ2KLossless: "jpeg2k",
    uid.HTJ2KLosslessRPCL: "jpeg2k",
    uid.HTJ2K: "jpeg2k",
    "1.2.840.10008.1.2.4.110": "jpegxl",
    "1.2.840.10008.1.2.4.111": "jpegxl",
    "1.2.840.10008.1.2.4.112": "jpegxl",
}

_END_OF_IMAGE = b"\xff\xd9"


class Layout(NamedTuple):
    """How a file's frames are encoded."""

    syntax: str
    deflated: Deflated | None
    encapsulated: bool
    rows: int
    columns: int
    samples: int
    planar: bool
    bits_allocated: int
    bits_stored: int
    signed: bool
    photometric: str
    padding: tuple[int, int] | None
    """The least and greatest stored value that stand for no data."""

    @property
    def dtype(self) -> np.dtype[Any]:
        order = ">" if self.syntax == uid.ExplicitVRBigEndian else "<"
        return np.dtype(f"{order}{'i' if self.signed else 'u'}{self.bits_allocated // 8}")

    @property
    def frame_size(self) -> int:
        return self.rows * self.columns * self.samples * self.bits_allocated // 8


def check_syntax(syntax: str) -> None:
    if syntax in CODECS:
        return
    if not uid.UID(syntax).is_valid:
        raise damaged("The file's transfer syntax is malformed")
    name = uid.UID(syntax).name
    raise Unreadable(
        "unsupported_syntax",
        f"The transfer syntax {syntax if name == syntax else f'{name} ({syntax})'} is not read. "
        "Export the scan uncompressed, or as JPEG Lossless, JPEG-LS or JPEG 2000.",
    )


def frame_spans(extent: Extent, file: DicomFile, layout: Layout, count: int) -> list[tuple[int, int]]:
    """The start and size of each frame, in one pass, which also shows a file that is cut short."""
    assert file.pixels_at is not None
    stream = body(extent, file.deflated)
    end = stream.seek(0, os.SEEK_END)
    if file.pixels_size is not None:
        if min(file.pixels_size, end - file.pixels_at) < count * layout.frame_size:
            raise damaged("The file is cut short")
        return [(file.pixels_at + index * layout.frame_size, layout.frame_size) for index in range(count)]

    stream.seek(file.pixels_at)
    table = encaps.parse_basic_offsets(stream)
    first = stream.tell()
    starts = encaps.parse_fragments(stream)[1]
    stop = starts[-1] + 8 + struct.unpack("<L", _read(stream, starts[-1] + 4, 4))[0] if starts else end + 1
    if stop > end:
        raise damaged("The file is cut short")
    if count == 1:
        starts = starts[:1]
    elif len(starts) > count and len(table) == count:
        starts = [first + offset for offset in table]
    elif len(starts) > count:
        signature = _read(stream, first + 8, 3)
        starts = [start for start in starts if _read(stream, start + 8, 3) == signature]
    if len(starts) != count:
        raise damaged("Some of the file's frames are missing")
    return [(start, after - start) for start, after in zip(starts, [*starts[1:], stop], strict=True)]


def decode(
    extent: Extent, layout: Layout, span: tuple[int, int], rescale: Scale | None, turn: Turn
) -> Pixels:
    data = _read(body(extent, layout.deflated), *span) if layout.deflated else extent.read(*span)
    if layout.encapsulated:
        data = b"".join(encaps.generate_fragments(data))
    stored = turn.apply(_stored_values(data, layout))
    if layout.samples > 1:
        return from_picture(stored)
    values = _uninverted(stored, rescale, layout) if layout.photometric == "MONOCHROME1" else stored
    if rescale:
        scale = find_scale([values], rescale, surely_ct=True)
    else:
        scale = find_scale([values]) if stored.itemsize > 1 else None
    if scale is None:
        return interpret(values, None)
    return Pixels(in_hounsfield(values, scale, layout.padding if values is stored else None), "hounsfield")


def _stored_values(data: bytes, layout: Layout) -> NDArray[Any]:
    codec = CODECS[layout.syntax]
    shape = (layout.rows, layout.columns, layout.samples)
    if codec in ("native", "dicomrle"):
        if codec == "dicomrle":
            data = bytes(imagecodecs.dicomrle_decode(data, layout.dtype))
        values = np.frombuffer(data, layout.dtype, count=np.prod(shape))
        if layout.planar or codec == "dicomrle":
            values = np.moveaxis(values.reshape(layout.samples, -1), 0, -1)
        values = values.reshape(shape)
        if layout.photometric == "YBR_FULL":
            values = values[..., :1].repeat(3, axis=-1)
    else:
        # A JPEG decoder would fill the rest of a cut stream with grey.
        if codec != "jpegxl" and _END_OF_IMAGE not in data.rstrip(b"\0")[-64:]:
            raise damaged("The compressed image is cut short")
        values = np.atleast_3d(getattr(imagecodecs, f"{codec}_decode")(data))
        if values.shape != shape:
            raise damaged("The image has another size than its header declares")
    if layout.samples > 1:
        return values
    if codec == "jpeg2k" and (values.dtype.kind == "i") == layout.signed:
        return values[..., 0]
    return _significant_bits(values[..., 0], layout)


def _significant_bits(values: NDArray[Any], layout: Layout) -> NDArray[Any]:
    """Drop what lies above the stored bits (old files keep overlays there), and extend the sign."""
    values = values.astype(layout.dtype.newbyteorder("="), copy=not values.flags.writeable)
    unused = layout.bits_allocated - layout.bits_stored
    if unused and (layout.signed or values.max() >> layout.bits_stored):
        values <<= unused
        values >>= unused
    return values


def _uninverted(stored: NDArray[Any], rescale: Scale | None, layout: Layout) -> NDArray[Any]:
    """By the standard MONOCHROME1 changes only the display, but converters invert the values as well."""
    plain = rescale or find_scale([stored])
    if plain and fits(stored, plain):
        return stored
    wide = stored.astype(np.int64)
    inverted = (-1 if layout.signed else 2**layout.bits_stored - 1) - wide
    if rescale is None:
        return inverted
    for candidate in (inverted, int(wide.max() + wide.min()) - wide):
        if fits(candidate, rescale) or find_scale([rescale.apply(candidate)]):
            return candidate
    # A slice with little in it: the air is in its corners, whichever way the values run.
    corners = rescale.apply(stored[:: len(wide) - 1, :: wide.shape[1] - 1])
    return stored if np.median(corners) < -700 else inverted


def _read(stream: BinaryIO, start: int, size: int) -> bytes:
    stream.seek(start)
    return stream.read(size)
