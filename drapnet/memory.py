"""Have the C library keep freed memory for the next slice."""

import ctypes
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_buffers(megabytes: int) -> None:
    """glibc gives large buffers back to the system, and faults them in again. That doubles some steps' time.

    It now keeps buffers of up to `megabytes`, and up to four times as much in all for each thread.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_THRESHOLD, megabytes * 2**20)
        mallopt(_TRIM_THRESHOLD, 4 * megabytes * 2**20)
