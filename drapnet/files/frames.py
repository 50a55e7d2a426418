"""What a decoder process tells of a file, before and after it decodes a frame."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drapnet.files import limits
from drapnet.files.scan import Details, Kind, Placement, Units, Unreadable


@dataclass(frozen=True)
class Frame:
    """One slice that has not been decoded. Its geometry is that of `Slice`."""

    index: int
    shape: tuple[int, int]
    recipe: bytes
    """How to decode it, from `recipe()`. Only a decoder process opens this, so only it imports decoders."""
    position: float | None = None
    centre: tuple[float, float] | None = None
    """Where the middle of the slice lies, in millimetres to the patient's left and back."""
    spacing: tuple[float, float] | None = None
    thickness: float | None = None
    oriented: bool = False
    acquisition: str = ""
    """Tells apart the passes of a series that covers the same ground twice."""
    placement: Placement | None = None
    rank: int | None = None
    """Its place from the head, where that is known and its position is not."""


@dataclass(frozen=True)
class Header:
    kind: Kind
    frames: list[Frame]
    details: Details = field(default=Details(), repr=False)
    sop_uid: str = ""
    sop_class_uid: str = ""
    instance: float = 0
    time: str = ""
    """When it was acquired, as text that sorts."""
    derived: bool = False
    synthetic: bool = False
    left_out: Unreadable | None = None
    """Why some of the file's frames are not among `frames`."""
    cut_short: Unreadable | None = None
    """Why `frames` can't be decoded. The header still tells which scan has lost them."""


@dataclass(frozen=True)
class Pixels:
    values: NDArray[np.int16]
    units: Units
    colour: float = 0.0


def recipe(decode: Callable[..., Pixels], **arguments: Any) -> bytes:
    """Put off the call `decode(extent, **arguments)`."""
    return pickle.dumps(partial(decode, **arguments))


def check_size(rows: int, columns: int, frames: int = 1) -> None:
    """Refuse by the declared size, before anything of that size is allocated."""
    if rows * columns > limits.MAX_PIXELS:
        raise Unreadable(
            "too_large",
            f"The image has {columns}×{rows} pixels, over the limit of {limits.MAX_PIXELS:,}. "
            "Send the CT slice at its own size.",
        )
    if frames > limits.MAX_FRAMES:
        raise too_many_frames(frames)
    if min(rows, columns) < limits.MIN_SIDE:
        raise Unreadable(
            "too_small",
            f"The image has {columns}×{rows} pixels, under the least of {limits.MIN_SIDE} a side. "
            "Send the CT slice at its own size.",
        )


def too_many_frames(frames: int) -> Unreadable:
    reason = f"The scan has {frames:,} frames, over the limit of {limits.MAX_FRAMES:,}. Send the chest alone."
    return Unreadable("too_large", reason)


def damaged(what: str = "The file is damaged") -> Unreadable:
    return Unreadable("damaged", f"{what}. Export or copy it again.")
