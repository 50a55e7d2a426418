"""Training images a second, against the plain build's layers with augmentation by Pillow."""

import copy
import math
import os
import random
from collections.abc import Callable, Iterator

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

from benchmarks.ensemble import fresh_images
from benchmarks.plain import plain_layers
from benchmarks.timing import Figure, side_by_side
from drapnet.labels import LABELS
from drapnet.model.bundle import Bundle
from training.augment import SALT_AND_PEPPER, SPECKLE_VARIANCE, TRANSFORMS
from training.batches import Batch
from training.fit import Trainer
from training.losses import Targets, read_out
from training.recipe import Recipe
from training.samples import Samples

Steps = Callable[[], float]


class PillowAugmented(IterableDataset):
    """The 18-way augmentation, one picture at a time."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def __iter__(self) -> Iterator[dict[str, object]]:
        samples, noise = self.samples, np.random.default_rng()
        while True:
            index, way = random.randrange(len(samples)), random.choice(list(TRANSFORMS))
            pictures = [Image.fromarray(a[index]) for a in (samples.images, samples.lungs, samples.lesions)]
            if random.random() < 0.5:
                pictures = [ImageOps.mirror(picture) for picture in pictures]
            amount = random.uniform(-0.12, 0.12)
            image, lungs, lesions = (
                np.asarray(_warped(picture, way, amount), np.float32)[None] / 255 for picture in pictures
            )
            yield {
                "images": _disturbed(image, way, amount, noise).clip(0, 1).astype(np.float32),
                "labels": samples.labels[index],
                "lungs": lungs,
                "lesions": lesions,
                "marked": samples.marked[index],
            }


def _warped(picture: Image.Image, way: str, amount: float) -> Image.Image:
    if way == "rotation":
        return picture.rotate(125 * amount, Image.Resampling.BICUBIC)
    shift = -amount * picture.width / 2
    matrix = {
        "horizontal shear": (1, amount, shift, 0, 1, 0),
        "vertical shear": (1, 0, 0, amount, 1, shift),
        "scaling": (1 + amount, 0, shift, 0, 1 + amount, shift),
        "translation": (1, 0, shift, 0, 1, shift),
    }.get(way)
    if matrix is None:
        return picture
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)


def _disturbed(image: np.ndarray, way: str, amount: float, noise: np.random.Generator) -> np.ndarray:
    match way:
        case "gamma":
            return image ** math.exp(2.5 * amount)
        case "gaussian noise":
            return image + noise.normal(0, 0.035, image.shape)
        case "speckle":
            return image * (1 + (noise.random(image.shape) - 0.5) * math.sqrt(12 * SPECKLE_VARIANCE))
        case "salt and pepper":
            chance = noise.random(image.shape)
            return np.where(chance < SALT_AND_PEPPER, chance < SALT_AND_PEPPER / 2, image)
    return image


def _plain_steps(bundle: Bundle, samples: Samples, recipe: Recipe, device: str, count: int) -> Steps:
    """On a GPU the plain build has loader processes and mixed precision, as anyone's would."""
    networks = [plain_layers(network).to(device).train() for network in bundle.networks]
    weights = list(nn.ModuleList(networks).parameters())
    optimiser = torch.optim.AdamW(weights, recipe.learning_rate)
    on_gpu = device != "cpu"
    workers = min((os.cpu_count() or 1) // 2, 4) if on_gpu else 0
    batches = iter(DataLoader(PillowAugmented(samples), recipe.batch, num_workers=workers, pin_memory=on_gpu))

    def steps() -> float:
        for _ in range(count):
            batch = Batch(
                **{name: part.to(device, non_blocking=True) for name, part in next(batches).items()}
            )
            with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
                readouts = [read_out(network, batch.images) for network in networks]
            targets = Targets(batch, None)
            loss = torch.stack([targets.loss(own, recipe.lesion_weight) for own in readouts]).mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 2.0)
            optimiser.step()
        return loss.item()

    return steps


def _our_steps(bundle: Bundle, samples: Samples, recipe: Recipe, device: str, count: int) -> Steps:
    trainer = Trainer(copy.deepcopy(bundle.networks), samples, recipe, torch.device(device))
    return lambda: [trainer.step(done) for done in range(count)][-1].item()


def figures(bundle: Bundle, device: str, effort: float) -> Iterator[Figure]:
    """Both train the bundle's members on the same loss, with the papers' augmentation."""
    spec = bundle.manifest.preprocessing
    images = (fresh_images(spec, 64) * 255).round().astype(np.uint8)
    samples = Samples.of(images, np.arange(len(images)) % len(LABELS), np.arange(len(images)))
    recipe = Recipe(preprocessing=spec, members=bundle.manifest.members, augmentation="paper", paste=0)
    count = 1 if device == "cpu" else 10
    rivals = {
        "ours": _our_steps(bundle, samples, recipe, device, count),
        "plain": _plain_steps(bundle, samples, recipe, device, count),
    }
    times = side_by_side(rivals, max(round(4 * effort), 1))
    ours, plain = (recipe.batch * count / times[name] for name in rivals)
    yield Figure(
        f"Training the ensemble at batch {recipe.batch}",
        f"{ours:,.1f} images/s",
        f"Plain layers, Pillow: {plain:,.1f} images/s",
        f"{ours / plain:.1f}×",
        "2×",
    )
