"""Blank all that lies outside the body, since names get burnt into corners."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.imaging.lungs import find_lungs
from drapnet.imaging.preprocess import grey_values

AIR = -1024
SKIN = -500
"""Halfway from air to soft tissue, in Hounsfield units."""
THICKEST_STROKE = 1 / 30
"""As a share of the picture. Anything thinner outside the body is lettering, a lead or the table."""
WORKING_SIDE = 256
"""The body is found at this size at most. Its cost grows with the fourth power of the side."""
SPECK = 0.03
"""As a share of the largest piece of lung."""


def blanked(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[np.int16]:
    """The (rows, columns) slice with air everywhere outside the body."""
    return np.where(body_mask(pixels, hounsfield), pixels, AIR if hounsfield else pixels.min())


def body_mask(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[np.bool_]:
    """The lungs and the solid mass around them. A threshold alone would lose lungs that a tight crop cuts."""
    shrink = math.ceil(max(pixels.shape) / WORKING_SIDE)
    size = (max(pixels.shape[1] // shrink, 1), max(pixels.shape[0] // shrink, 1))
    small = cv2.resize(grey_values(pixels, hounsfield), size, interpolation=cv2.INTER_AREA)
    body = _body(np.asarray(small, np.float32), hounsfield)
    return cv2.resize(body * np.uint8(255), pixels.shape[::-1]) > 127


def _body(picture: NDArray[np.float32], hounsfield: bool) -> NDArray[np.uint8]:
    chest = _lungs(picture)
    side = int(max(picture.shape) * THICKEST_STROKE) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    around_lungs = picture
    if chest.any():
        cv2.fillConvexPoly(chest, cv2.convexHull(cv2.findNonZero(chest)), (1,))
        chest[:] = cv2.dilate(chest, disc)
        left, top, width, height = cv2.boundingRect(chest)
        around_lungs = picture[top : top + height, left : left + width]
    tissue = picture > (SKIN if hounsfield else np.percentile(around_lungs, [5, 85]).mean())
    # A low-dose slice's noise would leave holes, at which the opening eats the whole chest wall.
    solid = np.maximum(chest, cv2.medianBlur(tissue.astype(np.uint8), 3))
    thick = cv2.morphologyEx(solid, cv2.MORPH_OPEN, disc, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    outlines, _ = cv2.findContours(np.maximum(thick, chest), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    body = np.zeros_like(chest)
    if outlines:
        cv2.drawContours(body, [max(outlines, key=cv2.contourArea)], 0, (1,), cv2.FILLED)
    return body | chest


def _lungs(picture: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Without stray finds, which would stretch the chest over a corner's text."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats((find_lungs(picture) > 0).astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    large = (areas > SPECK * areas.max()).astype(np.uint8)
    return np.asarray(cv2.resize(large[parts], picture.shape[::-1]), np.uint8)
