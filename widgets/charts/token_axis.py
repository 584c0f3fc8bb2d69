"""A row of tokens under a chart. In a long text, each run of skipped tokens becomes “…”."""

from collections.abc import Collection, Sequence
from itertools import accumulate, groupby

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, text_width
from headscope.widgets.base.theme import Face, Role

PADDING = 12
MAX_NATURAL_WIDTH = 100
MAX_COLUMN_WIDTH = 130
ELLIPSIS_WIDTH = 14
CHIP_HEIGHT = 24
LINE_HEIGHT = 14


class TokenAxis:
    """Gives each token a column, or a share of one, between `left` and `left + width`.

    The positions in `required` always get columns of their own. Others do if there is room.
    """

    def __init__(
        self, labels: Sequence[str], required: Collection[int], left: float, width: float
    ) -> None:
        self.labels = labels
        self._required = required
        natural_widths = [
            min(text_width(label, Face.BODY) + PADDING, MAX_NATURAL_WIDTH) for label in labels
        ]
        self._visible = _with_neighbours(required, natural_widths, width)
        self.columns: list[range] = []  # the positions in each column
        for _, group in groupby(range(len(labels)), lambda n: n if n in self._visible else None):
            run = list(group)
            self.columns.append(range(run[0], run[-1] + 1))
        visible = [run.start for run in self.columns if not self._is_skipped(run)]
        ellipsis_width = min(ELLIPSIS_WIDTH, width / 3 / len(self.columns))
        available = width - ellipsis_width * (len(self.columns) - len(visible))
        spare = (available - sum(natural_widths[position] for position in visible)) / len(visible)
        self._is_staggered = spare < 0  # the labels then alternate between two lines

        def column_width(run: range) -> float:
            if self._is_skipped(run):
                return ellipsis_width
            if self._is_staggered:
                return available / len(visible)
            return min(natural_widths[run.start] + spare, MAX_COLUMN_WIDTH)

        widths = map(column_width, self.columns)
        self._edges = list(accumulate(widths, initial=left))
        self._column_by_position = {
            n: column for column, run in enumerate(self.columns) for n in run
        }
        self.right = self._edges[-1]
        self.height = 2 * LINE_HEIGHT if self._is_staggered else CHIP_HEIGHT

    def span(self, column: int) -> tuple[float, float]:
        """Returns a column's left edge and its width."""
        return self._edges[column], self._edges[column + 1] - self._edges[column]

    def x(self, position: int) -> float:
        left, width = self.span(self._column_by_position[position])
        return left + width / 2

    def tokens_at(self, x: float) -> range:
        """Returns the positions in the column at `x`, or an empty range if there is no column."""
        for column, run in enumerate(self.columns):
            left, width = self.span(column)
            if 0 <= x - left < width:
                return run
        return range(0)

    def describe(self, x: float) -> str:
        run = self.tokens_at(x)
        text = " ".join(self.labels[position] for position in run[:30])
        if len(run) > 30:
            text += " …"
        if len(run) > 1:
            return tr("Tokens {first} to {last}: {words}", first=run[0], last=run[-1], words=text)
        return tr("Token {number}: {word}", number=run[0], word=text) if text else ""

    def paint(self, painter: QPainter, top: float, query: int) -> None:
        """Paints the tokens, with the one at position `query` in the query's colour."""
        n_staggered = 0
        for column, run in enumerate(self.columns):
            left, width = self.span(column)
            label = self.labels[run.start]
            ink: Role = "muted"
            if query in run:
                ink = "query"
            elif run.start in self._required:
                ink = "text"
            if self._is_skipped(run) and not self._is_staggered:
                draw_text(
                    painter, QRectF(left, top, width, CHIP_HEIGHT), "…", "muted", Face.SMALL, CENTRE
                )
            elif self._is_staggered and not self._is_skipped(run):
                line_top = top + n_staggered % 2 * LINE_HEIGHT
                line = QRectF(left - width / 2 + 1, line_top, 2 * width - 2, LINE_HEIGHT)
                draw_text(painter, line, label, ink, Face.SMALL, CENTRE)
                n_staggered += 1
            elif not self._is_staggered:
                chip = QRectF(left + 2, top, width - 4, CHIP_HEIGHT)
                fill_rounded(painter, chip, "window", 5)
                draw_text(painter, chip.adjusted(2, 0, -2, 0), label, ink, Face.BODY, CENTRE)

    def _is_skipped(self, column: range) -> bool:
        return column.start not in self._visible


def _with_neighbours(
    required: Collection[int], widths: Sequence[float], available: float
) -> set[int]:
    """Returns the required positions, and as many of their nearest neighbours as fit."""
    if sum(widths) <= available:
        return set(range(len(widths)))
    visible = set(required)
    n_gaps = sum(position > 0 and position - 1 not in required for position in required)
    available -= sum(widths[position] for position in visible) + ELLIPSIS_WIDTH * n_gaps

    def distance(position: int) -> int:
        return min(abs(position - other) for other in required)

    for position in sorted(set(range(len(widths))) - visible, key=distance):
        available -= widths[position]
        if available < 0:
            break
        visible.add(position)
    return visible
