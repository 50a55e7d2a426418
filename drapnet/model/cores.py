"""Spread work over the processor's cores, a whole piece to each.

These networks' layers are too small to split. Torch's own threads would spend much of their time spinning
for each other, on cores that the decoder and the web server need.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import cv2
import torch

Result = TypeVar("Result")

CORES = torch.get_num_threads()
"""OMP_NUM_THREADS, where that is set."""

_callers = threading.local()


def _keep_to_one_core() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def on_cores(work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """`map`, side by side. Each calling thread has its own pool, so a slice never queues behind a scan."""
    if not hasattr(_callers, "pool"):
        _callers.pool = ThreadPoolExecutor(CORES, "core", _keep_to_one_core)
    return list(_callers.pool.map(work, *arguments))
