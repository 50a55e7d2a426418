"""Timing rivals side by side, and printing what was found."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table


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


def side_by_side(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median seconds of each rival after a warm-up. They take turns, so a busy moment hits them alike."""
    for work in rivals.values():
        work()
    times = [{name: seconds(work) for name, work in rivals.items()} for _ in range(rounds)]
    return {name: median(turn[name] for turn in times) for name in rivals}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, title=title, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    # Piped output would be wrapped at 80 columns, which breaks a Markdown table.
    Console(width=None if sys.stdout.isatty() else 240, markup=False).print(table)
