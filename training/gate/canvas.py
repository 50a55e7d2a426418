"""Random fields, shapes and warps that the gate's drawn examples are built from."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

SIDE = 160
Picture = NDArray[np.float32]
Mask = NDArray[np.bool_]


def resize(picture: NDArray, rows: float = SIDE, columns: float = SIDE) -> Picture:
    size = (max(4, int(columns)), max(4, int(rows)))
    return np.asarray(cv2.resize(picture.astype(np.float32, copy=False), size), np.float32)


def blur(picture: NDArray, across: float, down: float | None = None) -> Picture:
    floats = picture.astype(np.float32, copy=False)
    return np.asarray(cv2.GaussianBlur(floats, (0, 0), across, sigmaY=down or across), np.float32)


def field(rng: Generator, cells: float, shape: tuple[int, ...] = (SIDE, SIDE)) -> Picture:
    """Smooth noise of about unit spread, with `cells` bumps along a side."""
    coarse = rng.standard_normal((int(cells), int(cells)), np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def clouds(rng: Generator, shape: tuple[int, ...] = (SIDE, SIDE)) -> Picture:
    """Noise at several scales at once."""
    roughness = rng.uniform(0.3, 1.1)
    return (
        field(rng, rng.uniform(3, 8), shape)
        + roughness * field(rng, rng.uniform(10, 24), shape)
        + roughness**2 * field(rng, rng.uniform(30, 90), shape)
    )


def oval(
    picture: Picture, x: float, y: float, wide: float, high: float, value: float, angle: float = 0
) -> None:
    """Paint a filled oval. Centre and half axes are shares of the picture's sides."""
    rows, columns = picture.shape
    box = ((x * columns, y * rows), (max(1, 2 * wide * columns), max(1, 2 * high * rows)), float(angle))
    cv2.ellipse(picture, box, float(value), -1)


def warp(rng: Generator, picture: Picture, strength: float, cells: int = 5) -> Picture:
    """Push the pixels about smoothly, by about `strength` of a side."""
    rows, columns = picture.shape
    x = np.arange(columns, dtype=np.float32) + field(rng, cells, picture.shape) * float(strength * columns)
    y = np.arange(rows, dtype=np.float32)[:, None] + field(rng, cells, picture.shape) * float(strength * rows)
    return np.asarray(cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)


def stretch(picture: NDArray) -> Picture:
    """Scale to 0..1."""
    low, high = float(picture.min()), float(picture.max())
    return ((picture - low) / max(high - low, 1e-6)).astype(np.float32, copy=False)


def write(
    rng: Generator, picture: Picture, x: float, y: float, scale: float, value: float, most: int
) -> None:
    """Write up to `most` random letters with their lower left corner at (x, y), in pixels."""
    alphabet = np.frombuffer(b"abcdefghiklmnoprstuwyeeaa     ABCDEGHLMPRSTW0123456789:./", np.uint8)
    words = rng.choice(alphabet, rng.integers(1, most + 1)).tobytes().decode()
    ink = np.zeros(picture.shape, np.uint8)
    cv2.putText(ink, words, (int(x), int(y)), int(rng.choice([0, 2, 3])), float(scale), 255, 1, cv2.LINE_AA)
    picture += (float(value) - picture) * (ink * np.float32(1 / 255))
