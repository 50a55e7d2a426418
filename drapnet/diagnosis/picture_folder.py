"""A case's slices, heatmaps, overlays and masks as PNG files."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from drapnet.diagnosis.finding import CaseFinding, explained_disease
from drapnet.files.parallel import CORES, ahead
from drapnet.files.scan import Slice
from drapnet.imaging.heatmap import display, heat_picture, overlay, png
from drapnet.imaging.masks import mask_picture
from drapnet.labels import DISEASES
from drapnet.schema import CaseAnswer


class PictureFolder:
    """A folder for each case under `root`, named by its id, so that no run overwrites another."""

    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root = root

    def add_slice(self, case_id: str, index: int, one: Slice) -> None:
        (self._root / case_id).mkdir(exist_ok=True)
        self._write(case_id, index, "image", display(one.pixels, one.hounsfield))

    def finish(self, finding: CaseFinding, answer: CaseAnswer) -> None:
        """Draw the heat, now that the label is known, and put the files' paths into `answer`."""
        disease = DISEASES.index(explained_disease(finding.label, finding.probabilities))
        pairs = list(zip(finding.slices, answer.slices, strict=True))

        def draw(index: int) -> None:
            found, shown = pairs[index]
            shown.image_url = _name(answer.id, index, "image")
            with Image.open(self._root / shown.image_url) as picture:
                grey = np.asarray(picture)
            lung = found.lung
            heat = heat_picture(lung.heat[disease], lung.crop, found.shape) if lung else np.zeros_like(grey)
            shown.heatmap_url = self._write(answer.id, index, "heatmap", heat)
            shown.overlay_url = self._write(answer.id, index, "overlay", overlay(grey, heat))
            mask = mask_picture(lung.mask, lung.crop, found.shape) if lung else np.zeros_like(grey)
            shown.mask_url = self._write(answer.id, index, "mask", mask)

        list(ahead(draw, range(len(pairs)), CORES, depth=4 * CORES))

    def discard(self, case_id: str) -> None:
        shutil.rmtree(self._root / case_id, ignore_errors=True)

    def _write(self, case_id: str, index: int, kind: str, picture: np.ndarray) -> str:
        name = _name(case_id, index, kind)
        (self._root / name).write_bytes(png(picture))
        return name


def _name(case_id: str, index: int, kind: str) -> str:
    return f"{case_id}/{index:04d}-{kind}.png"
