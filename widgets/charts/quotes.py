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

GAP = " … "
PAD = 4  # pixels on either side of the query, for its box
AROUND = 30  # tokens on either side, in a tooltip


class Quote(NamedTuple):
    """A sentence as token labels, with the positions of a key and a query in it."""

    labels: Sequence[str]
    key: int
    query: int

    def word(self, token: int) -> str:
        label = self.labels[token]
        return " " + label[1:] if label.startswith("·") and len(label) > 1 else label

    def fitting(self, room: float) -> list[int | None]:
        """Returns the key, the query and as many tokens around them as fit. None marks a gap."""
        shown = {self.key, self.query}
        room -= 2 * PAD + text_width(GAP, Face.BODY)
        room -= sum(text_width(self.word(n), Face.BOLD) for n in shown)
        for reach in range(1, len(self.labels)):
            after = [self.query + reach] if reach < 3 else []
            for token in (self.key - reach, self.query - reach, self.key + reach, *after):
                if token not in shown and 0 <= token < len(self.labels):
                    if (room := room - text_width(self.word(token), Face.BODY)) < 0:
                        return _with_gaps(shown)
                    shown.add(token)
        return _with_gaps(shown)


def _with_gaps(shown: set[int]) -> list[int | None]:
    tokens: list[int | None] = []
    for token in sorted(shown):
        tokens += [None, token] if tokens and token - 1 not in shown else [token]
    return tokens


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
            for token in quote.fitting(cell.width()):
                word = GAP if token is None else quote.word(token)
                marked = token in (quote.key, quote.query)
                face = Face.BOLD if marked else Face.BODY
                pad = PAD * (token == quote.query)
                x += pad
                width = max(0, min(text_width(word, face), cell.right() - x))
                ink: Role = "query" if token == quote.query else "key" if marked else "text"
                draw_text(painter, QRectF(x, cell.y(), width + 1, cell.height()), word, ink, face)
                space = text_width(" ", face) * word.startswith(" ")
                box = QRectF(x + space, cell.y() + 2.5, width - space, cell.height() - 5)
                if token == quote.query:
                    outline(painter, box.adjusted(-2.5, 0, 2.5, 0), "query")
                if token == quote.key:
                    painter.fillRect(box.adjusted(0, box.height() - 2, 0, 0), colour("key"))
                x += width + pad

    def describe(self, row: int, x: float, width: float) -> str:
        labels, key, query = quote = self.quotes[row]
        near = range(max(0, key - AROUND), min(len(labels), query + AROUND))
        link = tr(
            "{query} → {key}, {count} back",
            query=labels[query],
            key=labels[key],
            count=query - key,
        )
        return f"{link}\n{''.join(map(quote.word, near)).strip()}"
