"""The part of a slice that the networks see."""

from typing import NamedTuple


class Crop(NamedTuple):
    """A box inside an upright slice, in that slice's pixels."""

    top: int
    left: int
    height: int
    width: int

    @property
    def region(self) -> tuple[slice, slice]:
        """Index a (rows, columns) array with this."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)
