import io

import numpy as np
from PIL import Image

from drapnet.imaging.crop import Crop
from drapnet.imaging.heatmap import COLOURS, display, heat_picture, overlay, png


def test_heat_lands_inside_its_crop_and_is_not_stretched():
    grid = np.zeros((4, 4), np.uint8)
    grid[0, 3] = 40
    heat = heat_picture(grid, Crop(top=10, left=50, height=20, width=40), (64, 100))
    assert heat.max() == heat[11, 88] == 40
    assert heat.sum() == heat[10:30, 50:90].sum()


def test_the_overlay_is_grey_where_cold_and_takes_the_scales_colour_where_hot():
    blend = overlay(np.full((1, 2), 100, np.uint8), np.array([[0, 255]], np.uint8))
    decoded = np.asarray(Image.open(io.BytesIO(png(blend))))
    assert decoded[0, 0].tolist() == [100, 100, 100]
    np.testing.assert_allclose(decoded[0, 1], 0.6 * COLOURS[255] + 40, atol=1)


def test_display_windows_hounsfield_units_and_keeps_the_whole_of_a_deep_picture():
    assert display(np.array([[-3024, -1350, 150, 900]], np.int16), True).tolist() == [[0, 0, 255, 255]]
    assert display(np.array([[0, 1000, 5000]], np.int16), False).tolist() == [[0, 51, 255]]
    assert display(np.array([[7, 200]], np.int16), False).tolist() == [[7, 200]]
