"""Soft-edged shapes and textures in millimetres: x to the patient's left, y to the back, 0 at the middle."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

Layer = NDArray[np.float32]

FIELD_OF_VIEW = 360.0


class Canvas:
    """Shapes are layers of coverage from 0 to 1. A smooth warp, fixed by `rng`, makes them organic."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size = size
        self.pixel = FIELD_OF_VIEW / size
        self.axis = ((np.arange(size) - (size - 1) / 2) * self.pixel).astype(np.float32)
        self.x = self.axis[None, :] + 1.8 * self.texture(rng, 60) + 0.45 * self.texture(rng, 16)
        self.y = self.axis[:, None] + 1.8 * self.texture(rng, 60) + 0.45 * self.texture(rng, 16)
        self.hounsfield = np.full((size, size), -1000, np.float32)

    def blank(self) -> Layer:
        return np.zeros((self.size, self.size), np.float32)

    def texture(self, rng: np.random.Generator, grain: float) -> Layer:
        """Noise of about unit strength whose features are `grain` millimetres across."""
        cells = max(2, round(FIELD_OF_VIEW / grain))
        coarse = rng.standard_normal((cells, cells), np.float32)
        return np.asarray(cv2.resize(coarse, (self.size,) * 2, interpolation=cv2.INTER_CUBIC), np.float32)

    def blur(self, layer: Layer, millimetres: float) -> Layer:
        return np.asarray(cv2.GaussianBlur(layer, (0, 0), millimetres / self.pixel), np.float32)

    def oval(
        self, x: float, y: float, width: float, height: float, angle: float = 0, square: float = 2
    ) -> Layer:
        """`width` and `height` are radii, `angle` is in degrees, and a `square` above 2 fills the corners."""
        layer = self.blank()
        if min(width, height) < 0.3:
            return layer
        reach = 1.2 * max(width, height) + 8
        box = tuple(slice(*np.searchsorted(self.axis, (at - reach, at + reach))) for at in (y, x))
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        dx, dy = self.x[box] - np.float32(x), self.y[box] - np.float32(y)
        u, v = np.abs(dx * cos + dy * sin) / float(width), np.abs(dy * cos - dx * sin) / float(height)
        radius = (u**square + v**square) ** (1 / square)
        layer[box] = np.clip(0.5 + (1 - radius) * float(min(width, height) / self.pixel), 0, 1)
        return layer

    def rounded(self, layer: Layer, millimetres: float) -> Layer:
        """The shape with its corners and crevices smoothed over."""
        return np.clip(0.5 + (self.blur(layer, millimetres) - 0.5) * (2.5 * millimetres / self.pixel), 0, 1)

    def paint(self, layer: Layer, hounsfield: float | Layer) -> None:
        self.hounsfield += layer * (hounsfield - self.hounsfield)
