"""Controls against shortcuts: change what should matter, and what shouldn't, and see what the model does.

Each works on a case's first key slice, and goes to the ensemble past the gate, since a refusal would hide
what the networks do.
"""

import copy
from collections import defaultdict

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from drapnet import metrics
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.files.scan import Slice
from drapnet.imaging.preprocess import Prepared, grey_values, prepare
from drapnet.imaging.resampling import resized
from drapnet.labels import CLEAR, DISEASES, LABELS
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble
from drapnet.validation import scores
from drapnet.validation.scores import Score
from training.evaluation.examination import Diagnosed
from training.evaluation.report import Control

SHRUNK = 128
WINDOWS = {"narrow": (1200, -600), "wide": (2000, -200)}
"""Width and level. The usual lung window is 1500 at -600."""
LUNG_HU, SOFT_TISSUE_HU = -850, 40

BLANKED = "lungs_blanked_balanced_accuracy"
CORRELATION = "random_weights_heat_correlation"
CONTROLS = {
    BLANKED: "Balanced accuracy with the lungs blanked (should fall to chance)",
    "shrunk_keeps_label": f"Slices that keep their label when shrunk to {SHRUNK} px",
    "narrow_window_keeps_label": "Slices that keep their label at width 1200, level −600",
    "wide_window_keeps_label": "Slices that keep their label at width 2000, level −200",
    "clear_called_covid": "Clear slices called COVID-19 (should be near 0)",
    CORRELATION: "Correlation of the heatmap with that of random weights (near 0)",
}


class Controls:
    def __init__(self, diagnoser: Diagnoser) -> None:
        self._spec = diagnoser.bundle.manifest.preprocessing
        self._ensemble = Ensemble(diagnoser.bundle, diagnoser.device)
        self._random = Ensemble(randomised(diagnoser.bundle), diagnoser.device)
        self._found: dict[str, list[tuple[str, str, float]]] = defaultdict(list)

    def add(self, diagnosed: Diagnosed) -> None:
        case, one = diagnosed.case, diagnosed.key_slice
        prepared = prepare(one.pixels, one.hounsfield, self._spec)
        changed: dict[str, np.ndarray] = {
            f"{name}_window_keeps_label": in_window(one, prepared, *window)
            for name, window in WINDOWS.items()
        }
        if max(one.pixels.shape) > SHRUNK:
            changed["shrunk_keeps_label"] = shrunk(one)
        images = [prepare(pixels, False, self._spec).image for pixels in changed.values()]
        logits, cams, novelty = self._ensemble.measure(np.stack([prepared.image, blanked(prepared), *images]))
        label, blank_label, *labels = self._ensemble.combine(logits, cams, novelty).labels

        values = {name: float(new == label) for name, new in zip(changed, labels, strict=True)}
        if case.truth in LABELS:
            values[BLANKED] = blank_label
        if case.truth == CLEAR:
            values["clear_called_covid"] = case.answer == "COVID-19"
        if label < len(DISEASES):
            random_cam = self._random.measure(prepared.image[None])[1][0, label]
            values[CORRELATION] = _correlation(cams[0, label], random_cam)
        for name, value in values.items():
            self._found[name].append((case.patient, case.truth, float(value)))

    def results(self, resamples: int) -> dict[str, Control]:
        return {name: self._result(name, resamples) for name in CONTROLS if self._found[name]}

    def _result(self, name: str, resamples: int) -> Control:
        patients, truths, found = zip(*self._found[name], strict=True)
        values, owners, truth = np.array(found), np.array(patients), np.array(truths)
        if name == BLANKED:
            classes = [(truth == label, index) for index, label in enumerate(LABELS) if label in truths]
            parts = [metrics.proportion(values[rows] == index, owners[rows]) for rows, index in classes]
            score = Score.of(metrics.mean_of(parts), total=len(values))
        elif name == CORRELATION:
            score = scores.mean(values, owners, resamples)
        else:
            score = scores.share(values > 0, np.ones(len(values), bool), owners)
        return Control(slices=len(values), score=score)


def blanked(prepared: Prepared) -> NDArray[np.float32]:
    """Each lung filled with air out to its convex hull, so that a lesion on its edge goes too."""
    lungs = np.zeros(prepared.lungs.shape, np.uint8)
    outlines, _ = cv2.findContours(
        prepared.lungs.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    for outline in outlines:
        cv2.fillConvexPoly(lungs, cv2.convexHull(outline), 1)
    return np.where(lungs > 0, np.float32(0), prepared.image)


def shrunk(one: Slice) -> NDArray[np.float32]:
    picture, scale = grey_values(one.pixels, one.hounsfield), SHRUNK / max(one.pixels.shape)
    return np.asarray(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.float32)


def in_window(one: Slice, prepared: Prepared, width: int, level: int) -> NDArray[np.uint8]:
    """The slice as an 8-bit picture. A picture's Hounsfield units are estimated from its lungs and tissue."""
    values = one.pixels.astype(np.float32)
    if not one.hounsfield and prepared.lungs.any() and not prepared.lungs.all():
        chest = resized(values[prepared.crop.region], len(prepared.lungs))
        lung, tissue = np.percentile(chest[prepared.lungs], 25), np.median(chest[~prepared.lungs])
        values = LUNG_HU + (values - lung) * (SOFT_TISSUE_HU - LUNG_HU) / max(tissue - lung, 1)
    return (((values - level) / width + 0.5).clip(0, 1) * 255).round().astype(np.uint8)


def randomised(bundle: Bundle) -> Bundle:
    """The same networks with new convolution and dense weights, drawn at each layer's own scale."""
    networks = copy.deepcopy(bundle.networks)
    generator = torch.Generator().manual_seed(0)
    for network in networks:
        for weight in network.parameters():
            if weight.ndim > 1:
                weight.data = torch.randn(weight.shape, generator=generator) * weight.data.std().cpu()
    return Bundle(bundle.manifest, networks)


def _correlation(first: torch.Tensor, second: torch.Tensor) -> float:
    """Zero where either map is flat."""
    return float(torch.corrcoef(torch.stack([first.flatten(), second.flatten()]))[0, 1].nan_to_num())
