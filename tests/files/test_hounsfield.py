import nibabel
import numpy as np
import pytest

from tests.files.forms import dicom, hounsfield, only_scan, only_slice, picture, tiff

OUTSIDE = np.hypot(*np.ogrid[-31.5:32, -31.5:32]) > 32
HU = np.where(OUTSIDE, -1024, hounsfield()).astype(np.int16)
STORED = HU + 1024


def padded(values, padding):
    return np.where(OUTSIDE, padding, values).astype(np.int16)


def nifti(values):
    return nibabel.Nifti1Image(values.T[..., None], np.diag([-5.6, -5.6, -10, 1])).to_bytes()


MISTAKES = {
    "no intercept": lambda: dicom(stored=STORED, RescaleIntercept=0),
    "an intercept applied twice": lambda: dicom(stored=HU),
    "an intercept of the wrong sign": lambda: dicom(stored=STORED, RescaleIntercept=1024),
    "a slope that was applied already": lambda: dicom(stored=STORED, RescaleSlope=10),
    "signed values in 12 unsigned bits": lambda: dicom(
        stored=(HU & 4095).view("u2"), RescaleIntercept=0, BitsStored=12
    ),
    "signed values marked unsigned": lambda: dicom(stored=HU.view("u2"), RescaleIntercept=0),
    "unsigned values marked signed": lambda: dicom(stored=HU ^ np.int16(-32768), RescaleIntercept=-32768),
    "padding marked unsigned": lambda: dicom(stored=padded(STORED, -2000).view("u2")),
    "padding cut to 12 bits": lambda: dicom(stored=padded(STORED, -2000).view("u2"), BitsStored=12),
    "padding of water": lambda: dicom(stored=padded(HU, 0), RescaleIntercept=0),
    "a volume with padding that overflowed": lambda: nifti(padded(HU, 31744)),
    "a volume of stored values with padding": lambda: nifti(padded(STORED, -2000)),
    "a volume with the intercept applied twice": lambda: nifti(HU - 1024),
    "a volume with 1000 added": lambda: nifti(HU + 1000),
    "a PNG of signed values": lambda: picture(HU.view("u2")),
    "a PNG with white padding": lambda: picture(padded(STORED, -1).view("u2")),
    "a TIFF of stored values with padding": lambda: tiff(padded(STORED, -2000)),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_air_and_tissue_are_put_where_they_belong(mistake):
    found = only_slice(MISTAKES[mistake]())
    assert found.units == "hounsfield"
    assert np.array_equal(found.pixels.clip(-1024), HU)


def test_a_lost_slope_is_measured_from_air_and_tissue():
    pixels = only_slice(dicom(stored=STORED.view("u2") * 10)).pixels
    assert np.abs(pixels - HU)[HU < 0].max() < 60


@pytest.mark.parametrize("part", [np.s_[24:40, 28:36], np.s_[:4, :]], ids=["no air", "no tissue"])
def test_a_slice_with_too_little_to_tell_by_keeps_its_headers_units(part):
    values = np.resize(hounsfield()[part], (32, 32))
    (found,) = only_scan({"a": dicom(stored=values + 1024)}).slices()
    assert np.array_equal(found.pixels, values)
