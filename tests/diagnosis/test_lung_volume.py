"""What is outlined on single slices, but is no lung or no lesion."""

import pytest

from drapnet.diagnosis.finding import Refusal
from tests.diagnosis.outlines import LEFT, RIGHT, Ball, lesion, read


@pytest.mark.parametrize(
    "stray",
    [
        Ball((0, -10, 30), (9, 9, 60), -1000),
        Ball((70, -105, 200), (25, 18, 30), -1000),
        Ball((0, -110, 200), (30, 20, 25), -800),
        Ball((-70, 40, 290), (30, 30, 45), 30, opaque=True),
    ],
    ids=["trachea", "bowel gas", "frothy bowel", "kidney"],
)
def test_it_is_not_lung(stray):
    case = read(stray, depths=range(-8, 340, 5))
    assert case.extent.lung_ml == pytest.approx(RIGHT.ml + LEFT.ml, rel=0.005)
    assert (case.finding, case.extent.percent, case.review_reasons) == ("clear", 0, [])
    assert not any(one.lung for one in case.slices[52:])


def test_a_lone_slice_of_kidneys_is_refused():
    outcome = read(Ball((-70, 40, 290), 30, 30, opaque=True), depths=[290])
    assert isinstance(outcome, Refusal)
    assert outcome.skipped[0].code == "no_lung"


def test_the_dome_of_the_diaphragm_is_no_mass():
    dome = Ball((-70, -10, 245), (45, 50, 55), 40, opaque=True)
    abdomen = Ball((-70, -10, 250), (56, 62, 45), 40, outlined=False)
    assert read(dome, abdomen).finding == "clear"


def test_consolidation_at_the_back_of_the_base_is_no_dome():
    assert read(lesion((-70, 62, 190), (25, 16, 16))).finding != "clear"


def test_a_solid_ball_is_a_nodule_though_the_outliner_passed_it_and_a_vessel_is_not():
    ball, vessel = Ball((-50, 10, 120), 5, 30), Ball((-50, 10, 120), (5, 5, 40), 30)
    case = read(ball, step=2, side=192, depths=range(60, 180, 2))
    assert (case.finding, case.lesions[0].diameter_mm) == ("unsure", pytest.approx(10, abs=1.5))
    assert read(vessel, side=192, depths=range(60, 180, 2)).lesions == []
