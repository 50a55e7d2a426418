"""The ensemble in process, heatmap included, against ResNet-18 and the plain build."""

import secrets
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.flop_counter import FlopCounterMode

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
from drapnet.model.networks import Network
from drapnet.phantom.anatomy import draw


def fresh_images(spec: Preprocessing, count: int) -> NDArray[np.float32]:
    """Prepared phantoms from new seeds, so that nothing can have been tuned to them."""
    drawn = [
        draw(LABELS[index % len(LABELS)], secrets.randbelow(10**6), 256) for index in range(min(count, 16))
    ]
    return np.resize([prepare(one.pixels, True, spec).image for one in drawn], (count, spec.size, spec.size))


def figures(bundle: Bundle, device: str, effort: float) -> Iterator[Figure]:
    ensemble, plain, resnet = Ensemble(bundle, device), PlainEnsemble(bundle, device), ResNetWithHeat(device)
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
    yield _share_of_the_machine(ensemble, images, max(round(5 * effort), 1))


def _with_heatmaps(ensemble: Ensemble, images: NDArray[np.float32]) -> None:
    """Each heatmap is drawn at the size at which pytorch-grad-cam gives ResNet's."""
    prediction = ensemble.predict(images)
    for heat, probabilities in zip(prediction.heat, prediction.probabilities, strict=True):
        heat_picture(heat[probabilities[: len(DISEASES)].argmax()], Crop(0, 0, SIZE, SIZE), (SIZE, SIZE))


def _share_of_the_machine(ensemble: Ensemble, images: NDArray[np.float32], rounds: int) -> Figure:
    """On a GPU the product is in half precision, which is the most that the card can do."""
    on_cpu = ensemble.device.type == "cpu"
    side, kind = (2048, torch.float32) if on_cpu else (8192, torch.float16)
    matrix = torch.randn(side, side, dtype=kind, device=ensemble.device)
    rivals: Rivals = {
        "ours": partial(ensemble.predict, images),
        "product": lambda: (matrix @ matrix)[0, 0].item(),
    }
    times = side_by_side(rivals, rounds)
    flops = _flops_a_slice(ensemble, images)
    ours, machine = flops * len(images) / times["ours"] / 1e9, 2 * side**3 / times["product"] / 1e9
    return Figure(
        f"Arithmetic at batch {len(images)} ({flops / 1e9:.2f} GFLOP a slice)",
        f"{ours:,.0f} GFLOP/s",
        f"Matrix product, {str(kind).removeprefix('torch.')}: {machine:,.0f} GFLOP/s",
        f"{ours / machine:.0%}" if on_cpu else f"{ours / machine:.1%}",
    )


def _flops_a_slice(ensemble: Ensemble, images: NDArray[np.float32]) -> int:
    """Counted on the layers as they are defined, whatever kernels the fast path puts in their place."""
    size = images.shape[-1]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        for member in ensemble.manifest.members:
            network = Network(member, size).eval()
            network.run(torch.zeros(1, 1, size, size), network.served_regions())
    return counter.get_total_flops()
