"""Spread work over the processor's cores, a whole piece to each.

These networks' layers are too small to split. Torch's own threads would spend much of their time spinning
for each other, on cores that the decoder and the web server need.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, starmap
from typing import Any, TypeVar

import cv2
import torch

from drapnet.files.parallel import CORES, in_order

Item = TypeVar("Item")
Result = TypeVar("Result")

PIECES_PER_CORE = 4
"""Some pieces take longer than others, but each costs a hand-over between threads."""

_thread = threading.local()


def keep_to_one_core() -> None:
    """For this thread, and those that start later."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def on_cores(work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """`map`, side by side."""
    calls = list(zip(*arguments, strict=True))
    size = max(math.ceil(len(calls) / (PIECES_PER_CORE * CORES)), 1)
    pieces = [calls[start : start + size] for start in range(0, len(calls), size)]
    return list(chain.from_iterable(streamed(lambda piece: list(starmap(work, piece)), pieces, len(pieces))))


def streamed(work: Callable[[Item], Result], items: Iterable[Item], at_once: int) -> Iterator[Result]:
    """A lazy `map`, side by side. A lone item stays in the calling thread, where it can use the cores itself.

    Each calling thread has its own pool, so a slice never queues behind a scan.
    """
    items = iter(items)
    first = list(islice(items, 2))
    is_alone, items = len(first) < 2, chain(iter(first), items)
    if is_alone or CORES == 1 or hasattr(_thread, "is_in_a_pool"):
        return map(work, items)
    if not hasattr(_thread, "pool"):
        _thread.pool = ThreadPoolExecutor(CORES, "core", _join_a_pool)
    return in_order(_thread.pool, work, items, at_once)


def _join_a_pool() -> None:
    _thread.is_in_a_pool = True
    keep_to_one_core()
