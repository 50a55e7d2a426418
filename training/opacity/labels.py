"""Model-made masks, for the lungs and for the lesions that no radiologist outlined."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble
from drapnet.model.heads import RESTING_EVIDENCE
from drapnet.model.outliner import OPACITY, Outliner
from training.samples import Samples

MODEL_MADE = 0.5
"""How far a model-made mask is trusted, where a radiologist's is 1."""
AERATED = 150
"""Of 255 from air to soft tissue, so about -400 Hounsfield units."""
LARGEST_VESSEL = 120
"""Pixels."""
BATCH = 8

_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def with_exact_lungs(samples: Samples) -> Samples:
    """The lung finder's outline is coarse, and strays into soft tissue. The edge of the air is exact."""
    found = zip(samples.images, samples.lungs, samples.lesions, strict=True)
    return replace(samples, lungs=np.stack([_exact_lungs(*one) for one in found]))


def _exact_lungs(image: NDArray[np.uint8], rough: NDArray[np.uint8], lesions: NDArray[np.uint8]) -> NDArray:
    air = (cv2.GaussianBlur(image, (0, 0), 0.6) < AERATED) | (lesions > 127)
    parts, count = ndimage.label(air & (cv2.dilate(rough, _DISC) > 0))
    lungs = np.zeros(image.shape, bool)
    for part in range(1, count + 1):
        own = parts == part
        # The trachea and bowel gas lie mostly outside the rough outline.
        if own.sum() >= 12 and rough[own].mean() > 150:
            lungs |= cv2.morphologyEx(own.view(np.uint8), cv2.MORPH_CLOSE, _DISC) > 0
    # Small holes are vessels. A large one is the dome of the diaphragm.
    holes, _ = ndimage.label(~lungs)
    lungs |= (np.bincount(holes.ravel()) < LARGEST_VESSEL)[holes]
    return lungs * np.uint8(255)


def ensemble_evidence(samples: Samples) -> Tensor:
    """(N, 1, grid, grid) logits of any disease, by the shipped ensemble."""
    ensemble, images = Ensemble(Bundle.load(), "cpu"), samples.inputs()
    cams = [ensemble.measure(images[start : start + BATCH])[1] for start in range(0, len(images), BATCH)]
    return torch.cat(cams).amax(1, keepdim=True) + RESTING_EVIDENCE


@torch.no_grad()
def with_model_made_lesions(samples: Samples, evidence: Tensor, outliner: Outliner) -> Samples:
    """The outliner knows where an opacity ends, and the ensemble has seen more kinds of them."""
    outliner.eval()
    lesions = []
    for images, coarse in zip(
        torch.from_numpy(samples.inputs()).split(BATCH), evidence.split(BATCH), strict=True
    ):
        own = outliner(images[:, None])[:, OPACITY, None]
        hint = functional.interpolate(coarse, own.shape[-2:], mode="bilinear").clamp(-3, 3)
        lesions.append(((own + 0.5 * hint + 0.5) * 2).sigmoid()[:, 0])
    masks = (torch.cat(lesions) * 255).round().to(torch.uint8).numpy()
    marked = np.full(len(samples), MODEL_MADE, np.float32)
    labelled = with_exact_lungs(replace(samples, lesions=masks, marked=marked))
    # These slices are ill, so an empty mask is a miss, and would teach the network to miss.
    return labelled.subset((masks > 127).sum((1, 2)) >= 20)
