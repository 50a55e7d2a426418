"""Keep the cores busy with work that a caller will ask for in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(work: Callable[[T], R], items: Sequence[T], threads: int, depth: int) -> Generator[R, None, None]:
    """`map`, with up to `depth` results made in the background before they are asked for."""
    if len(items) <= 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, "reading")
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
