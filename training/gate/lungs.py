"""Changes to the lungs of a real slice, in Hounsfield units."""

import cv2
import numpy as np
from numpy.random import Generator

from training.gate.canvas import Mask, Picture, blur, clouds, field, oval


def as_hounsfield(grey: Picture) -> Picture:
    """Guess Hounsfield units for a picture from its own air and soft tissue."""
    rows, columns = grey.shape
    middle = grey[rows // 4 : -rows // 4, columns // 8 : -columns // 8]
    lung, bright = np.percentile(middle, (2, 90))
    tissue = np.median(middle[middle >= (lung + bright) / 2])
    return np.maximum((grey - tissue) * (930 / max(tissue - lung, 1)), -1024).astype(np.float32)


def enclosed_air(hounsfield: Picture) -> Mask:
    """Air that does not reach the picture's edge, with the vessels inside it."""
    air = np.pad(hounsfield < -400, 1, constant_values=True).astype(np.uint8)
    cv2.floodFill(air, None, (0, 0), 0)
    closed = cv2.morphologyEx(air[1:-1, 1:-1], cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return np.asarray(closed > 0)


def diseased(rng: Generator, hounsfield: Picture) -> Picture:
    """Patches, ground glass throughout, effusions, or one lung gone white. Some lung always keeps its air."""
    lungs = blur(enclosed_air(hounsfield), 1.0)
    shape, choice = hounsfield.shape, rng.random()
    if choice < 0.2:
        side = np.arange(shape[1]) < shape[1] / 2
        density = (side if rng.random() < 0.5 else ~side) * np.float32(rng.uniform(0.8, 1))
        if (lungs * (density == 0)).mean() < 0.03:
            return hounsfield
    elif choice < 0.35:
        # Fluid and collapsed lung lie at the back, at another level on each side.
        levels = np.where(np.arange(shape[1]) < shape[1] / 2, *rng.uniform(0.4, 0.65, 2))
        depth = np.linspace(0, 1, shape[0])[:, None] - levels + clouds(rng, shape) * rng.uniform(0, 0.08)
        density = np.clip(depth * rng.uniform(8, 40), 0, 1)
        if (lungs * (density < 0.5)).mean() < 0.025:
            return hounsfield
    elif choice < 0.6:
        gravity = np.linspace(-0.4, 0.4, shape[0], dtype=np.float32)[:, None] * rng.random()
        density = np.clip(rng.uniform(0.3, 0.75) + gravity + 0.13 * clouds(rng, shape), 0, 0.97)
    else:
        density = np.clip((clouds(rng, shape) - rng.uniform(-0.3, 1.2)) * rng.uniform(0.3, 1.5), 0, 1)
    return (hounsfield + lungs * density * np.maximum(30 - hounsfield, 0)).astype(np.float32)


def as_abdomen(rng: Generator, hounsfield: Picture) -> Picture:
    """Fill the lungs with organs and fat, and put bowel gas where it would float."""
    hole = cv2.dilate(enclosed_air(hounsfield).astype(np.uint8), np.ones((5, 5), np.uint8))
    shape = hounsfield.shape
    organs = np.where(
        field(rng, rng.uniform(6, 22), shape) > rng.uniform(-1, 0.3), rng.uniform(30, 140), -100
    )
    filled = np.where(hole > 0, blur(organs, 0.8), hounsfield).astype(np.float32)
    return with_gas(rng, filled)


def with_gas(rng: Generator, hounsfield: Picture) -> Picture:
    """Add loops of gas, which unlike lung is black and has no vessels, to the front of a body."""
    body = (hounsfield > -400).astype(np.uint8)
    inside = cv2.erode(body, np.ones((rng.integers(7, 17),) * 2, np.uint8), borderValue=0)
    rows, columns = np.argwhere(inside).T
    if len(rows) < 100:
        return hounsfield
    front = np.flatnonzero(rows <= np.quantile(rows, 0.6))
    gas = np.zeros(hounsfield.shape, np.float32)
    size = rng.uniform(0.015, 0.075)
    for at in rng.choice(front, rng.integers(0, 11)):
        y, x = np.divide((rows[at], columns[at]), gas.shape)
        oval(gas, x, y, size * rng.uniform(0.3, 2.4), size * rng.uniform(0.3, 1), 1, rng.normal(0, 30))
    if rng.random() < 0.5:
        gas *= np.abs(field(rng, rng.uniform(8, 16), gas.shape)) > 0.13  # The walls between loops.
    gas = blur((blur(gas, 0.8) + 0.15 * field(rng, 40, gas.shape) * gas > 0.5) * inside, 0.6)
    return hounsfield + gas * (-1000 - hounsfield)
