"""The one preprocessing, for training and serving alike. Its job is to make hospitals look the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drapnet.imaging.crop import Crop
from drapnet.imaging.lungs import SIDE, find_lungs
from drapnet.imaging.resampling import Pictures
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


def without_extremes(pixels: NDArray[Any], hounsfield: bool) -> NDArray[Any]:
    return pixels.clip(*HOUNSFIELD_RANGE) if hounsfield else pixels


def grey_values(pixels: NDArray[Any], hounsfield: bool) -> NDArray[np.float32]:
    return without_extremes(pixels, hounsfield).astype(np.float32)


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


@dataclass(frozen=True)
class Framed:
    """A batch of slices. The tensors are (slices, size, size), on the pictures' device."""

    framings: list[Framing]
    cuts: Tensor
    """In the pictures' own units."""
    blanking: Tensor
    images: Tensor
    """The networks' input."""


def prepare(pixels: NDArray[Any], hounsfield: bool, spec: Preprocessing) -> Prepared:
    """Turn an upright (rows, columns) slice into the networks' input."""
    picture = grey_values(pixels, hounsfield)
    framed = frame(Pictures([picture]), {0: find_lungs(picture)}, [0], spec)
    (framing,) = framed.framings
    return Prepared(framed.images[0].numpy(), framing.crop, framing.lungs, framing.lung_share)


def frame(
    pictures: Pictures,
    lung_logits: Mapping[int, NDArray[np.float32]],
    leader_of: Sequence[int],
    spec: Preprocessing,
) -> Framed:
    """Each picture gets the framing of its leader, which is a key of `lung_logits`, and may be itself."""
    found = {leader: _without_specks(logits) for leader, logits in lung_logits.items()}
    crops = {leader: _crop(found[leader] > 0, pictures.shapes[leader], spec) for leader in found}
    cuts = pictures.cut({index: crops[leader] for index, leader in enumerate(leader_of)}, spec.size)
    own = {}
    for leader, cut in zip(found, cuts[list(found)].cpu().numpy(), strict=True):
        lungs = _within(found[leader], crops[leader], pictures.shapes[leader], spec.size) > 0
        if spec.method == "paper":
            levels = *pictures.extremes(leader), np.zeros_like(cut)
        else:
            levels = _air_tissue_and_blanking(cut, lungs)
        own[leader] = Framing(crops[leader], lungs, np.count_nonzero(found[leader] > 0) / SIDE**2, *levels)
    framings = [own[leader] for leader in leader_of]
    blanking = torch.from_numpy(np.stack([one.blanking for one in framings])).to(cuts.device)
    air, span = cuts.new_tensor([(one.air, max(one.tissue - one.air, 1e-6)) for one in framings]).T[
        ..., None, None
    ]
    scaled = (cuts - air).div_(span).clamp_(0, 1)
    return Framed(
        framings, cuts, blanking, (1 - scaled).mul_(blanking).add_(scaled).mul_(255).round_().div_(255)
    )


def _without_specks(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Drop stray finds, which would stretch the crop."""
    count, parts, stats, _ = cv2.connectedComponentsWithStats((logits > 0).astype(np.uint8))
    if count <= 2:
        return logits
    areas = stats[:, cv2.CC_STAT_AREA]
    specks = areas < 0.03 * areas[1:].max()
    return np.where(specks[parts], -logits, logits)


def _crop(lungs: NDArray[np.bool_], shape: tuple[int, ...], spec: Preprocessing) -> Crop:
    if spec.method == "paper":
        top, left = (round(side * PAPER_BORDER) for side in shape)
        return Crop(top, left, shape[0] - 2 * top, shape[1] - 2 * left)
    if not lungs.any():
        return Crop(0, 0, shape[0], shape[1])
    left, top, width, height = cv2.boundingRect(lungs.astype(np.uint8))
    spans = []
    for start, length, side in ((top, height, shape[0]), (left, width, shape[1])):
        middle = (start + length / 2) / SIDE
        half = max(length / SIDE * (0.5 + spec.margin), SMALLEST_CROP / 2)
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
