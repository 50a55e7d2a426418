import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from drapnet.imaging.heatmap import display
from drapnet.imaging.preprocess import prepare
from drapnet.imaging.spec import Preprocessing
from drapnet.phantom.anatomy import draw

SPEC = Preprocessing()


def inside(mask, crop):
    return mask[crop.region].sum() / mask.sum()


@pytest.mark.parametrize("label", ["HC", "COVID-19", "CAP", "SPT"])
def test_the_crop_holds_the_lungs_and_little_else(label):
    phantom = draw(label, seed=1, size=256)
    crop = prepare(phantom.pixels, True, SPEC).crop
    assert inside(phantom.lungs, crop) > 0.995
    assert phantom.lungs[crop.region].mean() > 0.3


def test_solid_lung_at_the_back_stays_in_the_crop():
    phantom = draw("HC", seed=2, size=256)
    rows = np.flatnonzero(phantom.lungs.any(1))
    solid = phantom.lungs & (np.arange(256) > np.quantile(rows, 0.75))[:, None]
    pixels = np.where(solid, np.random.default_rng(0).normal(-60, 70, solid.shape), phantom.pixels)
    assert inside(solid, prepare(pixels.astype(np.int16), True, SPEC).crop) > 0.9


def test_a_window_or_the_full_range_gives_nearly_the_tensor_of_the_hounsfield_units():
    pixels = draw("COVID-19", seed=4).pixels
    plain = prepare(pixels, True, SPEC).image
    for picture in (display(pixels, True), (pixels.clip(-1024) + 2048) // 16):
        assert np.abs(prepare(picture, False, SPEC).image - plain).mean() < 0.04


def test_the_paper_method_stretches_and_cuts_fixed_borders():
    ramp = np.tile(np.linspace(50, 150, 1024), (1024, 1)).astype(np.float32)
    prepared = prepare(ramp, False, Preprocessing(method="paper", size=256))
    assert prepared.crop == (200, 200, 624, 624)
    assert (prepared.image.min(), prepared.image.max()) == pytest.approx((200 / 1024, 824 / 1024), abs=0.005)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(arrays(np.int16, st.tuples(st.integers(1, 70), st.integers(1, 70))), st.booleans())
def test_any_picture_gives_a_finite_tensor_and_a_crop_within_it(pixels, hounsfield):
    prepared = prepare(pixels, hounsfield, SPEC)
    assert prepared.image.shape == (SPEC.size, SPEC.size)
    assert prepared.image.dtype == np.float32
    assert ((prepared.image >= 0) & (prepared.image <= 1)).all()
    assert pixels[prepared.crop.region].shape == prepared.crop[2:]
