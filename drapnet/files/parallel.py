"""Keep the cores busy with work that a caller will ask for in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CGROUP = Path("/sys/fs/cgroup")
MOST_CORES = 8
"""Each holds a batch in memory. A scan's decoding, networks and storing may each take this many."""


def usable_cores(cgroup: Path = CGROUP) -> int:
    """Within the limit of this process's container, if it is in one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # With no limit, the file says "max".
    with suppress(OSError, ValueError):
        quota, period = map(int, (cgroup / "cpu.max").read_text().split())
        cores = min(cores, max(1, quota // period))
    return cores


def allowed_cores() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else usable_cores()


CORES = min(allowed_cores(), MOST_CORES)
"""How many this process keeps busy."""


def in_order(
    pool: Executor, work: Callable[[T], R], items: Iterable[T], depth: int
) -> Generator[R, None, None]:
    """`map` in a pool. It takes an item only when fewer than `depth` results wait beyond the next."""
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for unwanted in waiting:
            unwanted.cancel()


def ahead(work: Callable[[T], R], items: Sequence[T], threads: int, depth: int) -> Generator[R, None, None]:
    """`map`, with up to `depth` results made in the background before they are asked for."""
    if len(items) <= 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, "reading")
    try:
        yield from in_order(pool, work, items, depth)
    finally:
        pool.shutdown(wait=False)


def ahead_in_batches(
    work: Callable[[Sequence[T]], list[R]], items: Sequence[T], threads: int, depth: int, most: int
) -> Generator[R, None, None]:
    """As `ahead`, with up to `most` items in each call, as long as every thread has enough to do."""
    size = max(1, min(most, min(depth, len(items)) // (2 * threads)))
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    with closing(ahead(work, batches, threads, depth // size)) as done:
        for results in done:
            yield from results
