"""Train the gate: `python -m training.gate.fit MATERIAL OUT`."""

import argparse
import multiprocessing
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from drapnet.diagnosis.gate_network import KINDS, GateNetwork
from training.gate import material
from training.gate.examples import Examples

Pool = tuple[NDArray[np.uint8], NDArray[np.int64]]
BATCH = 512


def make_pool(pieces: list[material.Piece], count: int, workers: int, seed: int = 0) -> Pool:
    """Draw the examples ahead of training: drawing one takes far longer than learning from it."""
    shares = [(pieces, seed * workers + worker, count // workers) for worker in range(workers)]
    with multiprocessing.get_context("spawn").Pool(workers) as processes:
        thumbnails, kinds = zip(*processes.starmap(_draw, shares), strict=True)
    return np.concatenate(thumbnails), np.concatenate(kinds)


def _draw(pieces: list[material.Piece], seed: int, count: int) -> Pool:
    cv2.setNumThreads(1)
    return Examples(pieces, seed).batch(count)


def fit(pool: Pool, steps: int, batch: int = BATCH) -> GateNetwork:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    thumbnails, kinds = (torch.from_numpy(part).to(device) for part in pool)
    network = GateNetwork(batch_norm=True).to(device).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.08, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.15)
    for _ in range(steps):
        chosen = torch.randint(len(kinds), (batch,), device=device)
        pictures, turns = _varied(thumbnails[chosen] / 255)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            kind_logits, turn_logits = network(pictures)
        loss = _loss(kind_logits.float(), turn_logits.float(), kinds[chosen], turns)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return _folded(network.eval().cpu())


def _loss(
    kind_logits: torch.Tensor, turn_logits: torch.Tensor, kinds: torch.Tensor, turns: torch.Tensor
) -> torch.Tensor:
    """Letting a picture in or not counts most; the reason for a refusal counts less."""
    chest = (kinds == KINDS.index("chest")).float()
    admission = kind_logits[:, 0] - kind_logits[:, 1:].logsumexp(1)
    turn = functional.cross_entropy(turn_logits, turns, reduction="none")
    return (
        functional.binary_cross_entropy_with_logits(admission, chest)
        + 0.5 * functional.cross_entropy(kind_logits, kinds, label_smoothing=0.01)
        + (turn * chest).mean()
    )


def _varied(pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Mirror, shift, tone and turn a batch. Returns it with the quarter turns made."""
    count, device = len(pictures), pictures.device
    affine = torch.eye(2, 3, device=device) + torch.randn(count, 2, 3, device=device) * 0.035
    affine[::2, 0] *= -1
    grid = functional.affine_grid(affine, [count, 1, *pictures.shape[1:]], align_corners=False)
    moved = functional.grid_sample(pictures[:, None], grid, padding_mode="border", align_corners=False)[:, 0]
    # Resampling blurs, so some stay as sharp as a real thumbnail is.
    pictures = torch.where(torch.rand(count, 1, 1, device=device) < 0.3, pictures, moved)
    pictures = pictures.clamp(0, 1) ** torch.exp(torch.randn(count, 1, 1, device=device) * 0.2)
    turned = [part.rot90(turns, (1, 2)) for turns, part in enumerate(pictures.chunk(4))]
    return torch.cat(turned), torch.arange(4, device=device).repeat_interleave(count // 4)


def _folded(trained: GateNetwork) -> GateNetwork:
    network = GateNetwork()
    convolutions = [module for module in trained.modules() if isinstance(module, nn.Conv2d)]
    norms = [module for module in trained.modules() if isinstance(module, nn.BatchNorm2d)]
    for index, (convolution, norm) in enumerate(zip(convolutions, norms, strict=True)):
        network.blocks.set_submodule(f"{index}.0", fuse_conv_bn_eval(convolution, norm))
    network.head = trained.head
    return network.eval()


def save(network: GateNetwork, path: Path) -> None:
    weights = {name: weight.half().contiguous() for name, weight in network.state_dict().items()}
    save_file(weights, path, metadata={"format": "1"})


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the gate.")
    parser.add_argument("material", type=Path, help="the file that training.gate.gather wrote")
    parser.add_argument("out", type=Path, help="the safetensors file to write")
    parser.add_argument("--examples", type=int, default=280_000)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()
    pool = make_pool(material.load(options.material), options.examples, options.workers)
    save(fit(pool, options.steps), options.out)


if __name__ == "__main__":
    main()
