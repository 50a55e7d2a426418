"""Find Hounsfield units in numbers that don't say what they are, and make all others grey."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drapnet.files.frames import Pixels

AIR = -1024

OFFSETS = (0, 1024, 32768, 2048, 32768 + 1024)
"""What exporters add to Hounsfield units to make them unsigned."""


def looks_like_hounsfield(values: NDArray[Any], offset: float = 0) -> bool:
    """Whether `values - offset` has CT's two peaks, air and soft tissue, with little between or above."""
    sample = values[..., ::3, ::3].astype(np.float32) - offset
    edges = (-1100, -700, -550, -250, -150, 150, 600, 70_000)
    air, _, between, _, tissue, bone, dense = np.histogram(sample, edges)[0] / sample.size
    peaks = air > max(0.03, between) and tissue > max(0.03, between, bone)
    # A picture windowed to 0..1023 has the peaks too, but its tissue is cut off at white.
    return bool(peaks and dense < 0.1 and sample.max() > 100)


def find_offset(values: NDArray[Any]) -> int | None:
    return next((offset for offset in OFFSETS if looks_like_hounsfield(values, offset)), None)


def to_int16(values: NDArray[Any], slope: float = 1, intercept: float = 0) -> NDArray[np.int16]:
    """Rescale, round and saturate."""
    scaled: NDArray[Any] = values.astype(np.float32 if values.itemsize <= 2 else np.float64)
    if slope != 1:
        scaled *= slope
    scaled += intercept
    if values.dtype.kind == "f":
        np.nan_to_num(scaled, copy=False, nan=AIR)
    return np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled).astype(np.int16)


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


def interpret(values: NDArray[Any], offset: int | None) -> Pixels:
    if offset is None:
        return Pixels(as_grey(values), "grey")
    return Pixels(to_int16(values, intercept=-offset), "hounsfield")


def from_picture(values: NDArray[Any]) -> Pixels:
    """Read (rows, columns) or (rows, columns, channels) numbers that come with no units."""
    values, colour = luminance(values)
    pixels = interpret(values, find_offset(values) if values.itemsize > 1 else None)
    return Pixels(pixels.values, pixels.units, colour)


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
