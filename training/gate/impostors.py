"""Pictures that are not CT, in 0..1: other modalities made from CT, and things drawn from nothing."""

import cv2
import numpy as np
from numpy.random import Generator

from training.gate.canvas import SIDE, Picture, blur, clouds, field, oval, resize, stretch, warp, write


def radiograph(rng: Generator, projection: Picture) -> Picture:
    """An X-ray or a scout, from a scan's density summed along one axis."""
    picture = warp(rng, stretch(projection), rng.uniform(0, 0.03)) ** rng.uniform(0.5, 2.2)
    picture += (picture - blur(picture, rng.uniform(2, 9))) * rng.uniform(0, 3)
    ribs = np.zeros_like(picture)
    rows, columns = picture.shape
    for y in np.arange(0.2, 0.9, rng.uniform(0.06, 0.1)):
        axes = (int(columns * rng.uniform(0.36, 0.42)), int(rows * 0.12))
        cv2.ellipse(ribs, (columns // 2, int(y * rows)), axes, 0, 180, 360, 1, 3)
    picture += blur(ribs, 1) * (picture > 0.08) * rng.uniform(0, 0.15) + 0.03 * clouds(rng, picture.shape)
    picture = np.clip(picture, rng.uniform(0, 0.3), rng.uniform(0.7, 1.2))
    return stretch(-picture if rng.random() < 0.15 else picture)


def resonance(rng: Generator, hounsfield: Picture) -> Picture:
    """MR: air, lung and bone give no signal, and the coil is brightest near the skin."""
    signal = [
        0,
        0.03,
        rng.uniform(0.2, 1),
        rng.uniform(0.1, 0.8),
        rng.uniform(0.1, 0.8),
        rng.uniform(0.1, 1),
        0.05,
    ]
    picture = np.interp(blur(hounsfield, 0.6), [-1000, -350, -100, 15, 60, 200, 600], signal).astype(
        np.float32
    )
    picture *= np.exp(field(rng, 4, picture.shape) * rng.uniform(0.15, 0.4))
    return stretch(np.abs(picture + field(rng, 100, picture.shape) * rng.uniform(0, 0.04)))


def emission(rng: Generator, hounsfield: Picture) -> Picture:
    """PET or a gamma camera: blurred, with hot spots, and often black on white."""
    uptake = np.clip(hounsfield + 1000, 0, 1050) * np.exp(clouds(rng, hounsfield.shape) * rng.uniform(0.4, 1))
    picture = stretch(blur(uptake, rng.uniform(1.2, 3))) ** rng.uniform(0.5, 1)
    return 1 - picture if rng.random() < 0.5 else picture


def ultrasound(rng: Generator) -> Picture:
    echo = np.clip(clouds(rng) * 0.2 + rng.uniform(0.2, 0.6), 0, 1)
    for _ in range(rng.integers(0, 5)):
        oval(
            echo,
            rng.uniform(0.25, 0.75),
            rng.uniform(0.25, 0.75),
            rng.uniform(0.04, 0.18),
            rng.uniform(0.04, 0.18),
            0.03,
        )
    speckle = resize(rng.rayleigh(0.8, (SIDE, SIDE // 3)))
    fan, half, top = np.zeros_like(echo), rng.uniform(25, 50), int(SIDE * rng.uniform(-0.5, 0.1))
    reach = int(SIDE * 0.95) - top
    cv2.ellipse(fan, (SIDE // 2, top), (reach, reach), 90, -half, half, 1, -1)
    return np.clip(blur(echo, 1) * speckle * fan, 0, 1).astype(np.float32)


def page(rng: Generator) -> Picture:
    """A report, a dose screen or a program's window."""
    paper = float(rng.choice([0, 1, rng.random()]))
    picture = np.full((2 * SIDE, 2 * SIDE), paper, np.float32)
    for _ in range(rng.integers(0, 12)):
        corners = rng.integers(-40, 2 * SIDE + 40, (2, 2)).tolist()
        cv2.rectangle(picture, corners[0], corners[1], rng.random(), int(rng.choice([-1, 1, 2])))
    ink, scale = np.zeros(picture.shape, np.uint8), rng.uniform(0.2, 0.9)
    for y in np.arange(rng.uniform(10, 80), rng.uniform(100, 320), scale * rng.uniform(28, 60)):
        words = bytes(np.maximum(rng.integers(20, 123, rng.integers(3, 50)), 32).tolist()).decode()
        cv2.putText(ink, words, (int(rng.uniform(0, 60)), int(y)), 0, scale, 255, 1)
    picture[ink > 90] = float(paper < 0.5)
    return resize(picture)


def shapes(rng: Generator) -> Picture:
    """A drawing or a chart. Two dark ovals in a bright one are not yet a chest."""
    picture = np.full((SIDE, SIDE), rng.choice([0, 1, rng.random()]), np.float32)
    for _ in range(rng.integers(1, 14)):
        choice, points = rng.random(), rng.integers(0, SIDE, (rng.integers(2, 7), 2)).astype(np.int32)
        if choice < 0.5:
            oval(
                picture,
                rng.uniform(0.2, 0.8),
                rng.uniform(0.2, 0.8),
                rng.uniform(0.03, 0.4),
                rng.uniform(0.03, 0.4),
                rng.random(),
                rng.uniform(0, 180),
            )
        elif choice < 0.7:
            cv2.fillPoly(picture, [points], rng.random())
        elif choice < 0.9:
            cv2.polylines(picture, [points], False, rng.random(), int(rng.integers(1, 4)))
        else:
            write(rng, picture, points[0, 0], points[0, 1], rng.uniform(0.4, 3), rng.random(), 6)
    return warp(rng, picture, rng.uniform(0, 0.05)) + clouds(rng) * float(rng.choice([0, 0.03, 0.1]))


def texture(rng: Generator) -> Picture:
    """Noise, gradients, stripes and blots."""
    choice = rng.random()
    if choice < 0.25:
        return resize(rng.random((int(rng.uniform(8, 200)),) * 2))
    if choice < 0.4:
        y, x = np.mgrid[:SIDE, :SIDE] * rng.normal(0, rng.choice([0.01, 0.1, 0.5]), (2, 1, 1))
        return stretch(np.sin(x + y) if rng.random() < 0.5 else np.sign(np.sin(x) * np.sin(y)))
    picture = stretch(np.tanh(clouds(rng) * rng.uniform(0.2, 4) + rng.normal()))
    if rng.random() < 0.4:
        picture = np.maximum(picture, picture[:, ::-1])
    if rng.random() < 0.4:
        outline = np.zeros_like(picture)
        oval(outline, 0.5, 0.5, rng.uniform(0.3, 0.55), rng.uniform(0.3, 0.55), 1)
        picture *= outline
    return picture
