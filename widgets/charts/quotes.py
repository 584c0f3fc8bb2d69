"""A column of sentences, each with a key and a query marked in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from headscope.language import tr
from headscope.widgets.base.paint import draw_text, outline, text_width
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.columns import Column

ELLIPSIS = " … "
QUERY_PADDING = 4  # pixels on either side of the query, for its box
TOOLTIP_CONTEXT = 30  # tokens on either side, in a tooltip


class Quote(NamedTuple):
    """A sentence as token labels, with the positions of a key and a query in it."""

    labels: Sequence[str]
    key: int
    query: int

    def token_text(self, position: int) -> str:
        label = self.labels[position]
        return " " + label[1:] if label.startswith("·") and len(label) > 1 else label

    def positions_fitting(self, available: float) -> list[int | None]:
        """Returns the key, the query and as many tokens around them as fit. None marks a gap."""
        visible = {self.key, self.query}
        available -= 2 * QUERY_PADDING + text_width(ELLIPSIS, Face.BODY)
        available -= sum(text_width(self.token_text(n), Face.BOLD) for n in visible)
        for distance in range(1, len(self.labels)):
            neighbours = [self.key - distance, self.query - distance, self.key + distance]
            if distance < 3:  # what follows the query matters less
                neighbours.append(self.query + distance)
            for position in neighbours:
                if position not in visible and 0 <= position < len(self.labels):
                    available -= text_width(self.token_text(position), Face.BODY)
                    if available < 0:
                        return _with_gap_markers(visible)
                    visible.add(position)
        return _with_gap_markers(visible)


def _with_gap_markers(positions: set[int]) -> list[int | None]:
    """Returns the positions in order, with None wherever some are skipped."""
    sequence: list[int | None] = []
    for position in sorted(positions):
        if sequence and position - 1 not in positions:
            sequence.append(None)
        sequence.append(position)
    return sequence


@dataclass(frozen=True, eq=False)
class Quotes(Column):
    """A column of quotes. The key is underlined and the query boxed, so colour is not needed."""

    quotes: Sequence[Quote]

    def __len__(self) -> int:
        return len(self.quotes)

    def paint(self, painter: QPainter, rows: range, cells: list[QRectF]) -> None:
        for row, cell in zip(rows, cells, strict=True):
            quote = self.quotes[row]
            x = cell.x()
            for position in quote.positions_fitting(cell.width()):
                text = ELLIPSIS if position is None else quote.token_text(position)
                ink: Role = "text"
                if position == quote.query:
                    ink = "query"
                elif position == quote.key:
                    ink = "key"
                face = Face.BOLD if position in (quote.key, quote.query) else Face.BODY
                padding = QUERY_PADDING if position == quote.query else 0
                x += padding
                width = max(0, min(text_width(text, face), cell.right() - x))
                draw_text(painter, QRectF(x, cell.y(), width + 1, cell.height()), text, ink, face)
                space = text_width(" ", face) if text.startswith(" ") else 0
                box = QRectF(x + space, cell.y() + 2.5, width - space, cell.height() - 5)
                if position == quote.query:
                    outline(painter, box.adjusted(-2.5, 0, 2.5, 0), "query")
                if position == quote.key:
                    painter.fillRect(box.adjusted(0, box.height() - 2, 0, 0), colour("key"))
                x += width + padding

    def describe(self, row: int, x: float, width: float) -> str:
        quote = self.quotes[row]
        labels, key, query = quote
        context = range(max(0, key - TOOLTIP_CONTEXT), min(len(labels), query + TOOLTIP_CONTEXT))
        link = tr(
            "{query} → {key}, {count} back",
            query=labels[query],
            key=labels[key],
            count=query - key,
        )
        return f"{link}\n{''.join(map(quote.token_text, context)).strip()}"
