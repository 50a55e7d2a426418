"""The one rule for Hounsfield units, in every format: air and soft tissue must lie where they should.

What a header claims is believed unless the pixels show air and soft tissue somewhere else.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drapnet.files.padding import blank_padding, padding_values

AIR, FAT = -1000, -100
LOWEST = -1024
"""The least value of most scanners, and what padding becomes."""

OFFSETS = (0, 1024, 32768, 2048, 32768 + 1024, -1024, 3024, 4096, 8192)
"""What exporters add to Hounsfield units to make them unsigned, or take off twice."""

_BANDS = np.array([-1100, -700, -550, -250, -150, 150, 600, np.inf], np.float32)
_SAMPLE_SIDE = 64


class Scale(NamedTuple):
    """From stored values to Hounsfield units."""

    slope: float = 1
    intercept: float = 0
    wrap: tuple[int, int] | None = None
    """For values with the wrong sign bit: the least true value, and how many values the bits hold."""

    def unwrapped(self, stored: NDArray[Any]) -> NDArray[Any]:
        if self.wrap is None:
            return stored
        least, period = self.wrap
        return (stored.astype(np.int32) - least) % period + least

    def apply(self, stored: NDArray[Any]) -> NDArray[np.int16]:
        return to_int16(self.unwrapped(stored), self.slope, self.intercept)


UNSCALED = Scale()


class _Sample:
    """Some of the stored values of a few slices, sorted, so that any scale is tried at almost no cost."""

    def __init__(self, slices: Sequence[NDArray[Any]]) -> None:
        measured, padding = [], []
        for stored in slices:
            step = max(1, min(stored.shape) // _SAMPLE_SIDE)
            some = stored[::step, ::step].ravel()
            some = some[np.isfinite(some)] if some.dtype.kind == "f" else some
            is_padding = np.zeros(len(some), bool)
            for value in padding_values(stored):
                is_padding |= some == value
            measured.append(some[~is_padding])
            padding.append(some[is_padding])
        self.measured = np.sort(np.concatenate(measured, dtype=np.float32, casting="unsafe"))
        self.padding = np.concatenate(padding).astype(np.float32)

    def hounsfield(self, scale: Scale) -> NDArray[Any]:
        """Sorted. Corners of one value count only where they are air, which many files clip."""
        measured, padding = (
            scale.unwrapped(values) * scale.slope + scale.intercept
            for values in (self.measured, self.padding)
        )
        return np.sort(np.concatenate([measured, padding[(padding >= _BANDS[0]) & (padding < _BANDS[1])]]))

    def fits(self, scale: Scale, margin: float = 1) -> bool:
        """Whether the scale gives CT's two peaks, air and soft tissue, with little between or above."""
        values = self.hounsfield(scale)
        air, between, tissue, bone, dense = _shares(values)
        peaks = air > max(0.03, margin * between) and tissue > max(0.03, margin * between, bone)
        # A picture windowed to 0..1023 has the peaks too, but its tissue is cut off at white.
        return bool(peaks and dense < 0.1 and values[-1] > 100)


def _shares(values: NDArray[Any]) -> tuple[float, float, float, float, float]:
    """Of air, of what lies between air and tissue, of soft tissue, of bone, and of anything denser."""
    air, _, between, _, tissue, bone, dense = np.diff(values.searchsorted(_BANDS)) / max(len(values), 1)
    return air, between, tissue, bone, dense


def fits(stored: NDArray[Any], scale: Scale) -> bool:
    return _Sample([stored]).fits(scale)


def find_scale(
    slices: Sequence[NDArray[Any]], claimed: Scale = UNSCALED, surely_ct: bool = False
) -> Scale | None:
    """The scale for these (rows, columns) stored values, or None where nothing shows them to be CT's.

    `claimed` is the header's. If the values are `surely_ct`, it stands where they hold too little to tell by.
    """
    sample = _Sample(slices)
    if not len(sample.measured):
        return claimed if surely_ct else None
    if sample.fits(claimed):
        return claimed
    for scale in _usual_mistakes(sample, claimed, whole=slices[0].dtype.kind != "f"):
        if sample.fits(scale):
            return Scale(1, -1000) if scale == Scale(1, -1024) and _added_1000(slices) else scale
    if not surely_ct:
        return None
    *_, tissue, _, dense = _shares(sample.hounsfield(claimed))
    measured = _by_peaks(sample.measured) if tissue < 0.03 or dense > 0.1 else None
    return measured if measured and sample.fits(measured, margin=2) else claimed


def _usual_mistakes(sample: _Sample, claimed: Scale, whole: bool) -> Iterator[Scale]:
    for slope in dict.fromkeys([claimed.slope, 1]):
        for intercept in dict.fromkeys(start - one for start in (0, claimed.intercept) for one in OFFSETS):
            yield Scale(slope, intercept)
    for wrap in _wraps(sample.measured) if whole else ():
        for scale in (claimed, UNSCALED, Scale(1, -32768)):
            yield scale._replace(wrap=wrap)


def _wraps(values: NDArray[Any]) -> Iterator[tuple[int, int]]:
    """Signed values may be marked as unsigned, and unsigned ones as signed."""
    if values[0] < -32768 / 2:
        yield 0, 65536
    period = 1 << int(values[-1]).bit_length()
    if values[0] >= 0 and 4096 <= period <= 65536:
        # Twelve bits end where dense bone meets the lowest air, unless noise takes the air lower still.
        lower = np.mean((values > period + LOWEST - 200) & (values < period + LOWEST - 1)) > 0.001
        yield (-period // 2 if lower or period > 4096 else LOWEST), period


def _added_1000(slices: Sequence[NDArray[Any]]) -> bool:
    """Whether air and fat lie lower than they should once 1024 is taken off. Padding lies near the edges."""
    middles = [one[len(one) // 7 : -len(one) // 7, one.shape[1] // 7 : -one.shape[1] // 7] for one in slices]
    values = np.concatenate([one[::2, ::2].ravel() for one in middles]).astype(np.float32) - 1024
    # The lowest value is left out, since an export blanks everything outside the body with it.
    air, fat = values[(values > LOWEST) & (values < -950)], values[(values > -190) & (values < -50)]
    enough = min(len(air), len(fat)) > 0.01 * len(values)
    return bool(enough and np.median(air) + np.median(fat) < AIR + FAT - 14)


def _by_peaks(values: NDArray[Any]) -> Scale | None:
    """The scale that puts the lower peak of sorted values at air, and the upper one at water."""
    split = values[[len(values) // 20, len(values) * 9 // 10]].mean()
    low, high = np.split(values, [values.searchsorted(split)])
    if not (len(low) and len(high)):
        return None
    air, tissue = float(low[len(low) // 4]), float(high[len(high) // 2])
    slope = -AIR / (tissue - air)
    return Scale(slope, -tissue * slope)


def to_int16(values: NDArray[Any], slope: float = 1, intercept: float = 0) -> NDArray[np.int16]:
    """Rescale, round and saturate."""
    if values.dtype.kind != "f" and values.itemsize <= 2 and slope == 1 and intercept == int(intercept):
        shift = int(intercept)
        if int(values.min()) + shift >= -32768 and int(values.max()) + shift <= 32767 and abs(shift) < 32768:
            shifted = values.astype(np.int16, order="C")
            shifted += shift
            return shifted
    scaled: NDArray[Any] = values.astype(np.float32 if values.itemsize <= 2 else np.float64)
    if slope != 1:
        scaled *= slope
    scaled += intercept
    if values.dtype.kind == "f":
        np.nan_to_num(scaled, copy=False, nan=LOWEST)
    return np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled).astype(np.int16)


def in_hounsfield(
    stored: NDArray[Any], scale: Scale, padding: tuple[int, int] | None = None
) -> NDArray[np.int16]:
    """`padding` is the least and greatest stored value that a header says stand for no data."""
    hounsfield = scale.apply(stored)
    blank_padding(hounsfield, stored, padding, LOWEST)
    return hounsfield
