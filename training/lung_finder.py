"""Training the lung finder: `python -m training.lung_finder MANIFEST OUT.safetensors`.

Few slices have a radiologist's lung mask. The others are model-labelled by a threshold, which is right on
aerated lung, and have opacities drawn into them so that the finder learns to keep consolidated lung.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import track
from safetensors.torch import save_file
from scipy import ndimage
from torch.nn import functional

from drapnet.files.dataset import load_dataset, read_mask
from drapnet.files.reader import read_slice
from drapnet.imaging.lungs import SIDE, LungFinder, thumbnail
from drapnet.imaging.preprocess import grey_values
from drapnet.imaging.resampling import resized
from drapnet.labels import CLEAR, HEALTHY

WORKING = 128
UNKNOWN = 0.5
Picture = NDArray[np.float32]


def _hull(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    points = cv2.findNonZero(mask.astype(np.uint8))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), cv2.convexHull(points), 1) > 0


def threshold_target(picture: Picture, healthy: bool) -> Picture | None:
    """1 on aerated lung, 0 off it, and UNKNOWN where an ill lung may be solid. None if no lungs show."""
    dark = picture < 0.62 * np.median(picture[picture > 0.5]) + 0.38 * np.percentile(picture, 8)
    parts, _ = ndimage.label(ndimage.binary_opening(~dark, iterations=1))
    if not parts.any():
        return None
    body = _hull(parts == np.bincount(parts[parts > 0]).argmax())
    parts, count = ndimage.label(dark)
    lungs = np.zeros_like(dark)
    for part in (parts == index for index in range(1, count + 1)):
        at_border = part.sum() - part[1:-1, 1:-1].sum()
        if part.sum() > 120 and body[part].mean() > 0.97 and at_border < 30:
            lungs |= ndimage.binary_fill_holes(ndimage.binary_closing(part, iterations=2) | part)
    left, right = lungs[:, : WORKING // 2].sum(), lungs[:, WORKING // 2 :].sum()
    if min(left, right) < 0.2 * max(left, right) or left + right < 300:
        return None
    target = lungs.astype(np.float32)
    if not healthy:
        target[
            ndimage.binary_dilation(lungs, iterations=9) & ~lungs & ndimage.binary_erosion(body, None, 4)
        ] = UNKNOWN
    return target


def _blobs(random: np.random.Generator, cells: int) -> Picture:
    return resized(random.standard_normal((cells, cells), dtype=np.float32), WORKING)


def _varied(picture: Picture, target: Picture, random: np.random.Generator) -> tuple[Picture, Picture]:
    """The slice with opacities, in another frame and window, as another hospital might save it."""
    lungs = target > UNKNOWN
    if random.random() < 0.6 and lungs.any():
        slope = np.linspace(-1, 1, WORKING, dtype=np.float32)
        field = _blobs(random, int(random.integers(3, 9))) + slope[:, None] * random.uniform(0, 3)
        field += slope * random.normal(0, 1.5) + random.uniform(-1.5, 1)
        opacity = (field * random.uniform(1, 4)).clip(0, min(random.uniform(0.4, 1.4), 1))
        opacity *= 1 - (_blobs(random, 48) - random.uniform(0.5, 3)).clip(0, 1)
        inside = cv2.dilate(lungs.astype(np.float32), np.ones((3, 3)))
        picture = picture + opacity * inside * (np.median(picture[picture > 0.5]) - picture).clip(0)
    top, left, height, width = 0, 0, WORKING, WORKING
    if random.random() < 0.35 and lungs.any():
        left, top, width, height = cv2.boundingRect(lungs.astype(np.uint8))
    zoom = random.uniform(0.9, 1.5) * random.uniform(0.9, 1.1, 2) * random.choice([1, 1, 1, 1.3])
    extent = np.array([width * random.choice([-1, 1]), height]) * zoom
    angle = random.normal(0, 0.1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * extent / SIDE
    centre = np.array([left + width / 2, top + height / 2]) + random.normal(0, 0.04, 2) * extent
    matrix = np.column_stack([turn, centre - turn @ [SIDE / 2, SIDE / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    border = float(random.choice(np.r_[0, np.percentile(picture, [10, 10]), 1]))
    view = cv2.warpAffine(picture, matrix, (SIDE, SIDE), flags=flags, borderValue=border)
    target = np.asarray(cv2.warpAffine(target, matrix, (SIDE, SIDE), flags=flags))
    view = (view * random.uniform(0.9, 1.4) - random.uniform(0, 0.15)).clip(0, 1) ** random.uniform(0.6, 1.6)
    if random.random() < 0.3:
        rows, columns = np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
        beyond = rows**2 + columns**2 > random.uniform(0.9, 1.3)
        view[beyond & (target < 0.1)] = -random.uniform(0, 1.3)
    if random.random() < 0.2:
        corner = (int(random.integers(0, SIDE - 12)), int(random.choice([8, SIDE - 3])))
        view = cv2.putText((view * 100 + 130).astype(np.uint8), "R 120", corner, 0, 0.3, 240) / 100.0
    view = view + random.normal(0, random.uniform(0, 0.03), view.shape)
    return thumbnail(view.astype(np.float32)), target


def fit_lung_finder(
    pairs: Sequence[tuple[Picture, Picture]], weights: Sequence[float], steps: int = 5000
) -> LungFinder:
    """Fit to (picture, target) pairs of WORKING×WORKING, each drawn in proportion to its weight."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    finder = LungFinder().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(finder.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps, pct_start=0.1)
    for _ in track(range(steps), "Fitting the lung finder"):
        drawn = random.choice(len(pairs), 24, p=np.divide(weights, sum(weights)))
        views = torch.from_numpy(np.array([_varied(*pairs[int(index)], random) for index in drawn]))
        pictures, targets = views[:, :1], views[:, 1:]
        known = ((targets - UNKNOWN).abs() > 0.1) * (1 + targets)
        loss = functional.binary_cross_entropy_with_logits(finder(pictures), targets.round(), known)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return finder.eval()


def main(data: Path, out: Path) -> None:
    pairs, sources = [], []
    for row in track(load_dataset(data, "train"), "Reading"):
        read = read_slice(row.file)
        picture = resized(grey_values(read.pixels, read.hounsfield), WORKING)
        low, high = np.percentile(picture, [2, 98]).astype(np.float32)
        picture = ((picture - low) / (high - low)).clip(0, 1)
        target = (
            resized(read_mask(row.lung_mask).astype(np.float32), WORKING).clip(0, 1).round()
            if row.lung_mask
            else threshold_target(picture, row.label in (HEALTHY, CLEAR))
        )
        if target is not None:
            pairs.append((picture, target))
            sources.append((row.source, row.label, bool(row.lung_mask)))
    counts = Counter(sources)
    weights = [(4 if source[2] else 1) / counts[source] ** 0.7 for source in sources]
    state = fit_lung_finder(pairs, weights).state_dict()
    save_file({name: tensor.contiguous() for name, tensor in state.items()}, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
