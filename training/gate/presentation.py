"""How a picture reaches us: windowed, cropped, framed, captioned and squeezed.

Every kind of example goes through the same steps, so that none of them can give the kind away.
"""

import cv2
import numpy as np
from numpy.random import Generator

from training.gate.canvas import SIDE, Picture, blur, field, oval, resize, stretch, warp, write


def window(hounsfield: Picture, low: float, high: float) -> Picture:
    return np.clip((hounsfield - low) / (high - low), 0, 1).astype(np.float32, copy=False)


def lung_window(rng: Generator, hounsfield: Picture) -> Picture:
    """Any window in which lung can be judged, the whole range included."""
    if rng.random() < 0.55:
        return window(hounsfield, rng.uniform(-1500, -900), rng.uniform(-150, 600))
    padded = np.where(
        _outside_circle(rng, hounsfield.shape), rng.choice([-1024, -1024, -2048, -3024]), hounsfield
    )
    return window(padded, float(padded.min()), rng.uniform(600, 2500))


def tissue_window(rng: Generator, hounsfield: Picture) -> Picture:
    """A soft-tissue or bone window, in which lung is black."""
    if rng.random() < 0.12:
        return window(hounsfield, rng.uniform(-450, -200), rng.uniform(700, 1500))
    return window(hounsfield, rng.uniform(-260, -70), rng.uniform(140, 350))


def cropped(rng: Generator, picture: Picture, most: float) -> Picture:
    """Cut up to `most` of each side away."""
    top, bottom, left, right = rng.uniform(0, most, 4) * np.repeat(picture.shape, 2)
    return picture[int(top) : picture.shape[0] - int(bottom), int(left) : picture.shape[1] - int(right)]


def presented(rng: Generator, picture: Picture) -> Picture:
    """A picture in 0..1, as grey from 0 to 255."""
    picture = stretch(resize(picture))
    if rng.random() < 0.5:
        picture = warp(rng, picture, rng.uniform(0, 0.018), 4)
    if rng.random() < 0.4:
        tilt = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.normal(0, 8), 1)
        picture = np.asarray(cv2.warpAffine(picture, tilt, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE))
    if rng.random() < 0.15:
        picture[_outside_circle(rng, picture.shape)] = 0
    if rng.random() < 0.25:
        picture = blur(picture, *rng.uniform(0.2, 1.3, 2))
    elif rng.random() < 0.25:
        picture = picture + (picture - blur(picture, 1.5)) * rng.uniform(0.2, 1.2)
    if rng.random() < 0.3:
        # Noise that spares clipped black and white, as a scanner's does.
        picture += field(rng, 140) * rng.uniform(0, 0.04) * ((picture > 0.02) & (picture < 0.98))
    if rng.random() < 0.1:
        picture = picture * (1 + 0.08 * field(rng, 3))
    picture = np.clip(picture, 0, 1)
    if rng.random() < 0.25:
        picture = _framed(rng, picture)
    if rng.random() < 0.3:
        _annotate(rng, picture)
    return picture * 255


def _outside_circle(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    circle = np.zeros(shape, np.float32)
    radius = rng.choice([0.5, rng.uniform(0.5, 0.62)])
    oval(circle, 0.5, 0.5, radius, radius, 1)
    return circle == 0


def _framed(rng: Generator, picture: Picture) -> Picture:
    """A margin, as in a figure, or a viewer's panels around the picture."""
    margins = (rng.uniform(0, rng.choice([0.08, 0.35]), (2, 2)) * SIDE).astype(int)
    framed = np.full(SIDE + margins.sum(1), rng.choice([0, 0, 1, rng.random()]), np.float32)
    for _ in range(rng.choice([0, 0, 6])):
        corners = rng.integers(-20, 260, (2, 2)).tolist()
        cv2.rectangle(framed, corners[0], corners[1], rng.random(), int(rng.choice([-1, 1])))
    framed[margins[0, 0] :, margins[1, 0] :][:SIDE, :SIDE] = picture
    return framed


def _annotate(rng: Generator, picture: Picture) -> None:
    rows, columns = picture.shape
    for _ in range(rng.integers(1, 7)):
        x, y = (
            rng.choice([0.01, 0.7, rng.random()]),
            rng.choice([rng.uniform(0.03, 0.2), rng.uniform(0.8, 1)]),
        )
        write(
            rng,
            picture,
            x * columns,
            y * rows,
            rng.uniform(0.15, 0.4),
            rng.random() < 0.85,
            13,
        )
    if rng.random() < 0.3:
        x, y = rng.uniform(0, 0.8) * columns, rng.uniform(0.1, 1) * rows
        write(rng, picture, x, y, rng.uniform(0.4, 0.9), rng.random(), 6)
    for _ in range(rng.choice([0, 0, 1, 3])):
        tip = rng.uniform(0.2, 0.8, 2) * (columns, rows)
        tail = tip + rng.normal(0, 14, 2)
        cv2.arrowedLine(
            picture, tail.astype(int).tolist(), tip.astype(int).tolist(), float(rng.integers(2)), 2
        )
