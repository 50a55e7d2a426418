"""Spend less time on managing memory: in the C library, and in Python's collector."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_buffers(megabytes: int) -> None:
    """glibc gives large buffers back to the system, and faults them in again. That doubles some steps' time.

    It now keeps buffers of up to `megabytes`, and up to four times as much in all.
    The threads share one heap, or each would keep its own peak.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_THRESHOLD, megabytes * 2**20)
        mallopt(_TRIM_THRESHOLD, 4 * megabytes * 2**20)
        mallopt(_ARENA_MAX, 1)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For large imports. What they make lives as long as the process, so the collector need never walk it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
