"""The ensemble in process, heatmap included, against ResNet-18 and the plain build."""

import secrets
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.plain import PlainEnsemble
from benchmarks.resnet import SIZE, ResNetWithHeat
from benchmarks.timing import Figure, Rivals, side_by_side
from drapnet.imaging.crop import Crop
from drapnet.imaging.heatmap import heat_picture
from drapnet.imaging.preprocess import prepare
from drapnet.imaging.spec import Preprocessing
from drapnet.labels import DISEASES, LABELS
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble
from drapnet.phantom.anatomy import draw


def fresh_images(spec: Preprocessing, count: int) -> NDArray[np.float32]:
    """Prepared phantoms from new seeds, so that nothing can have been tuned to them."""
    drawn = [
        draw(LABELS[index % len(LABELS)], secrets.randbelow(10**6), 256) for index in range(min(count, 16))
    ]
    return np.resize([prepare(one.pixels, True, spec).image for one in drawn], (count, spec.size, spec.size))


def figures(bundle: Bundle, device: str, effort: float) -> Iterator[Figure]:
    ensemble, plain, resnet = (
        Ensemble(bundle, device, exact=False),
        PlainEnsemble(bundle, device),
        ResNetWithHeat(device),
    )
    batches = {1: 15, 16: 3} if device == "cpu" else {1: 15, 16: 5, 128: 3}
    for batch, rounds in batches.items():
        images = fresh_images(bundle.manifest.preprocessing, batch)
        rivals: Rivals = {
            "ours": partial(_with_heatmaps, ensemble, images),
            "resnet": partial(resnet.predict, resnet.inputs(images)),
            "plain": partial(plain.predict, images),
        }
        times = side_by_side(rivals, max(round(rounds * effort), 1))
        each = {name: f"{1000 * time / batch:.2f} ms a slice" for name, time in times.items()}
        measure = f"Ensemble at batch {batch}"
        for name, title, target in (("resnet", "ResNet-18", "3×"), ("plain", "Plain build", "")):
            ratio = f"{times[name] / times['ours']:.1f}×"
            yield Figure(
                measure, each["ours"], f"{title}: {each[name]}", ratio, target if batch <= 16 else ""
            )


def _with_heatmaps(ensemble: Ensemble, images: NDArray[np.float32]) -> None:
    """Each heatmap is drawn at the size at which pytorch-grad-cam gives ResNet's."""
    prediction = ensemble.predict(images)
    for heat, probabilities in zip(prediction.heat, prediction.probabilities, strict=True):
        heat_picture(heat[probabilities[: len(DISEASES)].argmax()], Crop(0, 0, SIZE, SIZE), (SIZE, SIZE))
