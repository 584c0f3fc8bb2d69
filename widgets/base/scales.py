"""Maps numbers to colours, and formats them as text."""

import math
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QImage

from headscope.language import with_minus_sign
from headscope.widgets.base import theme

Array: TypeAlias = NDArray[np.float32]
Pixels: TypeAlias = NDArray[np.uint32]
Number = TypeVar("Number", np.float32, np.uint8)

SHADES = 255  # odd, so that zero has a shade of its own on the signed scale


@dataclass(frozen=True)
class Scale:
    """A colour scale: from 0 to the limit or, if signed, both ways from a neutral zero."""

    limit: float = 1.0
    signed: bool = False
    is_attention: bool = True  # an unsigned scale of anything else uses the positive colours

    @classmethod
    def fitting(cls, values: Array, *, signed: bool = True, outliers: float = 0.0) -> "Scale":
        """Returns the scale that holds these values, except for a share of `outliers`."""
        magnitudes = np.abs(values).ravel()
        if not magnitudes.size:
            return cls(1.0, signed)
        rank = magnitudes.size - 1 - int(magnitudes.size * outliers)
        quantile = np.partition(magnitudes, rank)[rank] if outliers else 0.0
        limit = float(quantile or magnitudes.max())
        return cls(limit if 0 < limit < np.inf else 1.0, signed)

    def pixels(self, values: Array) -> Pixels:
        return self.ramp().take(self.shades(values))

    def shades(self, values: Array) -> NDArray[np.uint8]:
        """Returns each value's index into the ramp."""
        zero = SHADES // 2 if self.signed else 0
        shades = values * np.float32(min((SHADES - 1 - zero) / self.limit, 1e30))
        shades += np.float32(zero + 0.5)
        # fmax also turns NaN, from a model that overflows, into a number.
        np.fmax(shades, 0, out=shades)
        return np.asarray(shades.clip(max=SHADES - 1, out=shades), np.uint8)

    def ramp(self) -> Pixels:
        """Returns the scale's colours in the current theme, from the lowest to the highest."""
        colours = theme.current()
        if self.signed:
            return _ramp(colours.signed_ramp)
        if self.is_attention:
            return _ramp(colours.weight_ramp)
        return _ramp(colours.signed_ramp[2:])  # from its neutral middle upwards

    @property
    def ends(self) -> tuple[str, str]:
        if self.signed:
            return format_short(-self.limit), "+" + format_short(self.limit)
        high = "1" if self.limit == 1 else format_short(self.limit)
        return "0", high


@cache
def _ramp(stops: tuple[str, ...]) -> Pixels:
    packed = np.array([QColor(stop).rgb() for stop in stops], np.uint32)
    positions = np.linspace(0, len(stops) - 1, SHADES)
    ramp = np.full(SHADES, 0xFF000000, np.uint32)
    for shift in (0, 8, 16):
        channel = np.interp(positions, range(len(stops)), packed >> shift & 0xFF)
        ramp |= channel.round().astype(np.uint32) << shift
    return ramp


@cache
def fill_and_ink(pixel: int) -> tuple[QColor, QColor]:
    """Returns a pixel's colour, and a text colour that can be read on it."""
    fill = QColor.fromRgb(pixel)
    is_light = 0.299 * fill.red() + 0.587 * fill.green() + 0.114 * fill.blue() > 135
    return fill, QColor(theme.LIGHT.text if is_light else theme.LIGHT.card)


def as_image(pixels: Pixels) -> QImage:
    height, width = pixels.shape
    data = np.ascontiguousarray(pixels).data
    return QImage(data, width, height, 4 * width, QImage.Format.Format_RGB32).copy()


def bin_starts(count: int, bins: int) -> NDArray[np.intp]:
    """Splits `count` values evenly into `bins` bins, and returns each bin's first index."""
    return np.arange(bins) * count // bins


def downsample(values: NDArray[Number], bins: int, axis: int, *, signed: bool) -> NDArray[Number]:
    """Shrinks an axis to at most `bins` values. Each bin keeps its value of largest magnitude.

    Unlike averaging, this loses no peak. Unless `signed`, no value may be negative.
    """
    count = values.shape[axis]
    if count <= bins:
        return values
    starts = bin_starts(count, bins)
    last = np.append(starts[1:], count) - 1
    members = [np.minimum(starts + step, last) for step in range(math.ceil(count / bins))]

    def extreme(pick: np.ufunc) -> NDArray[Number]:
        result = values.take(members[0], axis)
        for indices in members[1:]:
            pick(result, values.take(indices, axis), out=result)
        return result

    high = extreme(np.maximum)
    if not signed:
        return high
    low = extreme(np.minimum)
    return np.where(high >= -low, high, low)


def downsample_to(values: NDArray[Number], size: QSize, *, signed: bool) -> NDArray[Number]:
    """Shrinks the first two axes to at most a picture's rows and columns of pixels."""
    rows = downsample(values, max(size.height(), 1), axis=0, signed=signed)
    return downsample(rows, max(size.width(), 1), axis=1, signed=signed)


def format_short(value: float, decimals: int = 2) -> str:
    """Formats a number in a few characters. A large one gets fewer decimals."""
    magnitude = abs(value)
    if magnitude >= 1e5:
        text = f"{value:.1e}".replace("e+0", "e")
    else:
        if magnitude >= 1000:
            decimals -= 2
        elif magnitude >= 100:
            decimals -= 1
        text = f"{value:z.{max(0, decimals)}f}"
    return with_minus_sign(text)


def format_signed(value: float, decimals: int = 2) -> str:
    """Formats a number in a few characters, with a plus sign if it is positive."""
    plus = "+" if round(value, decimals) > 0 else ""
    return plus + format_short(value, decimals)


def whole_percent(share: float) -> str:
    return f"{share:.0%}"


def format_precise(value: float) -> str:
    """Formats a number for a tooltip, to four significant digits. Exports have every digit."""
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.4g}"
    return with_minus_sign(text)
