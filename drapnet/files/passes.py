"""Part the passes of a series that covers the same ground more than once."""

from collections.abc import Callable, Hashable
from itertools import pairwise

from drapnet.files.members import Member, split

_OVERLAP_MM = 20
"""Neighbouring rotations of a step-and-shoot scan overlap by less than this."""
_MOST_RUNS = 8


def by_pass(members: list[Member]) -> list[list[Member]]:
    """`members` run from head to feet, and so does each pass. No frame may be a repeat."""
    if len({member.frame.position for member in members}) < 2:
        return [members]
    rules: list[Callable[[list[Member]], list[list[Member]]]] = [
        lambda stack: split(stack, lambda member: member.frame.thickness),
        lambda stack: split(stack, lambda member: member.frame.acquisition),
        lambda stack: _runs(stack, lambda member: (member.header.instance, member.frame.index)),
        lambda stack: _runs(stack, lambda member: (member.header.time, member.header.instance)),
    ]
    stacks = [members]
    for rule in rules:
        stacks = [part for stack in stacks for part in _end_to_end(stack, rule(stack))]
    return stacks


def _runs(members: list[Member], order: Callable[[Member], Hashable]) -> list[list[Member]]:
    """Cut wherever the table turns back. Numbers that were shuffled give many short runs, and so no cut."""
    if len(set(map(order, members))) < len(members):
        return [members]
    first, *others = sorted(members, key=order)  # type: ignore[arg-type]
    runs = [[first]]
    for member in others:
        run = runs[-1]
        heading = _height(run[1]) - _height(run[0]) if len(run) > 1 else 0
        step = _height(member) - _height(run[-1])
        if step == 0 or step * heading < 0:
            runs.append([])
        runs[-1].append(member)
    return runs if len(runs) <= _MOST_RUNS and all(map(_is_regular, runs)) else [members]


def _is_regular(run: list[Member]) -> bool:
    steps = sorted(abs(_height(one) - _height(other)) for one, other in pairwise(run))
    return len(run) >= 4 and steps[len(steps) * 3 // 4] < 1.1 * steps[len(steps) // 4]


def _end_to_end(members: list[Member], parts: list[list[Member]]) -> list[list[Member]]:
    """Join the parts that follow one another, since a scanner may number each rotation."""
    if len(parts) == 1:
        return [members]
    lowest_parts: list[list[Member]] = []
    stack_of: dict[Member, int] = {}
    for part in sorted(parts, key=lambda part: (-max(map(_height, part)), part[0].header.instance)):
        free = (stack for stack, lowest in enumerate(lowest_parts) if not _overlap(lowest, part))
        stack = next(free, len(lowest_parts))
        if stack == len(lowest_parts):
            lowest_parts.append(part)
        elif min(map(_height, part)) < min(map(_height, lowest_parts[stack])):
            lowest_parts[stack] = part
        stack_of |= dict.fromkeys(part, stack)
    return split(members, stack_of.__getitem__)


def _overlap(one: list[Member], other: list[Member]) -> bool:
    fewer, more = sorted((one, other), key=len)
    if len(fewer) < 2:
        return False
    bottom, top = min(map(_height, more)), max(map(_height, more))
    half_a_step = (top - bottom) / (len(more) - 1) * 0.51
    shared = [height for height in map(_height, fewer) if bottom - half_a_step <= height <= top + half_a_step]
    return len(shared) > 1 and (len(shared) > len(fewer) / 2 or max(shared) - min(shared) > _OVERLAP_MM)


def _height(member: Member) -> float:
    return member.frame.position or 0.0
