"""The kinds of column that a Table can hold: text, numbers, bars, dots and strips."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from headscope.widgets.base.paint import (
    CENTRE,
    LEFT,
    RIGHT,
    draw_text,
    fill_rounded,
    is_vector,
    text_width,
)
from headscope.widgets.base.scales import Array, Scale, as_image, precise, short, squeeze
from headscope.widgets.base.theme import Face, Role, colour

CAPTION = 9  # pixels under a strip, for the names of its dimensions


@dataclass(frozen=True, eq=False, kw_only=True)
class Column(ABC):
    """The base of a table's columns, each of which paints its cells and gives their tooltips."""

    title: str = ""
    ink: Role = "text"  # the title's colour
    width: float = 0  # in pixels...
    share: float = 0  # ...plus this share of the room left over
    align: float = LEFT
    runs_on: float = 50  # how far the title may run on, over untitled columns beside it

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None: ...

    @abstractmethod
    def describe(self, row: int, x: float, width: float) -> str: ...


@dataclass(frozen=True, eq=False)
class Texts(Column):
    """A column of text."""

    texts: Sequence[str]  # a second line is smaller
    inks: Sequence[Role] = ()
    tips: Sequence[str] = ()
    face: Face = Face.BODY

    def __len__(self) -> int:
        return len(self.texts)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for row, cell in zip(rows, cells, strict=True):
            ink = self.inks[row] if self.inks else "text"
            first, _, second = self.texts[row].partition("\n")
            if second:
                lower = cell.translated(0, 8)
                draw_text(painter, lower, second, "muted", Face.SMALL, self.align)
                cell = cell.translated(0, -7)
            draw_text(painter, cell, first, ink, self.face, self.align)

    def describe(self, row: int, x: float, width: float) -> str:
        return (self.tips or self.texts)[row]


@dataclass(frozen=True, eq=False)
class Numbers(Column):
    """A column of formatted numbers."""

    values: Array
    meaning: str
    spell: Callable[[float], str] = short
    muted: bool = False
    align: float = field(default=RIGHT, kw_only=True)

    def __len__(self) -> int:
        return len(self.values)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for value, cell in zip(self.values[rows.start : rows.stop].tolist(), cells, strict=True):
            ink: Role = "muted" if self.muted else "text"
            draw_text(painter, cell, self.spell(value), ink, align=self.align)

    def describe(self, row: int, x: float, width: float) -> str:
        return f"{self.meaning} {precise(self.values[row])}"


@dataclass(frozen=True, eq=False)
class Bars(Column):
    """A column with a horizontal bar for each row's value."""

    values: Array
    meaning: str
    scale: Scale
    ticks: Array | None = None  # something to compare each bar with

    def __len__(self) -> int:
        return len(self.values)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for row, cell in zip(rows, cells, strict=True):
            zero, end = self._x(cell, 0), self._x(cell, float(self.values[row]))
            fill: Role = "positive" if end >= zero else "negative"
            bar = QRectF(min(zero, end), cell.y() + 4, max(abs(end - zero), 1), cell.height() - 8)
            fill_rounded(painter, bar, fill if self.scale.signed else "attention", 2)
            if self.ticks is not None:
                x = round(self._x(cell, float(self.ticks[row])))
                painter.fillRect(QRectF(x - 1, cell.y() + 1, 2, cell.height() - 2), colour("text"))

    def describe(self, row: int, x: float, width: float) -> str:
        return f"{self.meaning} {precise(self.values[row])}"

    def _x(self, cell: QRectF, value: float) -> float:
        share = max(-1.0, min(1.0, value / self.scale.limit))
        return cell.x() + cell.width() * ((share + 1) / 2 if self.scale.signed else share)


@dataclass(frozen=True, eq=False)
class Dots(Bars):
    """A bar for each row's mean, and a dot for each of the samples that it is the mean of."""

    samples: Array = field(kw_only=True)  # [rows, samples]

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        painter.setOpacity(0.45)
        super().paint(painter, rows, cells)
        painter.setPen(QPen(colour("text"), 3, c=Qt.PenCapStyle.RoundCap))
        for row, cell in zip(rows, cells, strict=True):
            middle = cell.center().y()
            samples = enumerate(self.samples[row].tolist())
            painter.drawPoints(
                [QPointF(self._x(cell, x), middle + n % 5 * 1.5 - 3) for n, x in samples]
            )
        painter.setOpacity(1)


@dataclass(frozen=True, eq=False)
class Strips(Column):
    """A vector in each row, as a strip of signed colours."""

    vectors: Array | Sequence[Array]
    limits: Sequence[float]  # of each row's scale, or one for all
    names: Sequence[Sequence[str]] = ()  # of each row's dimensions, or one list for all
    frames: Sequence[Role] = ()
    captioned: bool = False  # the dimensions that are not 0 are named under each strip

    def __len__(self) -> int:
        return len(self.vectors)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        bins = max(1, round(cells[0].width() * painter.device().devicePixelRatioF()))
        lengths = groupby(zip(rows, cells, strict=True), lambda pair: len(self.vectors[pair[0]]))
        for _, pairs in lengths:  # rows of one length are coloured in one go
            alike = list(pairs)
            scaled = np.array([self.vectors[row] / self._limit(row) for row, _ in alike])
            pixels = Scale(signed=True).pixels(squeeze(scaled, bins, axis=1))
            image = as_image(pixels)
            for n, (row, cell) in enumerate(alike):
                if self.captioned:
                    cell = cell.adjusted(0, 0, 0, -CAPTION)
                    self._paint_names(painter, row, cell)
                inset = cell.height() // 8
                strip = cell.adjusted(0, inset, 0, -inset)
                painter.fillRect(strip, colour(self.frames[row] if self.frames else "border"))
                inside = strip.adjusted(1, 1, -1, -1)
                if is_vector(painter):
                    _paint_slices(painter, inside, pixels[n].tolist())
                else:
                    painter.drawImage(inside, image, QRectF(0, n, image.width(), 1))

    def _paint_names(self, painter: QPainter, row: int, cell: QRectF) -> None:
        vector, names = self.vectors[row], self.names[row % len(self.names)]
        line = QRectF(cell.x(), cell.bottom() - 2, cell.width(), CAPTION)
        width = cell.width() / len(vector)
        if all(text_width(name, Face.TINY) < width for name in names):
            for n, name in enumerate(names):
                place = QRectF(line.x() + n * width, line.y(), width, CAPTION)
                draw_text(painter, place, name, "muted", Face.TINY, CENTRE)
        else:
            used = ", ".join(names[n] for n in np.flatnonzero(np.abs(vector) > 0.005).tolist())
            draw_text(painter, line, used, "muted", Face.TINY)

    def _limit(self, row: int) -> float:
        return self.limits[row % len(self.limits)]

    def describe(self, row: int, x: float, width: float) -> str:
        """Describes the dimension under the mouse: of several in one pixel, the strongest."""
        vector = self.vectors[row]
        first = min(int(x / width * len(vector)), len(vector) - 1)
        covered = vector[first : max(first + 1, int((x + 1) / width * len(vector)))]
        dimension = first + int(np.abs(covered).argmax())
        names = self.names[row % len(self.names)] if self.names else ()
        name = f" ({names[dimension]})" if names else ""
        limit = short(self._limit(row))
        return f"dimension {dimension}{name}: {precise(vector[dimension])}\nfull colour at ±{limit}"


def _paint_slices(painter: QPainter, strip: QRectF, pixels: list[int]) -> None:
    """Paints a strip as rectangles. Each runs on under the next, so no viewer shows seams."""
    for n, pixel in enumerate(pixels):
        painter.fillRect(
            strip.adjusted(n * strip.width() / len(pixels), 0, 0, 0), QColor.fromRgb(pixel)
        )
