"""Count the slices that a scan lost before any was decoded, so that it can't pass for a thicker scan."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from drapnet.files.members import Member
from drapnet.files.scan import Skipped

_DAMAGE = {"damaged", "empty", "decoder_failed"}
_MAYBE_DAMAGE = {"unsupported", "unsupported_syntax", "unreadable", "encrypted", "too_small", "too_large"}
"""A file whose first bytes are gone looks like any foreign file, unless it is named like the slices."""


class Losses:
    """`members` are the frames whose header was read, and `files` the skipped ones that tell nothing."""

    def __init__(
        self, members: Iterable[Member], files: Iterable[Skipped], stacks: list[list[Member]]
    ) -> None:
        self._by_series: dict[Hashable, list[Member]] = defaultdict(list)
        for member in members:
            self._by_series[_series(member)].append(member)
        self._read_uids = {stack[0].header.details.series_uid for stack in stacks}
        self._by_folder: Counter[str] = Counter()
        self._by_name: Counter[str] = Counter()
        for file in files:
            if file.code in _DAMAGE:
                self._by_folder[posixpath.dirname(file.file)] += 1
            elif file.code in _MAYBE_DAMAGE:
                self._by_name[_name_pattern(file.file)] += 1

    def of(self, stack: list[Member]) -> int:
        return self._by_header(stack) + self._by_neighbours(stack)

    def _by_header(self, stack: list[Member]) -> int:
        first = stack[0]
        if first.stands_alone:
            return 0
        uid, present = first.header.details.series_uid, {member.frame.position for member in stack}
        # A UID that no scan has is what an anonymiser gave this one slice.
        lost = [
            member.frame.position
            for member in self._by_series.get(_series(first), ())
            if member.header.details.series_uid == uid
            or member.header.details.series_uid not in self._read_uids
        ]
        return lost.count(None) + len(set(lost) - present - {None}) if len(present) > 1 else len(lost)

    def _by_neighbours(self, stack: list[Member]) -> int:
        """A scan of one file, such as a volume, can't have lost another."""
        names = {member.file.name for member in stack}
        if len(names) < 2 or not (self._by_folder or self._by_name):
            return 0
        folders, patterns = set(map(posixpath.dirname, names)), set(map(_name_pattern, names))
        return sum(self._by_folder[one] for one in folders) + sum(self._by_name[one] for one in patterns)


def _series(member: Member) -> Hashable:
    details = member.header.details
    return details.patient_id, details.patient_name, details.series_number, details.kernel, member.frame.shape


def _name_pattern(name: str) -> str:
    folder, file = posixpath.split(name)
    return f"{folder}/{re.sub('[0-9a-fA-F]*[0-9][0-9a-fA-F]*', '0', file)}"
