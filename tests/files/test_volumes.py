import io
import zlib
from functools import cache
from itertools import permutations, product

import nibabel
import nrrd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.files import limits
from drapnet.phantom.anatomy import draw
from tests.files.forms import SIZE, SPACING, gzipped, only_scan, read_files, refusal, zipped

COUNT, STEP = 20, 14.0
LPS = np.diag([SPACING, SPACING, STEP])


@cache
def chest():
    """(head to feet, rows, columns)."""
    return np.array([draw("HC", 0, SIZE, level).pixels for level in -0.03 + np.arange(COUNT) * STEP / 250])


def voxels():
    """Growing to the left, the back and the head."""
    return chest()[::-1].T


def is_the_chest(scan):
    return np.array_equal([one.pixels for one in scan.slices()], chest())


def is_measurable(scan):
    return scan.oriented and (scan.geometry.step, scan.geometry.spacing) == (STEP, (SPACING, SPACING))


def nifti(values, affine):
    return nibabel.Nifti1Image(values, affine).to_bytes()


def nrrd_file(values, **fields):
    file = io.BytesIO()
    nrrd.write(file, values, {"space": "left-posterior-superior", "space directions": LPS} | fields)
    return file.getvalue()


def metaimage(data_file="LOCAL", **more):
    fields = {
        "ObjectType": "Image",
        "NDims": 3,
        "ElementSpacing": f"{SPACING} {SPACING} {STEP}",
        "DimSize": f"{SIZE} {SIZE} {COUNT}",
        "ElementType": "MET_SHORT",
    }
    return "".join(
        f"{k} = {v}\n" for k, v in (fields | more | {"ElementDataFile": data_file}).items()
    ).encode()


def raw(dtype="<i2"):
    return voxels().astype(dtype).tobytes("F")


def nhdr(encoding, data_file):
    head = nrrd_file(voxels(), encoding=encoding)
    return head[: head.index(b"\n\n")] + f"\ndata file: {data_file}\n".encode()


FORMS = {
    "nrrd": lambda: {"a": nrrd_file(voxels(), encoding="raw")},
    "gzip nrrd": lambda: {"a": nrrd_file(voxels())},
    "bzip2 nrrd of floats": lambda: {"a": nrrd_file(voxels().astype(">f4"), encoding="bzip2")},
    "nrrd in RAS": lambda: {"a": nrrd_file(voxels()[::-1, ::-1], space="right-anterior-superior")},
    "nhdr": lambda: {"a.nhdr": nhdr("gzip", "a.raw.gz"), "a.raw.gz": gzipped(raw())},
    "mha": lambda: {"a": metaimage() + raw()},
    "big-endian mha": lambda: {"a": metaimage(BinaryDataByteOrderMSB=True) + raw(">i2")},
    "compressed mha": lambda: {"a": metaimage(CompressedData=True) + zlib.compress(raw())},
    "transposed mha": lambda: {
        "a": metaimage(TransformMatrix="0 1 0 -1 0 0 0 0 1") + voxels()[::-1].swapaxes(0, 1).tobytes("F")
    },
    "mhd": lambda: {"x/a.mhd": metaimage("a.raw"), "x/a.raw": raw()},
    "mhd in a zip": lambda: {
        "z": zipped({"a.mhd": metaimage("C:\\a.zraw", CompressedData=True), "a.zraw": zlib.compress(raw())})
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_another_volume_format_gives_the_same_scan(form):
    reading = read_files(FORMS[form]())
    assert reading.skipped == []
    assert is_the_chest(reading.scans[0])
    assert is_measurable(reading.scans[0])


def test_a_header_gets_its_voxels_only_from_the_files_that_were_sent(tmp_path):
    (tmp_path / "a.raw").write_bytes(raw())
    assert "Send both together" in refusal(metaimage(tmp_path / "a.raw")).reason
    assert "without their .mhd" in read_files({"a.raw": raw()}).skipped[0].reason


@pytest.mark.parametrize("form", ["nrrd", "gzip nrrd", "mha", "compressed mha"])
def test_a_volume_that_is_cut_short_is_refused(form):
    assert refusal(FORMS[form]()["a"][:-100]).code == "damaged"


def test_compressed_voxels_count_against_the_limits(monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", limits.MEGABYTE)
    bomb = metaimage(CompressedData=True) + zlib.compress(bytes(20 * limits.MEGABYTE))
    assert refusal(bomb).code == "too_large"


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(permutations(range(3)))), st.sampled_from(list(product((1, -1), repeat=3))))
def test_an_array_saved_with_an_identity_affine_is_upright_and_has_no_sides_or_sizes(axes, signs):
    values = voxels()[:: signs[0], :: signs[1], :: signs[2]].transpose(axes)
    scan = only_scan({"a": nifti(values, np.eye(4))})
    assert is_the_chest(scan)
    assert (scan.oriented, scan.geometry.positions, scan.geometry.spacing) == (False, (), None)


@pytest.mark.parametrize(
    "sizes",
    [
        (SPACING, SPACING, STEP),
        (SPACING, -SPACING, STEP),
        (-SPACING, -SPACING, -STEP),
        (-SPACING, -SPACING, 1),
        (-0.7, -0.7, 2),
    ],
    ids=["back to front", "mirrored", "head to feet", "too flat", "too small"],
)
def test_a_header_that_the_anatomy_contradicts_is_not_believed(sizes):
    scan = only_scan({"a": nifti(voxels(), np.diag([*sizes, 1]))})
    assert is_the_chest(scan)
    assert (scan.oriented, scan.geometry.step, scan.geometry.spacing) == (False, None, None)


def test_a_tilted_volume_is_measured_along_its_slices_normal():
    affine = np.diag([-SPACING, -SPACING * 0.96, STEP, 1])
    affine[2, 1] = SPACING * 0.28
    geometry = only_scan({"a": nifti(voxels(), affine)}).geometry
    assert (geometry.step, geometry.thickness) == pytest.approx((STEP * 0.96,) * 2, abs=0.02)
