"""The frames of an upload, before they are sorted into cases."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from drapnet.files.frames import Frame, Header
from drapnet.files.spool import Stored


@dataclass(frozen=True, eq=False, slots=True)
class Member:
    """One frame of one file."""

    file: Stored
    header: Header
    frame: Frame

    @property
    def stands_alone(self) -> bool:
        """Nothing in its header could tie it to another file."""
        return self.header.kind != "dicom" or (self.nameless and self.frame.position is None)

    @property
    def nameless(self) -> bool:
        details = self.header.details
        return not (details.series_uid or details.patient_id or details.patient_name)


def split(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    parts = defaultdict(list)
    for member in members:
        parts[key(member)].append(member)
    return list(parts.values())
