"""Numbers that come with no units: Hounsfield units if they show it, and otherwise grey levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drapnet.files.frames import Pixels
from drapnet.files.hounsfield import Scale, find_scale, in_hounsfield, to_int16


def as_grey(values: NDArray[Any]) -> NDArray[np.int16]:
    """Keep every level: whole numbers stay as they are if they fit, and are shifted if they don't."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    whole = values.dtype.kind != "f" or np.array_equal(values, np.rint(values))
    if values.dtype == np.uint16 and high > 255 and not (values % 257).any():
        # An 8-bit picture saved at 16 bits gives the 8-bit one's answer.
        return (values // 257).astype(np.int16)
    if whole and low >= -32768 and high <= 32767:
        return values.astype(np.int16)
    if whole and low >= 0 and high <= 65535:
        return to_int16(values, intercept=-32768)
    slope = 32767 / (high - low or 1)
    return to_int16(values, slope, -low * slope)


def interpret(values: NDArray[Any], scale: Scale | None, colour: float = 0.0) -> Pixels:
    if scale is None:
        return Pixels(as_grey(values), "grey", colour)
    return Pixels(in_hounsfield(values, scale), "hounsfield", colour)


def scale_of_picture(values: NDArray[Any]) -> Scale | None:
    return find_scale([values]) if values.itemsize > 1 else None


def from_picture(values: NDArray[Any]) -> Pixels:
    """Read (rows, columns) or (rows, columns, channels) numbers."""
    values, colour = luminance(values)
    return interpret(values, scale_of_picture(values), colour)


def luminance(values: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """One channel at the same depth, and the share of plainly coloured pixels. Transparent is black."""
    if values.ndim == 2:
        return values, 0.0
    grey, colour = values[..., 0], 0.0
    if values.shape[2] >= 3:
        red, green, blue = np.moveaxis(values[..., :3], -1, 0)
        if not (np.array_equal(red, green) and np.array_equal(red, blue)):
            high = np.maximum(np.maximum(red, green), blue)
            low = np.minimum(np.minimum(red, green), blue)
            colour = float(np.mean(high - low > 0.1 * high.max()))
            mixed = np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue
            grey = mixed if values.dtype.kind == "f" else np.rint(mixed).astype(values.dtype)
    if values.shape[2] in (2, 4) and values[..., -1].any():
        grey = np.where(values[..., -1] == 0, grey.min(), grey)
    return grey, colour
