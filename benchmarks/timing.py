"""Timing rivals side by side, and printing what was found."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

Rivals = Mapping[str, Callable[[], object]]


class Figure(NamedTuple):
    """A row of the speed table."""

    measure: str
    ours: str
    against: str = ""
    result: str = ""
    target: str = ""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(rivals: Rivals, rounds: int, rest: float = 0) -> dict[str, float]:
    """The median seconds of each rival after a warm-up. They take turns, so a busy moment hits them alike.

    OpenMP threads spin for a while after their work, so rivals in different processes need a `rest` between.
    """
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(1 + rounds):
        for name, work in rivals.items():
            time.sleep(rest)
            times[name].append(seconds(work))
    return {name: median(own[1:]) for name, own in times.items()}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, title=title, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    # Piped output would be wrapped at 80 columns, which breaks a Markdown table.
    Console(width=None if sys.stdout.isatty() else 240, markup=False).print(table)
