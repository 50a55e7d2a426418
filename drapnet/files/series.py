"""Sort frames into cases, and each case from head to feet."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import combinations

from drapnet.files.frames import Frame, Header
from drapnet.files.spool import Stored

_MAX_FIELDS_OF_VIEW = 50


@dataclass(frozen=True, eq=False, slots=True)
class Member:
    """One frame of one file."""

    file: Stored
    header: Header
    frame: Frame


def group(members: Iterable[Member], one_case: bool) -> list[list[Member]]:
    return _split(members, lambda member: _case_key(member, one_case))


def separate(members: list[Member]) -> list[list[Member]]:
    """Part the stacks that an anonymiser or a scanner gave one series UID. No frame may be a repeat."""
    stacks = _by_field_of_view(members)
    for key in (lambda member: member.frame.thickness, lambda member: member.frame.acquisition):
        stacks = [part for stack in stacks for part in _by_pass(stack, key)]
    return stacks


def in_order(members: list[Member]) -> list[Member]:
    """By position. Numbers and names decide only where the files give nothing else."""

    def key(member: Member) -> tuple[object, ...]:
        words = re.split(r"([0-9]{1,18})", member.file.name)
        name = [int(word) if place % 2 else word for place, word in enumerate(words)]
        return -(member.frame.position or 0), member.header.instance, name, member.frame.index

    return sorted(members, key=key)


def at_one_place(members: list[Member]) -> list[list[Member]]:
    return _split(members, lambda member: member.frame.position)


def _case_key(member: Member, one_case: bool) -> Hashable:
    header, frame, details = member.header, member.frame, member.header.details
    if header.kind != "dicom" or (_nameless(member) and frame.position is None):
        loose = header.kind == "picture" or (header.kind == "dicom" and len(header.frames) == 1)
        return ("loose", header.kind) if one_case and loose else member.file
    # UIDs alone won't do: anonymisers leave them empty, or equal for everyone.
    return (
        (details.patient_id, details.patient_name, details.issuer),
        (details.birth_date, details.sex, details.age),
        (details.study_uid, details.accession, details.series_uid, details.series_number, details.kernel),
        (frame.shape, frame.spacing and round(frame.spacing[0], 3), frame.position is None),
    )


def _nameless(member: Member) -> bool:
    details = member.header.details
    return not (details.series_uid or details.patient_id or details.patient_name)


def _by_field_of_view(members: list[Member]) -> list[list[Member]]:
    parts = _split(members, lambda member: member.frame.centre)
    if not 1 < len(parts) <= _MAX_FIELDS_OF_VIEW:
        return [members]
    # The centre of a tilted stack drifts from slice to slice, and that is one stack still.
    centres = [part[0].frame.centre or (0, 0) for part in parts]
    apart = all(math.dist(one, other) > 2 for one, other in combinations(centres, 2))
    return parts if apart and (_nameless(members[0]) or min(map(len, parts)) > 1) else [members]


def _by_pass(members: list[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    """Split by `key` if most positions are covered twice, and that is why.

    A step-and-shoot scan numbers each rotation, and neighbouring rotations may share one position.
    """
    repeats = _repeats(members)
    if members[0].frame.position is None or repeats < max(2, len(members) / 4):
        return [members]
    parts = _split(members, key)
    return parts if min(map(len, parts)) > 1 and sum(map(_repeats, parts)) < repeats else [members]


def _repeats(members: list[Member]) -> int:
    return len(members) - len({member.frame.position for member in members})


def _split(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    parts = defaultdict(list)
    for member in members:
        parts[key(member)].append(member)
    return list(parts.values())
