"""The kinds of column that a Table can hold: text, numbers, bars and dots."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from headscope.language import join_sentences
from headscope.language.message import translated
from headscope.widgets.base.paint import LEFT, RIGHT, draw_text, fill_rounded, text_width
from headscope.widgets.base.scales import Array, Scale, format_precise, format_short
from headscope.widgets.base.theme import Face, Role, colour

FADED_OPACITY = 0.35  # for a bar that is not emphasised
MAX_BAR_HEIGHT = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Column(ABC):
    """The base of a table's columns, each of which paints its cells and gives their tooltips."""

    title: str = ""
    ink: Role = "text"  # the title's colour
    width: float = 0  # in pixels...
    share: float = 0  # ...plus this share of the width that is left over
    align: float = LEFT
    runs_on: float = 50  # how many pixels the title may extend over untitled columns beside it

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
    tags: Sequence[str] = field(default=(), kw_only=True)  # small print after each text

    def __len__(self) -> int:
        return len(self.texts)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for row, cell in zip(rows, cells, strict=True):
            ink = self.inks[row] if self.inks else "text"
            first_line, _, second_line = translated(self.texts[row]).partition("\n")
            if second_line:
                lower_cell = cell.translated(0, 8)
                draw_text(painter, lower_cell, second_line, "muted", Face.SMALL, self.align)
                cell = cell.translated(0, -7)
            draw_text(painter, cell, first_line, ink, self.face, self.align)
            if self.tags and (tag := self.tags[row]):
                rest = cell.adjusted(text_width(first_line, self.face) + 6, 0, 0, 0)
                if rest.width() >= text_width(tag, Face.SMALL):
                    draw_text(painter, rest, tag, "muted", Face.SMALL)

    def describe(self, row: int, x: float, width: float) -> str:
        return (self.tips or self.texts)[row]


@dataclass(frozen=True, eq=False)
class Numbers(Column):
    """A column of formatted numbers."""

    values: Array
    meaning: str
    format_value: Callable[[float], str] = format_short
    muted: bool = False
    align: float = field(default=RIGHT, kw_only=True)

    def __len__(self) -> int:
        return len(self.values)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for value, cell in zip(self.values[rows.start : rows.stop].tolist(), cells, strict=True):
            ink: Role = "muted" if self.muted else "text"
            draw_text(painter, cell, self.format_value(value), ink, align=self.align)

    def describe(self, row: int, x: float, width: float) -> str:
        return join_sentences(self.meaning, format_precise(self.values[row]))


@dataclass(frozen=True, eq=False)
class Bars(Column):
    """A horizontal bar for each row's value, in the title's colour or else grey. NaN has none."""

    values: Array
    meaning: str
    scale: Scale
    ticks: Array | None = None  # something to compare each bar with
    origin: float = field(default=0, kw_only=True)  # the value at which a bar has no length
    stressed: Sequence[bool] = field(default=(), kw_only=True)  # empty emphasises every row

    def __len__(self) -> int:
        return len(self.values)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for row, cell in zip(rows, cells, strict=True):
            value = float(self.values[row])
            if np.isnan(value):
                continue
            zero = self._x(cell, self.origin)
            end = self._x(cell, value)
            role: Role = "muted" if self.ink == "text" else self.ink
            if self.scale.signed:
                role = "positive" if end >= zero else "negative"
            fill = QColor(colour(role))
            fill.setAlphaF(FADED_OPACITY if self.stressed and not self.stressed[row] else 1)
            bar = _bar_rect(cell, min(zero, end), max(abs(end - zero), 1))
            fill_rounded(painter, bar, fill, 2)
            if self.ticks is not None:
                x = round(self._x(cell, float(self.ticks[row])))
                painter.fillRect(QRectF(x - 1, cell.y() + 1, 2, cell.height() - 2), colour("text"))

    def describe(self, row: int, x: float, width: float) -> str:
        value = self.values[row]
        return "" if np.isnan(value) else join_sentences(self.meaning, format_precise(value))

    def _x(self, cell: QRectF, value: float) -> float:
        fraction = max(-1.0, min(1.0, (value - self.origin) / self.scale.limit))
        return cell.x() + cell.width() * ((fraction + 1) / 2 if self.scale.signed else fraction)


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
            samples = self.samples[row][np.isfinite(self.samples[row])].tolist()
            # The dots are spread over five heights, so that fewer of them overlap.
            points = [
                QPointF(self._x(cell, sample), middle + n % 5 * 1.5 - 3)
                for n, sample in enumerate(samples)
            ]
            painter.drawPoints(points)
        painter.setOpacity(1)


@dataclass(frozen=True, eq=False)
class Gains(Bars):
    """A bar for each row's value, which is paler as far as the value that it rose from."""

    before: Array = field(kw_only=True)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        super().paint(painter, rows, cells)
        veil = QColor(colour("card"))
        veil.setAlphaF(1 - FADED_OPACITY)
        for row, cell in zip(rows, cells, strict=True):
            if not np.isnan(self.values[row]):
                width = self._x(cell, float(self.before[row])) - cell.x()
                painter.fillRect(_bar_rect(cell, cell.x(), width), veil)


def _bar_rect(cell: QRectF, left: float, width: float) -> QRectF:
    height = min(cell.height() - 8, MAX_BAR_HEIGHT)
    return QRectF(left, cell.center().y() - height / 2, width, height)
