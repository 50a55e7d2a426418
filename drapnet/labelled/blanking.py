"""Blank all that lies outside the body, since names get burnt into corners."""

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.imaging.preprocess import prepare
from drapnet.imaging.spec import Preprocessing

AIR = -1024
SKIN = -500
"""Halfway from air to soft tissue, in Hounsfield units."""
THICKEST_STROKE = 1 / 30
"""As a share of the picture. Anything thinner outside the body is lettering, a lead or the table."""


def blanked(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[np.int16]:
    """The (rows, columns) slice with air everywhere outside the body."""
    return np.where(body_mask(pixels, hounsfield), pixels, AIR if hounsfield else pixels.min())


def body_mask(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[np.bool_]:
    """The lungs and the solid mass around them. A threshold alone would lose lungs that a tight crop cuts."""
    prepared = prepare(pixels, hounsfield, Preprocessing(size=160, margin=0.08))
    crop = prepared.crop
    chest = np.zeros(pixels.shape, np.uint8)
    chest[crop.region] = cv2.resize(prepared.lungs.astype(np.uint8), (crop.width, crop.height))
    side = int(max(pixels.shape) * THICKEST_STROKE) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    if chest.any():
        cv2.fillConvexPoly(chest, cv2.convexHull(cv2.findNonZero(chest)), (1,))
        chest[:] = cv2.dilate(chest, disc)
    tissue = pixels > (SKIN if hounsfield else _between_air_and_tissue(pixels[crop.region]))
    # A low-dose slice's noise would leave holes, at which the opening eats the whole chest wall.
    solid = np.maximum(chest, cv2.medianBlur(tissue.astype(np.uint8), 3))
    thick = cv2.morphologyEx(solid, cv2.MORPH_OPEN, disc, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    outlines, _ = cv2.findContours(np.maximum(thick, chest), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    body = np.zeros_like(chest)
    if outlines:
        cv2.drawContours(body, [max(outlines, key=cv2.contourArea)], 0, (1,), cv2.FILLED)
    return (body | chest) > 0


def _between_air_and_tissue(chest: NDArray[np.int16]) -> float:
    air, tissue = np.percentile(chest, [5, 85])
    return float(air + tissue) / 2
