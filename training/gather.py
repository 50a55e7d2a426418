"""From labelled files to samples, by the reader and the preprocessing that serve."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drapnet.errors import Refused
from drapnet.files.dataset import Row, read_mask
from drapnet.files.reader import read_slice
from drapnet.files.scan import Unreadable
from drapnet.imaging.crop import Crop
from drapnet.imaging.lungs import resized
from drapnet.imaging.preprocess import prepare
from drapnet.imaging.spec import Preprocessing
from drapnet.labels import CLEAR, HEALTHY
from drapnet.model.manifest import Seen, fingerprint
from training.samples import CLASS_OF, Samples

LEAST_LUNG = 0.002


@dataclass(frozen=True)
class Gathered:
    samples: Samples
    seen: Seen
    left_out: list[tuple[Row, str]]
    """Each row that gave no sample, with the reason."""


def gather(rows: Iterable[Row], spec: Preprocessing) -> Gathered:
    kept, left_out, pictures = [], [], set()
    for row in rows:
        try:
            read = read_slice(row.file)
            if read.hash in pictures:
                raise Unreadable("duplicate", "It repeats an earlier picture.")
            prepared = prepare(read.pixels, read.hounsfield, spec)
            if prepared.lung_share < LEAST_LUNG:
                raise Unreadable("no_lung", "No lung was found in it.")
            lesions = np.zeros_like(prepared.lungs, np.uint8)
            healthy = row.label in (HEALTHY, CLEAR)
            if row.lesion_mask and not healthy:
                lesions = _cropped_mask(row.lesion_mask, read.pixels.shape, prepared.crop, spec.size)
        except Unreadable as problem:
            left_out.append((row, problem.reason))
            continue
        pictures.add(read.hash)
        kept.append(
            {
                "images": (prepared.image * 255).round().astype(np.uint8),
                "labels": np.int64(CLASS_OF[row.label]),
                "patients": row.patient or row.name,
                "sources": row.source,
                "lungs": np.maximum(prepared.lungs * np.uint8(255), (lesions > 127) * np.uint8(255)),
                "lesions": lesions,
                "marked": np.float32(healthy or lesions.any()),
            }
        )
    if not kept:
        raise Refused(
            "No file gave a slice to train on." + (f" The first: {left_out[0][1]}" if left_out else "")
        )
    samples = Samples(**{name: np.array([sample[name] for sample in kept]) for name in kept[0]})
    seen = Seen(
        pictures=sorted(map(fingerprint, pictures)), patients=sorted(map(fingerprint, set(samples.patients)))
    )
    return Gathered(samples, seen, left_out)


def _cropped_mask(path: Path, shape: tuple[int, ...], crop: Crop, size: int) -> NDArray[np.uint8]:
    mask = read_mask(path)
    if mask.shape != shape:
        raise Unreadable("damaged", f"Its lesion mask is {mask.shape} pixels, and it is {shape}.")
    return (resized(mask[crop.region].astype(np.float32), size).clip(0, 1) * 255).round().astype(np.uint8)
