"""Share the cores between the lanes that run the model at the same moment.

OpenMP's threads wait for each other by spinning, so two lanes that each took every core would be
slower than one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

ALL = torch.get_num_threads()

_busy: set[int] = set()


@contextmanager
def sharing() -> Iterator[None]:
    _busy.add(threading.get_ident())
    try:
        take_share()
        yield
    finally:
        _busy.discard(threading.get_ident())


def take_share() -> None:
    """Call this now and then during a long job. The number of threads is the calling thread's own."""
    share = max(1, ALL // max(1, len(_busy)))
    if torch.get_num_threads() != share:
        torch.set_num_threads(share)
