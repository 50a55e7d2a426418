"""The lungs' vessels: a tree grown in three dimensions, so that neighbouring slices continue each other."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.phantom.canvas import Canvas, Layer

HILUM = 112.0
"""Millimetres below the apex."""

_TRUNKS = 17
_GENERATIONS = 8
_SUBPIXEL_BITS = 4


@lru_cache(maxsize=8)
def _tree(seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Each branch's two ends as (x, y, depth) in millimetres, and its radius."""
    rng = np.random.default_rng([seed, 2])
    side = np.repeat([-1.0, 1.0], _TRUNKS)
    rise = np.tile(np.linspace(-0.97, 0.97, _TRUNKS), 2)
    around = (np.arange(2 * _TRUNKS) * 0.618 + rng.random()) % 1 * 3.3 - 1.55
    flat = np.sqrt(1 - rise**2)
    heading = np.stack([side * flat * np.cos(around), flat * np.sin(around), rise], axis=1)
    start = np.stack([side * 42, 8 + 9 * np.sin(around), HILUM + 22 * rise], axis=1)
    radius = rng.uniform(1.7, 2.3, len(side))
    branches = []
    for generation in range(_GENERATIONS):
        length = 23 * 0.85**generation * rng.uniform(0.6, 1.3, (len(start), 1))
        end = start + heading * length * (0.9, 1.0, 1.45)
        branches.append((start, end, radius))
        fork = np.cross(heading, rng.standard_normal(heading.shape))
        fork /= np.linalg.norm(fork, axis=1, keepdims=True)
        if generation < _GENERATIONS - 2:
            twig = rng.normal(0, 7, heading.shape) + 7 * heading
            branches.append((end, end + twig, np.minimum(0.6 * radius, 0.7)))
        heading = np.concatenate([heading + 0.28 * fork, heading - 0.75 * fork])
        heading /= np.linalg.norm(heading, axis=1, keepdims=True)
        start, radius = np.concatenate([end, end]), np.concatenate([0.8 * radius, 0.64 * radius])
    starts, ends, radii = (np.concatenate(part) for part in zip(*branches, strict=True))
    return starts, ends, radii


def vessels(canvas: Canvas, seed: int, depth: float, scale: float) -> Layer:
    """How much of each pixel is vessel, in a slab at `depth` millimetres below the apex."""
    start, end, radius = _tree(seed)
    half = 3.2 + radius
    drop = end[:, 2] - start[:, 2] + 1e-6
    crossings = np.stack([depth - half - start[:, 2], depth + half - start[:, 2]]) / drop
    enters, leaves = np.sort(crossings, axis=0).clip(0, 1)
    picture = np.zeros((canvas.size,) * 2, np.uint8)
    for index in sorted(np.flatnonzero(leaves > enters), key=lambda index: radius[index]):
        ends = start[index, :2] + np.outer((enters[index], leaves[index]), end[index, :2] - start[index, :2])
        one, other = (
            ((ends * scale / canvas.pixel + canvas.size / 2) * 2**_SUBPIXEL_BITS).astype(int).tolist()
        )
        width = 2 * radius[index] / canvas.pixel
        shade = 255 * min(1.0, 0.22 * radius[index] ** 3) * min(1.0, 0.4 + width)
        cv2.line(picture, one, other, shade, max(1, round(width * 0.7)), cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas.blur((picture / 255).astype(np.float32), 0.55)
