"""Paint lesions into the slices of a scan."""

from dataclasses import replace

import cv2
import numpy as np


def with_slices(scan, slices):
    return replace(scan, slices=lambda: iter(slices))


def with_nodule(slices, position, row, column, diameter):
    """A solid ball, blended into each slice by how much of the slice's thickness it fills."""
    painted = []
    for one in slices:
        rows, columns = np.ogrid[: one.pixels.shape[0], : one.pixels.shape[1]]
        across = np.hypot((rows - row) * one.spacing[0], (columns - column) * one.spacing[1])
        depths = one.position - position + one.thickness * np.linspace(-0.4, 0.4, 5)
        if np.abs(depths).min() < diameter / 2:
            share = np.mean([np.hypot(across, depth) <= diameter / 2 for depth in depths], axis=0)
            one = replace(one, pixels=(one.pixels + share * (30 - one.pixels)).astype(np.int16))
        painted.append(one)
    return painted


def with_tiny_nodules(slices, lungs, seed=0):
    """Nodules of 2 mm, about one to each square centimetre of `lungs`."""
    random, painted = np.random.default_rng(seed), []
    for one, inside in zip(slices, lungs, strict=True):
        seeds = random.random(inside.shape) < one.spacing[0] * one.spacing[1] / 100
        dots = cv2.dilate(seeds.view(np.uint8), np.ones((round(2 / one.spacing[0]),) * 2, np.uint8)) & inside
        painted.append(replace(one, pixels=np.where(dots, np.maximum(one.pixels, -200), one.pixels)))
    return painted
