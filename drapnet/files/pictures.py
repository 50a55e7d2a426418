"""PNG, JPEG, BMP and TIFF, at the depth they were saved with."""

from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image

from drapnet.files import limits
from drapnet.files.formats import Format
from drapnet.files.frames import Frame, Header, Pixels, check_size, damaged, recipe
from drapnet.files.grey import from_picture, interpret, luminance, scale_of_picture
from drapnet.files.hounsfield import Scale
from drapnet.files.orientation import EXIF_TURNS, Turn
from drapnet.files.scan import SYNTHETIC_MARK, Unreadable
from drapnet.files.spool import Extent

# `check_size` applies our own, lower, limit and names it.
Image.MAX_IMAGE_PIXELS = None

_PNG_DEPTH_AT = 24


def header(extent: Extent, kind: Format) -> Header:
    if kind == "tiff":
        return _tiff_header(extent)
    with Image.open(extent.open(), formats=[kind]) as image:
        check_size(image.height, image.width)
        frame = Frame(0, (image.height, image.width), recipe(_decode, kind=kind))
        return Header("picture", [frame], synthetic=image.info.get("Comment") == SYNTHETIC_MARK)


def _decode(extent: Extent, kind: Format) -> Pixels:
    with Image.open(extent.open(), formats=[kind]) as image:
        if kind == "png" and extent.read(_PNG_DEPTH_AT, 1) == b"\x10" and image.mode != "I;16":
            # Pillow cuts 16-bit colour down to 8.
            values = imagecodecs.png_decode(extent.read(0, extent.size))
        elif image.mode in ("L", "LA", "I;16", "RGB", "RGBA"):
            values = np.asarray(image)
        else:
            values = np.asarray(image.convert("RGB"))
        turn = EXIF_TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1), Turn())
    return from_picture(turn.apply(values))


def _tiff_header(extent: Extent) -> Header:
    with tifffile.TiffFile(extent.open(), name="") as tiff:
        pages: list[tuple[int, tuple[int, int]]] = []
        for page in tiff.pages:
            if len(pages) > limits.MAX_FRAMES:
                break
            if isinstance(page, tifffile.TiffPage) and not (page.is_reduced or page.is_mask):
                check_size(page.imagelength, page.imagewidth, len(pages) + 1)
                if page.imagedepth > 1 or page.samplesperpixel > 4:
                    raise Unreadable("unsupported", "This TIFF packs a volume into one page. Send DICOM.")
                pages.append((page.offset, (page.imagelength, page.imagewidth)))
    if not pages:
        raise damaged()
    # One choice of units for a whole stack, whose first and last pages may hold too little to tell by.
    middle = luminance(_tiff_values(extent, pages[len(pages) // 2][0]))[0]
    scale = scale_of_picture(middle)
    frames = [
        Frame(index, shape, recipe(_decode_tiff, at=at, scale=scale))
        for index, (at, shape) in enumerate(pages)
    ]
    return Header("picture", frames)


def _decode_tiff(extent: Extent, at: int, scale: Scale | None) -> Pixels:
    values, colour = luminance(_tiff_values(extent, at))
    return interpret(values, scale, colour)


def _tiff_values(extent: Extent, at: int) -> NDArray[Any]:
    with tifffile.TiffFile(extent.open(), name="") as tiff:
        # Going by the page's number would walk the whole chain for every page.
        tiff.filehandle.seek(at)
        page = tifffile.TiffPage(tiff, index=0)
        if any(sum(run) > extent.size for run in zip(page.dataoffsets, page.databytecounts, strict=True)):
            raise damaged("The file is cut short")
        values = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            values = np.moveaxis(values, 0, -1)
        if values.dtype == bool:
            values = values * np.uint8(255)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            values = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)[values]
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            values = ~values[..., :3] * (~values[..., 3:] / np.iinfo(values.dtype).max)
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            values = -values if values.dtype.kind == "f" else ~values
        return EXIF_TURNS.get(page.tags.valueof("Orientation", 1), Turn()).apply(values)
