"""Volumes, sides, zones and lesions, on shapes of known size."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.imaging.masks import LUNG, OPACITY, mask_picture
from tests.diagnosis.outlines import LEFT, RIGHT, lesion, read

GLASS, SOLID = lesion((-75, 20, 180), (25, 30, 20), -550), lesion((70, -10, 55), 15)
WITH_GAPS = [at for at in np.arange(-9, 250, 2.0) if not (100 < at < 110 or 172 < at < 180)]


@pytest.mark.parametrize(
    "form",
    [
        {"step": 1},
        {"step": 2.5},
        {"step": 5},
        {"step": 8},
        {"depths": WITH_GAPS},
        {"tilt": 20},
        {"shape": (150, 300)},
    ],
    ids=["1 mm", "2.5 mm", "5 mm", "8 mm", "gaps", "tilt", "oblong pixels"],
)
def test_millilitres_are_those_of_the_shapes(form):
    extent = read(GLASS, SOLID, **form).extent
    assert extent.lung_ml == pytest.approx(RIGHT.ml + LEFT.ml, rel=0.01)
    assert (extent.right.lung_ml, extent.left.lung_ml) == pytest.approx((RIGHT.ml, LEFT.ml), rel=0.01)
    assert (extent.ground_glass_ml, extent.consolidation_ml) == pytest.approx((GLASS.ml, SOLID.ml), rel=0.06)
    assert (extent.right.opacity_ml, extent.left.opacity_ml) == pytest.approx((GLASS.ml, SOLID.ml), rel=0.06)
    assert extent.percent == pytest.approx(100 * extent.opacity_ml / extent.lung_ml, abs=0.01)


def test_zones_are_thirds_of_each_lung():
    extent = read(GLASS, SOLID).extent
    third = 7 / 27
    assert extent.right.lower == pytest.approx(100 * GLASS.ml / (third * RIGHT.ml), rel=0.06)
    assert extent.left.upper == pytest.approx(100 * SOLID.ml / (third * LEFT.ml), rel=0.06)
    assert (extent.right.upper, extent.left.middle, extent.left.lower, extent.main_zone) == (0, 0, 0, "lower")


def test_lesions_come_biggest_first_with_a_point_inside_each():
    case = read(GLASS, SOLID, shape=(150, 300))
    assert [(one.side, one.zone) for one in case.lesions] == [("right", "lower"), ("left", "upper")]
    assert [one.diameter_mm for one in case.lesions] == pytest.approx([60, 30], abs=3)
    assert [one.ml for one in case.lesions] == pytest.approx([GLASS.ml, SOLID.ml], rel=0.06)
    assert case.keys[:2] == [one.slice for one in case.lesions]
    for one in case.lesions:
        found = case.slices[one.slice]
        mask = mask_picture(found.lung.mask, found.lung.crop, found.shape)
        assert mask[one.y, one.x] == OPACITY
        assert found.lung.opacity_percent == pytest.approx(
            100 * (mask == OPACITY).sum() / (mask >= LUNG).sum(), rel=0.1
        )


def test_a_scan_with_no_geometry_gets_its_percent_and_no_millilitres_or_sides():
    case = read(GLASS, SOLID, known=False)
    assert case.extent.model_dump(exclude_none=True) == {"percent": read(GLASS, SOLID).extent.percent}
    assert case.lesions[0].model_dump(exclude_none=True).keys() == {"slice", "x", "y"}


@pytest.mark.parametrize("depths", [[180], [60, 180]], ids=["one", "two far apart"])
def test_chosen_slices_get_no_millilitres(depths):
    extent = read(GLASS, depths=depths).extent
    assert extent.percent > 5
    assert (extent.opacity_ml, extent.lung_ml, extent.main_zone) == (None, None, None)
    assert (extent.right is None) == (len(depths) == 1)


def test_half_of_the_lungs_has_no_zones():
    case = read(SOLID, depths=np.arange(0, 120, 5))
    assert (case.extent.left.upper, case.lesions[0].zone) == (None, None)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    st.floats(-85, -55), st.floats(-30, 30), st.floats(70, 170), st.floats(12, 25), st.sampled_from([2, 5])
)
def test_the_parts_add_up(x, y, z, radius, step):
    extent = read(lesion((x, y, z), radius, -400), SOLID, step=step).extent
    assert extent.right.opacity_ml + extent.left.opacity_ml == pytest.approx(extent.opacity_ml, abs=0.2)
    assert extent.ground_glass_ml + extent.consolidation_ml == pytest.approx(extent.opacity_ml, abs=0.2)
    assert extent.right.opacity_ml == pytest.approx(4 / 3 * np.pi * radius**3 / 1000, rel=0.1)
