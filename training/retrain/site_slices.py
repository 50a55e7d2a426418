"""A site's labelled slices, as every part of a retraining needs them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drapnet.model.bundle import Bundle
from training.retrain.features import Trunks
from training.retrain.labelled_slices import LabelledSlices

POSITIONS = 12
"""Kept of each slice: those with the most evidence, among which the top ones stay after a fit."""
WINDOWS = 8
VIEWS = 2
"""Each slice gives this many rows: itself, and then its mirror image."""


class SiteSlices(NamedTuple):
    features: LabelledSlices
    windows: LabelledSlices
    """The same rows, with windows in the place of features. They are empty unless they were asked for."""
    novelty: Tensor


class SiteReader:
    def __init__(self, base: Bundle, device: torch.device, with_windows: bool) -> None:
        self._trunks = Trunks(base, device, WINDOWS * with_windows)

    def read(self, images: NDArray[np.float32]) -> dict[str, Tensor]:
        """Named tensors, which a job can store and `site_slices` joins."""
        both = np.stack([images, images[:, :, ::-1]], axis=1).reshape(-1, *images.shape[1:])
        views = self._trunks.views(both)
        part = {"novelty": torch.stack([view.novelty for view in views]).mean(0)}
        for member, view in enumerate(views):
            part[f"features.{member}"] = view.features[:, :, :POSITIONS].contiguous()
            part[f"windows.{member}"] = view.windows.contiguous()
        return part


def site_slices(
    base: Bundle, parts: Sequence[dict[str, Tensor]], labels: Sequence[int], patients: Sequence[object]
) -> SiteSlices:
    """It empties `parts`, so that memory holds them only once. `labels` index `samples.CLASS_NAMES`."""
    _, numbers = np.unique(np.array(patients, str), return_inverse=True)
    rows = [torch.as_tensor(values).repeat_interleave(VIEWS) for values in (labels, numbers)]

    def joined(name: str) -> Tensor:
        return torch.cat([part.pop(name) for part in parts])

    features, windows = (
        LabelledSlices([joined(f"{kind}.{member}") for member in range(len(base.networks))], *rows)
        for kind in ("features", "windows")
    )
    return SiteSlices(features, windows, joined("novelty"))
