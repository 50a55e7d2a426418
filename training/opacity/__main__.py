"""`python -m training.opacity MANIFEST OUT.safetensors` trains the outliner on the `train` split."""

from functools import partial
from pathlib import Path

import typer
from rich.progress import track
from safetensors.torch import save_file

from drapnet.files.dataset import load_dataset
from drapnet.model.outliner import PREPROCESSING
from training.gather import gather
from training.opacity.fit import STEPS, fit_outliner
from training.samples import Samples, validation_slices

VALIDATION = 0.15


def without_validation(samples: Samples) -> Samples:
    """The ensemble's validation patients are kept for setting thresholds, except for their scarce masks."""
    return samples.subset(~validation_slices(samples, VALIDATION) | samples.lesions.any((1, 2)))


def main(data: Path, out: Path, steps: int = STEPS) -> None:
    samples = gather(load_dataset(data, "train"), PREPROCESSING).samples
    outliner = fit_outliner(without_validation(samples), steps, partial(track, description="Fitting"))
    save_file({name: tensor.contiguous() for name, tensor in outliner.state_dict().items()}, out)


if __name__ == "__main__":
    typer.run(main)
