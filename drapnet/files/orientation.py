"""Turn a slice the usual way up: anterior at the top, the patient's right at the left."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from drapnet.files.scan import Unreadable

T = TypeVar("T")

AXIAL = 0.8
"""The least cosine between a slice's normal and the patient's axis. A gantry tilts by up to 30 degrees."""

SEND_AXIAL = "Send the axial series of this study."


class Turn(NamedTuple):
    """Transpose first, then flip."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    def apply(self, values: NDArray[Any]) -> NDArray[Any]:
        values = values.swapaxes(0, 1) if self.transpose else values
        return values[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]

    def pair(self, for_rows: T, for_columns: T) -> tuple[T, T]:
        return (for_columns, for_rows) if self.transpose else (for_rows, for_columns)


EXIF_TURNS = {
    2: Turn(flip_columns=True),
    3: Turn(flip_rows=True, flip_columns=True),
    4: Turn(flip_rows=True),
    5: Turn(transpose=True),
    6: Turn(transpose=True, flip_columns=True),
    7: Turn(transpose=True, flip_rows=True, flip_columns=True),
    8: Turn(transpose=True, flip_rows=True),
}


def normal(across: Sequence[float], down: Sequence[float]) -> tuple[float, float, float]:
    """The slice's normal that points to the head, from directions in DICOM's left-back-head frame."""
    x, y, z = (across[i] * down[j] - across[j] * down[i] for i, j in ((1, 2), (2, 0), (0, 1)))
    return (x, y, z) if z >= 0 else (-x, -y, -z)


def upright(across: Sequence[float], down: Sequence[float]) -> Turn:
    """The turn for a slice whose rows run along `across` and whose columns run along `down`."""
    x, y, z = normal(across, down)
    if z < AXIAL:
        plane = "a sagittal" if abs(x) > AXIAL else "a coronal" if abs(y) > AXIAL else "an oblique"
        raise Unreadable("not_axial", f"This is {plane} view, not an axial slice. {SEND_AXIAL}")
    transpose = abs(across[1]) > abs(across[0])
    if transpose:
        across, down = down, across
    return Turn(transpose, flip_rows=down[1] < 0, flip_columns=across[0] < 0)
