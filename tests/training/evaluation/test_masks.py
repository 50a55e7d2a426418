import numpy as np
import pytest

from drapnet.imaging.crop import Crop
from training.evaluation.masks import heat_score


@pytest.mark.parametrize(
    ("heat", "expected"),
    [
        ([9, 1, 0, 0], (1, 0.9)),
        ([1, 9, 0, 0], (0, 0.1)),
        ([255, 255, 0, 0], (0.5, 0.5)),
        ([0, 0, 0, 0], (0, 0)),
    ],
)
def test_the_hottest_point_gets_no_credit_from_ties_or_darkness(heat, expected):
    mask = np.array([[True, False, False, False]])
    assert heat_score(np.array([heat], np.uint8), mask, Crop(0, 0, 1, 4)) == (*expected, 0.25)
