"""Training one network and recording its answers. Finished runs are kept, so an experiment can resume."""

import hashlib
import json
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from drapnet.imaging.convolutions import fold_batch_norms
from drapnet.model.ensemble import four_classes, majority_vote
from drapnet.model.networks import Network
from training.fit import fit
from training.paper.data import Split
from training.paper.networks import NETWORKS, PASSES
from training.recipe import Recipe
from training.samples import Samples

TEST = -1
RUNS_FILE = "runs.jsonl"

Answers = dict[int, NDArray[np.int64]]
"""T -> the class of each scored slice, by the majority of T passes. Only a DFMPNN has more than T = 1."""


class Run(NamedTuple):
    network: str
    learning_rate: float
    seed: int
    split: int = TEST
    """The index of a fold, or TEST."""


class Runs:
    """Carries out runs, in `jobs` processes, and logs each in `folder` as it ends."""

    def __init__(
        self,
        samples: Samples,
        splits: list[Split],
        recipe: Recipe,
        folder: Path,
        device: torch.device,
        jobs: int = 1,
        on_run: Callable[[Run, int, int], None] = lambda *_: None,
    ) -> None:
        self.samples, self.splits, self.recipe = samples, splits, recipe
        self._device, self._on_run = device, on_run
        self._pool = _processes(jobs) if jobs > 1 else None
        self._log = folder / RUNS_FILE
        self._data = hashlib.sha256(samples.images.tobytes() + samples.labels.tobytes()).hexdigest()
        folder.mkdir(parents=True, exist_ok=True)
        self._log.touch()
        self._done: dict[str, dict[str, list[int]]] = {}
        for line in self._log.read_text(encoding="utf-8").splitlines():
            # An interrupted run may have left half a line.
            with suppress(json.JSONDecodeError):
                entry = json.loads(line)
                self._done[entry["key"]] = entry["answers"]

    def truth(self, run: Run) -> NDArray[np.int64]:
        return self.samples.labels[self.splits[run.split][1]]

    def answers(self, runs: Sequence[Run]) -> dict[Run, Answers]:
        missing = [run for run in dict.fromkeys(runs) if self._key(run) not in self._done]
        for count, (run, answers) in enumerate(zip(missing, self._carry_out(missing), strict=True), start=1):
            key = self._key(run)
            self._done[key] = answers
            with self._log.open("a", encoding="utf-8") as log:
                log.write("\n" + json.dumps({"format": 1, "key": key, **run._asdict(), "answers": answers}))
            self._on_run(run, count, len(missing))
        return {
            run: {int(passes): np.array(said) for passes, said in self._done[self._key(run)].items()}
            for run in runs
        }

    def _recipe(self, run: Run) -> Recipe:
        member = NETWORKS[run.network].model_copy(update={"seed": run.seed})
        changes = {"members": [member], "learning_rate": run.learning_rate, "seed": run.seed}
        return self.recipe.model_copy(update=changes)

    def _key(self, run: Run) -> str:
        """Changes with anything that would change the run, so a stale result is never reused."""
        split = [part.tolist() for part in self.splits[run.split]]
        described = self._recipe(run).model_dump(
            include={"members", "steps", "batch", "learning_rate", "weight_decay", "seed", "augmentation"}
        )
        return hashlib.sha256(
            json.dumps([self._data, split, described], sort_keys=True).encode()
        ).hexdigest()[:16]

    def _carry_out(self, runs: list[Run]) -> Iterator[dict[str, list[int]]]:
        work = partial(train_and_answer, self.samples, self._device)
        tasks = [self._recipe(run) for run in runs], [self.splits[run.split] for run in runs]
        return self._pool.map(work, *tasks) if self._pool else map(work, *tasks)


def _processes(count: int) -> ProcessPoolExecutor:
    """They start when they are first needed, and are spawned because CUDA and OpenMP don't survive a fork."""
    threads = max(torch.get_num_threads() // count, 1)
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), torch.set_num_threads, (threads,))


def train_and_answer(
    samples: Samples, device: torch.device, recipe: Recipe, split: Split
) -> dict[str, list[int]]:
    train, scored = split
    torch.manual_seed(recipe.seed)
    network = Network(recipe.members[0], samples.images.shape[-1])
    fit([network], samples.subset(train), recipe, device)
    network = fold_batch_norms(network)
    regions = network.served_regions(max(PASSES))
    with torch.inference_mode():
        batches = torch.from_numpy(samples.subset(scored).inputs())[:, None].split(recipe.batch)
        logits = [torch.stack([one.logits for one in network.run(b.to(device), regions)], 1) for b in batches]
        voters = four_classes(torch.cat(logits).softmax(-1)).cpu()
    torch.cuda.empty_cache()
    return {
        str(count): majority_vote(voters[:, :count]).tolist() for count in PASSES if count <= len(regions)
    }
