"""Columns of sentences, each with a key and a query marked in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from headscope.language import tr
from headscope.widgets.base.paint import RIGHT, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.columns import Column

ELLIPSIS = " … "
ARROW = " → "
QUERY_PADDING = 3  # pixels on either side of the query, for its box
TOOLTIP_CONTEXT = 30  # tokens on either side, in a tooltip
CAPTIONED_ROW = 40  # pixels high


class Quote(NamedTuple):
    """A sentence as token labels, with the positions of a key and a query in it."""

    labels: Sequence[str]
    key: int
    query: int
    target: str = ""  # a token that is predicted after the last label

    def token_text(self, position: int) -> str:
        label = self.labels[position]
        return " " + label[1:] if label.startswith("·") and len(label) > 1 else label

    @property
    def ending(self) -> str:
        return ARROW + self.target if self.target else ""

    def positions_fitting(self, available: float) -> list[int | None]:
        """Returns the key, the query and as many tokens around them as fit. None marks a gap."""
        visible = {self.key, self.query}
        if self.target:
            visible.update(range(self.query, len(self.labels)))
        for position in self._by_importance():
            if self._width(_with_gap_markers(visible | {position})) > available:
                break
            visible.add(position)
        while (first := min(visible)) not in (0, self.key, self.query) and self._is_attached(first):
            visible.remove(first)
        return _with_gap_markers(visible)

    def piece(self, position: int | None) -> tuple[str, Face]:
        if position is None:
            return ELLIPSIS, Face.BODY
        is_marked = position in (self.key, self.query)
        return self.token_text(position), Face.BOLD if is_marked else Face.BODY

    def _is_attached(self, position: int) -> bool:
        """Whether a token is punctuation or the rest of a word. No quote begins with one."""
        return self.labels[position][:1].isascii()  # “·” is not, nor is a script without spaces

    def _width(self, positions: list[int | None]) -> float:
        pieces = sum(text_width(*self.piece(position)) for position in positions)
        return pieces + 2 * QUERY_PADDING + text_width(self.ending, Face.BOLD)

    def _by_importance(self) -> list[int]:
        """Returns the positions around the query and the key, the nearest first."""
        positions = []
        for distance in range(1, TOOLTIP_CONTEXT):
            positions += [self.query - distance, self.key - distance, self.key + distance]
            if distance < 3:  # what follows the query matters less
                positions.append(self.query + distance)
        return [n for n in dict.fromkeys(positions) if 0 <= n < len(self.labels)]


def _with_gap_markers(positions: set[int]) -> list[int | None]:
    """Returns the positions in order, with None wherever some are skipped."""
    sequence: list[int | None] = []
    for position in sorted(positions):
        if sequence and position - 1 not in positions:
            sequence.append(None)
        sequence.append(position)
    return sequence


def _paint_quote(painter: QPainter, quote: Quote, cell: QRectF) -> None:
    """The key is underlined and the query boxed, so colour is not needed."""
    x = cell.x()
    right = cell.right() - min(text_width(quote.ending, Face.BOLD), cell.width() / 2)
    for index, position in enumerate(quote.positions_fitting(cell.width())):
        text, face = quote.piece(position)
        text = text if index else text.lstrip()
        ink: Role = "text"
        if position == quote.query:
            ink = "query"
        elif position == quote.key:
            ink = "key"
        padding = QUERY_PADDING if position == quote.query else 0
        width = max(0, min(text_width(text, face), right - x - padding))
        if not width:
            break
        x += padding
        draw_text(painter, QRectF(x, cell.y(), width + 1, cell.height()), text, ink, face)
        space = text_width(" ", face) if text.startswith(" ") else 0
        box = QRectF(x + space, cell.center().y() - 8.5, width - space, 17)
        if position == quote.query:
            outline(painter, box.adjusted(-2, 0, 2, 0), "query")
        if position == quote.key:
            painter.fillRect(box.adjusted(0, box.height() - 2, 0, 0), colour("key"))
        x += width + padding
    if quote.ending:
        rest = QRectF(x, cell.y(), cell.right() - x + 1, cell.height())
        draw_text(painter, rest, quote.ending, "value", Face.BOLD)


@dataclass(frozen=True, eq=False)
class Quotes(Column):
    """A column of quotes, each on one line."""

    quotes: Sequence[Quote]

    def __len__(self) -> int:
        return len(self.quotes)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for row, cell in zip(rows, cells, strict=True):
            _paint_quote(painter, self.quotes[row], cell)

    def describe(self, row: int, x: float, width: float) -> str:
        quote = self.quotes[row]
        labels, key, query, _ = quote
        context = range(max(0, key - TOOLTIP_CONTEXT), min(len(labels), query + TOOLTIP_CONTEXT))
        link = tr(
            "{query} → {key}, {count} back",
            query=labels[query],
            key=labels[key],
            count=query - key,
        )
        return f"{link}\n{''.join(map(quote.token_text, context)).strip()}{quote.ending}"


@dataclass(frozen=True, eq=False)
class CaptionedQuotes(Quotes):
    """Quotes on cards. Under each is a caption, and at its right what a click does."""

    captions: Sequence[str]
    action: str

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        action_width = text_width(self.action, Face.SMALL_BOLD) + 2
        for row, cell in zip(rows, cells, strict=True):
            fill_rounded(painter, cell.adjusted(-3, 1, 3, -1), "band", 5)
            _paint_quote(
                painter, self.quotes[row], QRectF(cell.x() + 1, cell.y() + 3, cell.width() - 2, 20)
            )
            lower = QRectF(cell.x() + 1, cell.y() + 22, cell.width() - 2, 16)
            caption_rect = lower.adjusted(0, 0, -action_width, 0)
            draw_text(painter, caption_rect, self.captions[row], "muted", Face.SMALL)
            draw_text(painter, lower, self.action, "attention", Face.SMALL_BOLD, RIGHT)
