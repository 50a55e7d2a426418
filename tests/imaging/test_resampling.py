import cv2
import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.diagnosis.outline import cells_of
from drapnet.imaging.crop import Crop
from drapnet.imaging.resampling import Pictures, blurred

SIDE = 24


@st.composite
def cropped_pictures(draw):
    rows, columns = draw(st.sampled_from([(32, 32), (32, 90), (75, 32)]))
    top, left = draw(st.integers(0, rows - 2)), draw(st.integers(0, columns - 2))
    crop = Crop(top, left, draw(st.integers(2, rows - top)), draw(st.integers(2, columns - left)))
    noise = np.random.default_rng(draw(st.integers(0, 9))).integers(-1024, 400, (rows, columns), np.int16)
    return noise, crop, draw(st.booleans())


def by_opencv(picture):
    rows, columns = picture.shape
    shrunk = cv2.resize(picture, (min(columns, SIDE), min(rows, SIDE)), interpolation=cv2.INTER_AREA)
    return cv2.resize(shrunk, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(cropped_pictures(), min_size=1, max_size=5))
def test_a_batch_of_crops_is_what_opencv_makes_of_each(batch):
    """Released bundles were trained on OpenCV's resizing."""
    crops = {index: crop for index, (_, crop, wanted) in enumerate(batch) if wanted or not index}
    cuts = Pictures([picture for picture, *_ in batch]).cut(crops, SIDE).numpy()
    expected = [by_opencv(batch[index][0][crop.region].astype(np.float32)) for index, crop in crops.items()]
    np.testing.assert_allclose(cuts, expected, atol=0.05)


def test_a_blur_is_the_mean_of_a_box():
    squares = np.random.default_rng(0).random((3, 30, 30), np.float32)
    for width in (5, 6):
        expected = [cv2.blur(one, (width, width)) for one in squares]
        np.testing.assert_allclose(blurred(torch.from_numpy(squares), width), expected, atol=1e-5)


def test_crops_and_cells_stay_on_the_pictures_device():
    """`meta` stands for a GPU: it refuses tensors of the CPU."""
    pictures = Pictures([np.zeros((40, 40), np.int16)] * 2, torch.device("meta"))
    cuts = pictures.cut({0: Crop(1, 2, 30, 12), 1: pictures.whole(1)}, 28)
    cells = cells_of(cuts[:, None].expand(-1, 3, -1, -1), cuts)
    assert (cells.device.type, cells.shape, cells.dtype) == ("meta", (2, 28, 28), torch.uint8)
