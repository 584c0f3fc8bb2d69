"""From numbers to colours, and to text."""

from dataclasses import dataclass
from functools import cache
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QColor, QImage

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
    is_attention: bool = True  # if not, and it has no sign, it takes the positive colours

    @classmethod
    def fitting(cls, values: Array, *, signed: bool = True, outliers: float = 0.0) -> "Scale":
        """Returns the scale that holds these values, except for a share of `outliers`."""
        sizes = np.abs(values).ravel()
        if not sizes.size:
            return cls(1.0, signed)
        rank = sizes.size - 1 - int(sizes.size * outliers)
        typical = np.partition(sizes, rank)[rank] if outliers else 0.0
        limit = float(typical or sizes.max())
        return cls(limit if 0 < limit < np.inf else 1.0, signed)

    def pixels(self, values: Array) -> Pixels:
        return self.ramp().take(self.shades(values))

    def shades(self, values: Array) -> NDArray[np.uint8]:
        zero = SHADES // 2 if self.signed else 0
        shades = values * np.float32(min((SHADES - 1 - zero) / self.limit, 1e30))
        shades += np.float32(zero + 0.5)
        # fmax also turns NaN, from a model that overflows, into a number.
        np.fmax(shades, 0, out=shades)
        return np.asarray(shades.clip(max=SHADES - 1, out=shades), np.uint8)

    def ramp(self) -> Pixels:
        now = theme.current()
        if self.signed:
            return _ramp(now.signed_ramp)
        return _ramp(now.weight_ramp if self.is_attention else now.signed_ramp[2:])

    @property
    def ends(self) -> tuple[str, str]:
        if self.signed:
            return short(-self.limit), "+" + short(self.limit)
        return "0", "1" if self.limit == 1 else short(self.limit)


@cache
def _ramp(stops: tuple[str, ...]) -> Pixels:
    packed = np.array([QColor(stop).rgb() for stop in stops], np.uint32)
    at = np.linspace(0, len(stops) - 1, SHADES)
    ramp = np.full(SHADES, 0xFF000000, np.uint32)
    for shift in (0, 8, 16):
        channel = np.interp(at, range(len(stops)), packed >> shift & 0xFF)
        ramp |= channel.round().astype(np.uint32) << shift
    return ramp


@cache
def fill_and_ink(pixel: int) -> tuple[QColor, QColor]:
    """Returns a pixel's colour, and a text colour that can be read on it."""
    fill = QColor.fromRgb(pixel)
    light = 0.299 * fill.red() + 0.587 * fill.green() + 0.114 * fill.blue() > 135
    return fill, QColor(theme.LIGHT.text if light else theme.LIGHT.card)


def as_image(pixels: Pixels) -> QImage:
    height, width = pixels.shape
    data = np.ascontiguousarray(pixels).data
    return QImage(data, width, height, 4 * width, QImage.Format.Format_RGB32).copy()


def bin_starts(count: int, bins: int) -> NDArray[np.intp]:
    """For each of `bins` pixels, the first of `count` values that it shows."""
    return np.arange(bins) * count // bins


def squeeze(values: NDArray[Number], bins: int, axis: int) -> NDArray[Number]:
    """Shrinks an axis to at most `bins` values, keeping each bin's strongest so no peak is lost."""
    count = values.shape[axis]
    if count <= bins:
        return values
    starts = bin_starts(count, bins)
    last = np.append(starts[1:], count) - 1
    high = low = values.take(starts, axis)
    for step in range(1, -(-count // bins)):
        other = values.take(np.minimum(starts + step, last), axis)
        high = np.maximum(high, other)
        low = np.minimum(low, other)
    return high if values.dtype == np.uint8 else np.where(high >= -low, high, low)


def short(value: float, places: int = 2) -> str:
    """Formats a number in a few characters."""
    size = abs(value)
    if size >= 1e5:
        text = f"{value:.1e}".replace("e+0", "e")
    else:
        text = f"{value:z.{max(0, places - (size >= 100) - (size >= 1000))}f}"
    return text.replace("-", "−")


def signed(value: float, places: int = 2) -> str:
    return ("+" if round(value, places) > 0 else "") + short(value, places)


def whole_percent(share: float) -> str:
    return f"{share:.0%}"


def precise(value: float) -> str:
    """Formats a number for a tooltip, to four significant digits. Exports have every digit."""
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.4g}"
    return text.replace("-", "−")
