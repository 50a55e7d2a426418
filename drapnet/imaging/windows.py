"""The windows in which people look at Hounsfield units."""

from typing import NamedTuple


class Window(NamedTuple):
    width: int
    level: int

    @property
    def limits(self) -> tuple[int, int]:
        """The darkest and the brightest Hounsfield units."""
        return self.level - self.width // 2, self.level + self.width // 2


LUNG_WINDOW = Window(width=1500, level=-600)

WINDOWS = {"lung": LUNG_WINDOW, "mediastinum": Window(400, 40), "bone": Window(1800, 400)}
"""The viewer's presets."""
