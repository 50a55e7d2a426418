"""Collect the gate's material: `python -m training.gate.gather DATA OUT --others FOLDER...`."""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pydicom
from numpy.typing import NDArray
from scipy import ndimage

from drapnet.files.dataset import load_dataset, read_mask
from drapnet.files.reader import read, read_slice
from drapnet.files.scan import Scan, Slice, Unreadable
from drapnet.files.sources import sources_from
from drapnet.labels import LABELS
from drapnet.phantom.anatomy import draw
from training.gate import material
from training.gate.canvas import SIDE, stretch
from training.gate.material import Piece

KIND_OF_PREFIX = {
    "no_lung": ("ct-abdomen", "ct-head", "ct-limb", "ct-neck", "ct-pelvis"),
    "not_axial": ("ct-coronal", "ct-sagittal"),
}
"""A file of `--others` with any other name is not CT."""

LARGE_SOURCE = 1000
"""Of a source with more slices, every second is enough."""

LUNG_CM2 = 12
"""A slice with this much aerated lung must be let in. The trachea alone stays under half of it."""


def chest_pictures(manifest: Path) -> Iterator[Piece]:
    rows = load_dataset(manifest, "train")
    sizes = Counter(row.source for row in rows)
    for number, row in enumerate(rows):
        if sizes[row.source] > LARGE_SOURCE and number % 2:
            continue
        if row.lung_mask is None or read_mask(row.lung_mask).mean() > 0.01:
            yield Piece(_grey(read_slice(row.file).pixels), False, "chest", row.source)


def phantoms(count: int = 60) -> Iterator[Piece]:
    for seed, level in enumerate(np.linspace(0.1, 0.9, count)):
        yield Piece(_small(draw(LABELS[seed % 4], seed, 256, level).pixels), True, "chest", "phantom")


def scan_slices(scan: Scan, name: str) -> Iterator[Piece]:
    """Label a whole scan's slices by the area of its large, connected air spaces."""
    slices = [one for one in scan.slices() if isinstance(one, Slice)]
    if not (scan.geometry.spacing and scan.geometry.step):
        raise SystemExit(f"{name} does not say where its slices lie.")
    volume = np.stack([_small(np.maximum(one.pixels, -1024)) for one in slices])
    pixel = scan.geometry.spacing[0] * len(slices[0].pixels) / SIDE
    enclosed = [ndimage.binary_fill_holes(one > -600) & (one <= -600) for one in volume]
    spaces, _ = ndimage.label(enclosed)
    litres = np.bincount(spaces.ravel()) * pixel**2 * scan.geometry.step / 1e6
    areas = ((litres > 0.7)[spaces] & (spaces > 0)).sum((1, 2)) * pixel**2 / 100
    for index, (pixels, area) in enumerate(zip(volume, areas, strict=True)):
        trachea = LUNG_CM2 / 2 if index < areas.argmax() else 0
        kind = "chest" if area >= LUNG_CM2 else "no_lung" if area <= trachea else "unsure"
        yield Piece(pixels, True, kind, name, scan.geometry.step / pixel)


def other(path: Path) -> Piece | None:
    """A file that must be refused, or None if it has no pixels that can be read."""
    kind = next((kind for kind, names in KIND_OF_PREFIX.items() if path.name.startswith(names)), "not_ct")
    try:
        one = read_slice(path)
        pixels, hounsfield = one.pixels, one.hounsfield and kind != "not_ct"
    except Unreadable:
        # The reader refuses MR and the like by their headers, but their pixels also come as plain pictures.
        try:
            header = pydicom.dcmread(path)
            pixels = pydicom.pixels.apply_modality_lut(pydicom.pixels.pixel_array(path, index=0), header)
        except (AttributeError, RuntimeError, pydicom.errors.InvalidDicomError):
            return None
        pixels, hounsfield = pixels if pixels.ndim == 2 else pixels.mean(2), kind != "not_ct"
        hounsfield = hounsfield and pixels.min() < -900
    piece = Piece(_grey(pixels), False, kind, path.stem.partition("@")[0])
    return replace(piece, pixels=_small(pixels), hounsfield=True) if hounsfield else piece


def _small(pixels: NDArray) -> NDArray:
    size = min(SIDE, max(pixels.shape))
    return cv2.resize(pixels.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)


def _grey(pixels: NDArray) -> NDArray:
    return stretch(_small(pixels)) * 255


def main() -> None:
    parser = argparse.ArgumentParser(description="Collect the pictures that the gate is trained from.")
    parser.add_argument("data", type=Path, help="a folder with slices.csv, and whole DICOM scans in scans/*/")
    parser.add_argument("out", type=Path, help="the .npz file to write")
    parser.add_argument("--others", type=Path, nargs="+", required=True, help="folders of files to refuse")
    options = parser.parse_args()
    pieces = [*chest_pictures(options.data / "slices.csv"), *phantoms()]
    for folder in sorted((options.data / "scans").iterdir()):
        pieces += scan_slices(read(sources_from([folder])).scans[0], folder.name)
    paths = sorted(path for folder in options.others for path in folder.iterdir())
    pieces += filter(None, map(other, paths))
    material.save(pieces, options.out)


if __name__ == "__main__":
    main()
