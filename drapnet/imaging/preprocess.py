"""The one preprocessing, for training and serving alike. Its job is to make hospitals look the same."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.imaging.crop import Crop
from drapnet.imaging.lungs import SIDE, find_lungs, resized
from drapnet.imaging.spec import Preprocessing

HOUNSFIELD_RANGE = (-1024, 400)
"""Below is padding and above is bone or metal. Neither says anything about the lungs."""

PAPER_BORDER = 200 / 1024
SMALLEST_CROP = 0.3
"""As a share of the picture. A scrap of lung at the apex would otherwise be blown up to a blur."""


@dataclass(frozen=True)
class Prepared:
    image: NDArray[np.float32]
    """(size, size), with air at 0 and soft tissue at 1, in 256 steps."""
    crop: Crop
    lungs: NDArray[np.bool_]
    """(size, size), aligned with `image`."""
    lung_share: float
    """The lungs' share of the whole picture."""


def grey_values(pixels: NDArray[Any], hounsfield: bool) -> NDArray[np.float32]:
    return (pixels.clip(*HOUNSFIELD_RANGE) if hounsfield else pixels).astype(np.float32)


@dataclass(frozen=True)
class Framing:
    """How a slice is cut and scaled for the networks. A thin slice can share that of its neighbour."""

    crop: Crop
    lungs: NDArray[np.bool_]
    lung_share: float
    air: float
    tissue: float
    blanking: NDArray[np.float32]
    """(size, size): 0 in the chest cavity, rising to 1 well outside it."""

    def cut(self, picture: NDArray[np.float32]) -> NDArray[np.float32]:
        """(size, size), still in the picture's own units."""
        return resized(picture[self.crop.region], len(self.lungs))

    def scale(self, cut: NDArray[np.float32]) -> NDArray[np.float32]:
        scaled = ((cut - self.air) / max(self.tissue - self.air, 1e-6)).clip(0, 1)
        return ((scaled + (1 - scaled) * self.blanking) * 255).round() / np.float32(255)


def prepare(pixels: NDArray[Any], hounsfield: bool, spec: Preprocessing) -> Prepared:
    """Turn an upright (rows, columns) slice into the networks' input."""
    picture = grey_values(pixels, hounsfield)
    framing, cut = frame(picture, find_lungs(picture), spec)
    return Prepared(framing.scale(cut), framing.crop, framing.lungs, framing.lung_share)


def frame(
    picture: NDArray[np.float32], lung_logits: NDArray[np.float32], spec: Preprocessing
) -> tuple[Framing, NDArray[np.float32]]:
    """The framing of a picture from `grey_values`, and its own cut."""
    found = _without_specks(lung_logits)
    if spec.method == "paper":
        top, left = (round(side * PAPER_BORDER) for side in picture.shape)
        crop = Crop(top, left, picture.shape[0] - 2 * top, picture.shape[1] - 2 * left)
    else:
        crop = _lung_crop(found > 0, picture.shape, spec.margin)
    lungs = _within(found, crop, picture.shape, spec.size) > 0
    cut = resized(picture[crop.region], spec.size)
    if spec.method == "paper":
        levels = float(picture.min()), float(picture.max()), np.zeros_like(cut)
    else:
        levels = _air_tissue_and_blanking(cut, lungs)
    return Framing(crop, lungs, float((found > 0).mean()), *levels), cut


def _without_specks(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Drop stray finds, which would stretch the crop."""
    count, parts, stats, _ = cv2.connectedComponentsWithStats((logits > 0).astype(np.uint8))
    if count <= 2:
        return logits
    areas = stats[:, cv2.CC_STAT_AREA]
    specks = areas < 0.03 * areas[1:].max()
    return np.where(specks[parts], -logits, logits)


def _lung_crop(lungs: NDArray[np.bool_], shape: tuple[int, ...], margin: float) -> Crop:
    if not lungs.any():
        return Crop(0, 0, shape[0], shape[1])
    left, top, width, height = cv2.boundingRect(lungs.astype(np.uint8))
    spans = []
    for start, length, side in ((top, height, shape[0]), (left, width, shape[1])):
        middle = (start + length / 2) / SIDE
        half = max(length / SIDE * (0.5 + margin), SMALLEST_CROP / 2)
        first, last = max(int((middle - half) * side), 0), min(int((middle + half) * side) + 1, side)
        spans.append((first, last - first))
    return Crop(spans[0][0], spans[1][0], spans[0][1], spans[1][1])


def _within(whole: NDArray[np.float32], crop: Crop, shape: tuple[int, ...], size: int) -> NDArray[Any]:
    """The part of a map across the whole picture that lies in the crop, at size×size."""
    down, across = SIDE / shape[0], SIDE / shape[1]
    step_down, step_across = crop.height * down / size, crop.width * across / size
    matrix = np.array(
        [
            [step_across, 0, crop.left * across + (step_across - 1) / 2],
            [0, step_down, crop.top * down + (step_down - 1) / 2],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(whole, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _air_tissue_and_blanking(
    image: NDArray[np.float32], lungs: NDArray[np.bool_]
) -> tuple[float, float, NDArray[np.float32]]:
    """The slice's own levels of air and soft tissue, and what lies well outside the chest cavity.

    The table, the body's outline and burnt-in text tell the hospital and not the disease.
    """
    size = len(image)
    chest = np.full(image.shape, not lungs.any(), np.uint8)
    if lungs.any():
        outlines, _ = cv2.findContours(lungs.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.fillConvexPoly(chest, cv2.convexHull(np.concatenate(outlines)), 1)
    # Levels are read off a smoothed copy, so that a sharp kernel's noise does not move them.
    smooth = cv2.GaussianBlur(image, (0, 0), size / 128)
    air = _percentile(smooth[chest > 0], 0.01)
    reach = cv2.distanceTransform(1 - chest, cv2.DIST_L2, 3) / size
    around = smooth[(reach < 0.04) & ~lungs]
    around = around if around.size else smooth.ravel()
    solid = around[around >= (air + _percentile(around, 0.8)) / 2]
    tissue = _percentile(solid if solid.size else around, 0.5)
    return air, tissue, ((reach - 0.04) / 0.04).clip(0, 1).astype(np.float32)


def _percentile(values: NDArray[Any], share: float) -> float:
    rank = int(share * values.size)
    return float(np.partition(values, rank)[rank])
