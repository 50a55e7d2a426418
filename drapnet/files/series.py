"""Sort frames into cases, and each case from head to feet."""

import math
import re
from collections.abc import Hashable, Iterable
from itertools import combinations, pairwise

from drapnet.files.members import Member, split
from drapnet.files.passes import by_pass
from drapnet.files.patients import patient_key

_MAX_FIELDS_OF_VIEW = 50
_FEWEST_UNNAMED = 5
"""So many evenly spaced slices with one field of view don't come from different patients by chance."""


def group(members: Iterable[Member], one_case: bool) -> list[list[Member]]:
    cases: list[list[Member]] = []
    strays: list[Member] = []
    for case in split(members, lambda member: _case_key(member, one_case)):
        if len(case) == 1 and case[0].header.kind == "dicom" and case[0].frame.position is not None:
            strays += case
        else:
            cases.append(case)
    return cases + _gathered(strays)


def separate(members: list[Member]) -> list[list[Member]]:
    """Part the stacks that an anonymiser or a scanner gave one series UID. No frame may be a repeat."""
    return [part for stack in _by_field_of_view(members) for part in by_pass(stack)]


def in_order(members: list[Member]) -> list[Member]:
    """By position. Numbers and names decide only where the files give nothing else."""

    def key(member: Member) -> tuple[object, ...]:
        words = re.split(r"([0-9]{1,18})", member.file.name)
        name = [int(word) if place % 2 else word for place, word in enumerate(words)]
        frame = member.frame
        return -(frame.position or 0), member.header.instance, name, frame.rank or 0, frame.index

    return sorted(members, key=key)


def at_one_place(members: list[Member]) -> list[list[Member]]:
    return split(members, lambda member: (member.frame.position, member.frame.rank))


def _case_key(member: Member, one_case: bool) -> Hashable:
    header, details = member.header, member.header.details
    if member.stands_alone:
        loose = header.kind == "picture" or (header.kind == "dicom" and len(header.frames) == 1)
        return ("loose", header.kind) if one_case and loose else member.file
    # UIDs alone won't do: anonymisers leave them empty, or equal for everyone.
    return _person(member), (details.study_uid, details.accession, details.series_uid), _protocol(member)


def _person(member: Member) -> Hashable:
    details = member.header.details
    return (
        details.patient_id,
        details.patient_name,
        details.issuer,
        details.birth_date,
        details.sex,
        details.age,
    )


def _protocol(member: Member) -> Hashable:
    details, frame = member.header.details, member.frame
    spacing = frame.spacing and round(frame.spacing[0], 3)
    return details.series_number, details.kernel, frame.shape, spacing, frame.position is None


def _gathered(strays: list[Member]) -> list[list[Member]]:
    """An anonymiser that is run file by file gives each slice new UIDs, and maybe a new patient ID too."""
    cases, unnamed = [], []
    for visit in split(
        strays, lambda one: (_person(one), one.header.details.study_date, _field_of_view(one))
    ):
        if len(visit) > 1 and patient_key(visit[0].header.details) and len(at_one_place(visit)) > 1:
            cases.append(visit)
        else:
            unnamed += visit
    for alike in split(unnamed, _field_of_view):
        cases += [alike] if _is_one_stack(alike) else [[member] for member in alike]
    return cases


def _field_of_view(member: Member) -> Hashable:
    """Without how far back the centre lies, which drifts in a tilted stack."""
    frame = member.frame
    return _protocol(member), member.header.details.series_description, frame.centre and frame.centre[0]


def _is_one_stack(members: list[Member]) -> bool:
    """Mostly even steps. Where the patient IDs differ, the instance numbers must run in order as well."""
    if len(members) < _FEWEST_UNNAMED:
        return False
    pairs = list(pairwise(in_order(members)))
    steps = sorted((upper.frame.position or 0) - (lower.frame.position or 0) for upper, lower in pairs)
    even = steps[0] > 0 and steps[len(steps) * 3 // 4] < 1.05 * steps[0]
    counts = [lower.header.instance - upper.header.instance for upper, lower in pairs]
    return even and (min(counts) > 0 or max(counts) < 0 or len(set(map(_person, members))) == 1)


def _by_field_of_view(members: list[Member]) -> list[list[Member]]:
    parts = split(members, lambda member: member.frame.centre)
    if not 1 < len(parts) <= _MAX_FIELDS_OF_VIEW:
        return [members]
    # The centre of a tilted stack drifts from slice to slice, and that is one stack still.
    centres = [part[0].frame.centre or (0, 0) for part in parts]
    apart = all(math.dist(one, other) > 2 for one, other in combinations(centres, 2))
    return parts if apart and (members[0].nameless or min(map(len, parts)) > 1) else [members]
