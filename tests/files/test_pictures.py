import io
import struct
import zlib

import imagecodecs
import nibabel
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from tests.files.forms import (
    grey,
    gzipped,
    holds_slices,
    hounsfield,
    only_scan,
    only_slice,
    picture,
    refusal,
    tiff,
    volume,
)

HU, GREY = hounsfield(), grey()
UNSIGNED = (HU + 1024).astype(np.uint16)


def palette_png():
    image = Image.fromarray(255 - GREY)
    image.putpalette([255 - level for level in range(256) for _ in "rgb"])
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


EIGHT_BIT = {
    "png": lambda: picture(GREY),
    "rgb png": lambda: picture(np.dstack([GREY] * 3)),
    "rgba png": lambda: picture(np.dstack([GREY] * 3 + [np.full_like(GREY, 255)])),
    "palette png": palette_png,
    "png widened to 16 bits": lambda: picture(GREY * np.uint16(257)),
    "bmp": lambda: picture(GREY, "BMP"),
    "lzw tiff": lambda: tiff(GREY, compression="lzw"),
    "planar tiff": lambda: tiff(np.stack([GREY] * 3), photometric="rgb", planarconfig="separate"),
    "white-is-zero tiff": lambda: tiff(255 - GREY, photometric="miniswhite"),
}

DEEP = {
    "png + 1024": lambda: picture(UNSIGNED),
    "png + 32768": lambda: picture(UNSIGNED + (32768 - 1024)),
    "rgb png": lambda: bytes(imagecodecs.png_encode(np.dstack([UNSIGNED] * 3))),
    "signed tiff": lambda: tiff(HU),
    "big-endian tiff": lambda: tiff(UNSIGNED, byteorder=">"),
    "float tiff": lambda: tiff(HU.astype(np.float32)),
}


@pytest.mark.parametrize("form", EIGHT_BIT)
def test_an_eight_bit_picture_keeps_its_values(form):
    found = only_slice(EIGHT_BIT[form]())
    assert (found.units, found.colour) == ("grey", 0)
    assert np.array_equal(found.pixels, GREY)


@pytest.mark.parametrize("form", DEEP)
def test_a_deep_picture_of_hounsfield_units_reads_as_its_dicom(form):
    found = only_slice(DEEP[form]())
    assert found.units == "hounsfield"
    assert np.array_equal(found.pixels, HU)


@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_a_windowed_deep_picture_stays_grey_with_every_level(white):
    values = (((HU + 1350) / 1500).clip(0, 1) * white).astype(np.uint16)
    found = only_slice(picture(values))
    assert found.units == "grey"
    assert np.ptp(found.pixels.astype(int) - values) == 0


def test_colour_becomes_luminance_and_is_reported():
    found = only_slice(picture(np.full((40, 40, 3), (200, 100, 0), np.uint8)))
    assert (found.pixels[0, 0], found.colour) == (round(0.299 * 200 + 0.587 * 100), 1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_picture_is_turned_as_its_orientation_tag_says(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = picture(GREY[:48], kind, exif=exif)
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert np.array_equal(only_slice(content).pixels, np.asarray(shown))


def test_the_pages_of_a_tiff_are_one_scan():
    scan = only_scan({"a": tiff(np.stack([hounsfield(index) for index in range(5)]))})
    assert holds_slices(scan, range(5))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
def test_a_truncated_picture_is_refused(kind):
    assert refusal(picture(GREY, kind)[:-300]).code == "damaged"


def test_a_huge_declared_size_is_refused_by_its_limit():
    png = picture(GREY)
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + png[24:29]
    assert refusal(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]).code == "too_large"


def test_an_icon_is_too_small():
    assert refusal(picture(GREY[:16, :16])).code == "too_small"


@pytest.mark.parametrize("axes", ["RAS", "LAS", "LPS", "PIL", "SAR", "ARI"])
def test_a_nifti_volume_is_upright_however_it_is_stored(axes):
    to = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("LPI", axes)))
    scan = only_scan({"a": gzipped(volume().as_reoriented(to).to_bytes())})
    assert holds_slices(scan, range(3))
    assert (scan.kind, scan.oriented, scan.geometry.step) == ("nifti", True, 10)


def test_nifti_2_with_a_scale_gives_hounsfield_units():
    plain = volume()
    scaled = nibabel.Nifti2Image((np.asarray(plain.dataobj) + 1024) * 2, plain.affine)
    scaled.header.set_slope_inter(0.5, -1024)
    assert holds_slices(only_scan({"a": scaled.to_bytes()}), range(3))


@pytest.mark.parametrize(
    ("values", "sizes", "code"),
    [
        (np.random.default_rng(0).integers(0, 700, (40, 40, 4), np.int16), (1, 1, 5), "not_ct"),
        (np.zeros((40, 40, 4, 2), np.int16), (1, 1, 5), "unsupported"),
        (np.full((40, 40, 40), -1000, np.int16), (1, 5, 1), "not_axial"),
    ],
    ids=["MR", "4D", "coronal stack"],
)
def test_a_volume_that_is_no_axial_ct_is_refused(values, sizes, code):
    assert refusal(nibabel.Nifti1Image(values, np.diag([*sizes, 1.0])).to_bytes()).code == code


def test_a_truncated_volume_is_refused():
    assert refusal(volume().to_bytes()[:-10]).code == "damaged"
    assert refusal(gzipped(volume().to_bytes())[:-100]).code == "damaged"
