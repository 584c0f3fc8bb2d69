"""The figure of tokens as running prose, each with its tint."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QFont, QPainter, QTextCharFormat, QTextLayout, QTextLine, QTextOption

from headscope.widgets.base.paint import outline
from headscope.widgets.base.scales import Array, Scale, fill_and_ink
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import Face, Role, colour, font
from headscope.widgets.controls.editor import utf16_length

LINE_HEIGHT = 24
BASELINE = 17
MARGIN = 3
MIN_TINT = 0.02  # as a fraction of the scale's limit; a fainter tint is left out


@dataclass(frozen=True, eq=False)
class ProseData:
    """All that the prose shows: each token's text, tint, colour and tooltip."""

    words: Sequence[str]  # each token's text; empty if it shares a character with the one before
    describe: Callable[[int], str]
    values: Array | None = None  # NaN for no tint
    scale: Scale = field(default_factory=Scale)
    inks: Sequence[Role] = ()
    underlined: range = range(0)


class ProseFigure:
    """Paints tokens as prose. Qt lays it out as one text, so scripts join and keep direction."""

    def __init__(self, data: ProseData, width: float, zoom: float = 1.0) -> None:
        self.data = data
        self.line_height = round(LINE_HEIGHT * zoom)
        typeface = QFont(font(Face.PROSE))
        typeface.setPixelSize(round(typeface.pixelSize() * zoom))
        self.width = width
        self._starts = [
            0,
            *accumulate(map(utf16_length, data.words)),
        ]  # offsets in UTF-16 code units
        layout = QTextLayout("".join(data.words).replace("\n", "\u2028"), typeface)
        self._layout = layout
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        layout.setTextOption(option)
        layout.setFormats(self._formats())
        layout.setCacheEnabled(True)
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width - 2 * MARGIN)
            baseline = line.lineNumber() * self.line_height + round(BASELINE * zoom)
            line.setPosition(QPointF(MARGIN, baseline - round(line.ascent())))
        layout.endLayout()
        self.height = layout.lineCount() * self.line_height

    def owners(self, position: int) -> range:
        """Returns the positions of all the tokens that share a token's characters."""
        texts = self.data.words
        first = position
        last = position
        while first and not texts[first]:
            first -= 1
        while last + 1 < len(texts) and not texts[last + 1]:
            last += 1
        return range(first, last + 1)

    def token_rects(self, position: int) -> list[QRectF]:
        """Returns a token's rectangles: several if it wraps, or if the text changes direction."""
        first = self.owners(position).start
        start = self._starts[first]
        stop = self._starts[first + 1]
        first_line = self._layout.lineForTextPosition(start).lineNumber()
        last_line = self._layout.lineForTextPosition(max(start, stop - 1)).lineNumber()
        boxes: list[QRectF] = []
        for line in range(first_line, last_line + 1):
            runs = self._layout.lineAt(line).glyphRuns(start, stop - start)
            for part in sorted((run.boundingRect() for run in runs), key=QRectF.x):
                top = line * self.line_height + 1.5
                box = QRectF(part.x() - 1, top, part.width() + 2, self.line_height - 3)
                if boxes and boxes[-1].intersects(box):
                    boxes[-1] = boxes[-1].united(box)
                else:
                    boxes.append(box)
        return boxes

    def line(self, position: int) -> QRectF:
        start = self._starts[self.owners(position).start]
        line_number = self._layout.lineForTextPosition(start).lineNumber()
        return QRectF(0, line_number * self.line_height, 1, self.line_height)

    def token_at(self, point: QPointF, *, nearest: bool = False) -> int | None:
        line_number = min(max(int(point.y() // self.line_height), 0), self._layout.lineCount() - 1)
        line = self._layout.lineAt(line_number)
        is_inside = (
            0 <= point.y() < self.height and 0 <= point.x() - MARGIN < line.naturalTextWidth()
        )
        if not (is_inside or nearest):
            return None
        cursor = line.xToCursor(point.x(), QTextLine.CursorPosition.CursorOnCharacter)
        position = min(bisect_right(self._starts, cursor), len(self.data.words)) - 1
        return self.owners(position)[-1]

    def paint(self, painter: QPainter, visible: QRectF, marks: Selection) -> None:
        painter.setPen(colour("text"))
        self._layout.draw(painter, QPointF(), [], visible)
        inks: tuple[Role, ...] = "muted", "text", "key", "query"
        positions = marks.hovered, marks.outlined, marks.second, marks.chosen
        for position, ink in zip(positions, inks, strict=True):
            if position is None or position >= len(self.data.words):
                continue
            for box in self.token_rects(position):
                outline(painter, box, ink, 1 if ink == "muted" else 1.6, dashed=ink == "key")

    def _formats(self) -> list[QTextLayout.FormatRange]:
        data = self.data
        ranges = []
        if data.values is None:
            values = np.zeros(len(data.words), np.float32)
        else:
            values = np.nan_to_num(data.values)
        pixels = data.scale.pixels(values).tolist()
        magnitudes = np.abs(values).tolist()
        for position, text in enumerate(data.words):
            if not text:
                continue
            strongest = max(self.owners(position), key=magnitudes.__getitem__)
            char_format = QTextCharFormat()
            if data.inks and data.inks[position] != "text":
                char_format.setForeground(colour(data.inks[position]))
            if magnitudes[strongest] > MIN_TINT * data.scale.limit:
                fill, ink = fill_and_ink(pixels[strongest])
                char_format.setBackground(fill)
                char_format.setForeground(ink)
            if position in data.underlined:
                char_format.setFontUnderline(True)
            if not char_format.isEmpty():
                format_range = QTextLayout.FormatRange()
                format_range.start = self._starts[position]
                format_range.length = utf16_length(text)
                format_range.format = char_format
                ranges.append(format_range)
        return ranges
