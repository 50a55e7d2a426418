"""Timing rivals side by side, and printing what was found."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median

import rich
from rich import box
from rich.table import Table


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
    rich.print(table)
