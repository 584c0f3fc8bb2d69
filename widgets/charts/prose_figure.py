"""Tokens as running prose, each with its tint. For screen and export."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QTextCharFormat, QTextLayout, QTextLine, QTextOption

from headscope.widgets.base.paint import outline
from headscope.widgets.base.scales import Array, Scale, fill_and_ink
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import Face, Role, colour, font
from headscope.widgets.controls.editor import units

LINE = 24
MARGIN = 3
FAINT = 0.02  # of the scale; a fainter tint is left out


@dataclass(frozen=True, eq=False)
class ProseData:
    """All that the prose shows: each token's text, tint, colour and tooltip."""

    words: Sequence[str]  # of each token; empty where it shares a character with the one before
    describe: Callable[[int], str]
    values: Array | None = None  # NaN for no tint
    scale: Scale = field(default_factory=Scale)
    inks: Sequence[Role] = ()
    underlined: range = range(0)


class ProseFigure:
    """Paints tokens as prose. Qt lays it out as one text, so scripts join and keep direction."""

    def __init__(self, data: ProseData, width: float) -> None:
        self.data = data
        self.width = width
        self._starts = [0, *accumulate(map(units, data.words))]
        self._layout = layout = QTextLayout(
            "".join(data.words).replace("\n", "\u2028"), font(Face.PROSE)
        )
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        layout.setTextOption(option)
        layout.setFormats(self._formats())
        layout.setCacheEnabled(True)
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width - 2 * MARGIN)
            line.setPosition(QPointF(MARGIN, line.lineNumber() * LINE + 17 - round(line.ascent())))
        layout.endLayout()
        self.height = layout.lineCount() * LINE

    def owners(self, token: int) -> range:
        """The tokens that share a token's characters."""
        words = self.data.words
        first = token
        last = token
        while first and not words[first]:
            first -= 1
        while last + 1 < len(words) and not words[last + 1]:
            last += 1
        return range(first, last + 1)

    def boxes(self, token: int) -> list[QRectF]:
        """Returns a token's rectangles: several if it wraps, or if the text changes direction."""
        first = self.owners(token).start
        start, stop = self._starts[first : first + 2]
        lines = (
            self._layout.lineForTextPosition(n).lineNumber() for n in (start, max(start, stop - 1))
        )
        top, bottom = lines
        boxes: list[QRectF] = []
        for number in range(top, bottom + 1):
            runs = self._layout.lineAt(number).glyphRuns(start, stop - start)
            for part in sorted((run.boundingRect() for run in runs), key=QRectF.x):
                box = QRectF(part.x() - 1, number * LINE + 1.5, part.width() + 2, LINE - 3)
                boxes.append(boxes.pop() | box if boxes and boxes[-1].intersects(box) else box)
        return boxes

    def line(self, token: int) -> QRectF:
        start = self._starts[self.owners(token).start]
        return QRectF(0, self._layout.lineForTextPosition(start).lineNumber() * LINE, 1, LINE)

    def token_at(self, point: QPointF, *, nearest: bool = False) -> int | None:
        number = min(max(int(point.y() // LINE), 0), self._layout.lineCount() - 1)
        line = self._layout.lineAt(number)
        inside = 0 <= point.y() < self.height and 0 <= point.x() - MARGIN < line.naturalTextWidth()
        if not (inside or nearest):
            return None
        place = line.xToCursor(point.x(), QTextLine.CursorPosition.CursorOnCharacter)
        return self.owners(min(bisect_right(self._starts, place), len(self.data.words)) - 1)[-1]

    def paint(self, painter: QPainter, seen: QRectF, marks: Selection) -> None:
        painter.setPen(colour("text"))
        self._layout.draw(painter, QPointF(), [], seen)
        inks: tuple[Role, ...] = "muted", "text", "key", "query"
        tokens = marks.hovered, marks.outlined, marks.second, marks.chosen
        for token, ink in zip(tokens, inks, strict=True):
            for box in (
                self.boxes(token) if token is not None and token < len(self.data.words) else ()
            ):
                outline(painter, box, ink, 1 if ink == "muted" else 1.6, dashed=ink == "key")

    def _formats(self) -> list[QTextLayout.FormatRange]:
        data = self.data
        ranges = []
        values = (
            np.zeros(len(data.words), "f") if data.values is None else np.nan_to_num(data.values)
        )
        pixels = data.scale.pixels(values).tolist()
        sizes = np.abs(values).tolist()
        for token in (n for n, word in enumerate(data.words) if word):
            strongest = max(self.owners(token), key=sizes.__getitem__)
            look = QTextCharFormat()
            if data.inks and data.inks[token] != "text":
                look.setForeground(colour(data.inks[token]))
            if sizes[strongest] > FAINT * data.scale.limit:
                fill, ink = fill_and_ink(pixels[strongest])
                look.setBackground(fill)
                look.setForeground(ink)
            if token in data.underlined:
                look.setFontUnderline(True)
            if not look.isEmpty():
                ranges.append(each := QTextLayout.FormatRange())
                each.start = self._starts[token]
                each.length = units(data.words[token])
                each.format = look
        return ranges
