"""Pictures for people: the slice, its heat, and their coloured blend."""

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.imaging.crop import Crop
from drapnet.imaging.windows import LUNG_WINDOW

OPACITY = 0.6
_LEVELS = np.arange(256, dtype=np.uint8)[:, None]
COLOURS = np.asarray(cv2.applyColorMap(_LEVELS, cv2.COLORMAP_PLASMA), np.uint8)[:, 0, ::-1].copy()
"""(256, 3) RGB for each heat. Lightness rises with heat, so it reads without colour vision."""


def display(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[np.uint8]:
    """8-bit grey: Hounsfield units in a lung window, 8-bit pictures as they are, others at full range."""
    low, high = LUNG_WINDOW.limits if hounsfield else (int(pixels.min()), int(pixels.max()))
    if low >= 0 and high <= 255:
        return pixels.astype(np.uint8)
    scale = 255 / max(high - low, 1)
    return np.asarray(cv2.convertScaleAbs(pixels.clip(low, high), alpha=scale, beta=-low * scale), np.uint8)


def heat_picture(grid: NDArray[np.uint8], crop: Crop, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Lay a heat grid over its crop in a picture of (rows, columns). Outside the crop there is no heat."""
    picture = np.zeros(shape, np.uint8)
    picture[crop.region] = cv2.resize(grid, (crop.width, crop.height), interpolation=cv2.INTER_LINEAR)
    return picture


def overlay(grey: NDArray[np.uint8], heat: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(rows, columns, 3) RGB. Colour fades in with heat, so a clear lung stays grey."""
    opacity = np.minimum(heat.astype(np.float32) / 128, 1) * OPACITY
    colour = cv2.applyColorMap(heat, COLOURS[:, None])
    blend = cv2.blendLinear(colour, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), opacity, 1 - opacity)
    return np.asarray(blend, np.uint8)


def png(picture: NDArray[np.uint8]) -> bytes:
    """Encode a grey or RGB picture."""
    encodable = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", encodable)[1].tobytes()
