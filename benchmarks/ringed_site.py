"""A hospital whose scanner draws rings, which no training slice shows and no augmentation imitates.

Its patients are those of `test` and `outside`. The rings' strength was set on validation patients of `train`.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from drapnet.files.dataset import Row, load_dataset
from drapnet.files.scan import Slice, pixel_hash
from drapnet.imaging.preprocess import grey_values
from drapnet.labels import HEALTHY, LABELS

DATA = Path(__file__).parents[2] / "shared" / "data" / "slices.csv"
STRENGTH = 0.1
"""The rings' standard deviation, as a share of the contrast from air to soft tissue: about 100 HU."""
SLICES_PER_PATIENT = 4
"""As many as a case has key slices."""
LABELLED = 0.6
"""The share of the patients that the site has labelled. It has not seen the others yet."""


def site_rows() -> list[Row]:
    """`mosmed`'s ill slices with no mask are left out: many show no lesion, and no label can mend that."""
    by_patient = defaultdict(list)
    for row in load_dataset(DATA):
        unmarked = row.source == "mosmed" and row.label != HEALTHY and not row.lesion_mask
        if row.split in ("test", "outside") and row.label in LABELS and not unmarked:
            by_patient[row.patient].append(row)
    return [
        row
        for own in by_patient.values()
        for row in own[:: max(1, len(own) // SLICES_PER_PATIENT)][:SLICES_PER_PATIENT]
    ]


def labelled_patients(rows: Sequence[Row], draw: int) -> set[str | None]:
    patients = sorted({row.patient for row in rows}, key=str)
    order = np.random.default_rng(draw).permutation(len(patients))
    return {patients[index] for index in order[: round(LABELLED * len(patients))]}


def with_rings(one: Slice) -> Slice:
    """Badly calibrated detector channels. They are the same for all patients, who lie a little off centre."""
    channels = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((1, 400)), (0, 0), 2)[0]
    random = np.random.default_rng(zlib.crc32(one.hash.encode()))
    down, across = (np.linspace(-1, 1, side) + random.uniform(-0.1, 0.1) for side in one.pixels.shape)
    rings = np.interp(np.hypot(down[:, None], across), np.linspace(0, 1.6, 400), channels / channels.std())
    grey = grey_values(one.pixels, one.hounsfield)
    contrast = np.median(grey[grey > grey.mean()]) - np.percentile(grey, 2)
    ringed = (one.pixels + STRENGTH * contrast * rings).clip(one.pixels.min(), one.pixels.max())
    pixels = ringed.round().astype(np.int16)
    return replace(one, pixels=pixels, hash=pixel_hash(pixels))
