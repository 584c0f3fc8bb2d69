"""A row of words under a picture. In a long text, each run of unwanted words becomes “…”."""

from collections.abc import Collection, Sequence
from itertools import accumulate, groupby

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, text_width
from headscope.widgets.base.theme import Face, Role

PADDING = 12
LONGEST = 100
WIDEST = 130
SKIPPED = 14
CHIP = 24
LINE = 14


class TokenAxis:
    """Gives each token a column, or a share of one, between `left` and `left + width`."""

    def __init__(
        self, labels: Sequence[str], wanted: Collection[int], left: float, width: float
    ) -> None:
        self.labels = labels
        self._wanted = wanted
        natural = [min(text_width(label, Face.BODY) + PADDING, LONGEST) for label in labels]
        self._shown = _with_neighbours(wanted, natural, width)
        runs = groupby(range(len(labels)), lambda n: n if n in self._shown else None)
        self.columns = [range(run[0], run[-1] + 1) for run in ([*each] for _, each in runs)]
        words = [x.start for x in self.columns if not self._is_skipped(x)]
        skipped = min(SKIPPED, width / 3 / len(self.columns))
        room = width - skipped * (len(self.columns) - len(words))
        spare = (room - sum(natural[n] for n in words)) / len(words)
        self._is_tight = spare < 0  # the words then take turns on two lines
        widths = [
            skipped
            if self._is_skipped(x)
            else room / len(words)
            if self._is_tight
            else min(natural[x.start] + spare, WIDEST)
            for x in self.columns
        ]
        self._edges = list(accumulate(widths, initial=left))
        self._column_of = {n: column for column, run in enumerate(self.columns) for n in run}
        self.right = self._edges[-1]
        self.height = 2 * LINE if self._is_tight else CHIP

    def span(self, column: int) -> tuple[float, float]:
        """Returns a column's left edge and its width."""
        return self._edges[column], self._edges[column + 1] - self._edges[column]

    def x(self, token: int) -> float:
        left, width = self.span(self._column_of[token])
        return left + width / 2

    def tokens_at(self, x: float) -> range:
        columns = (
            run for n, run in enumerate(self.columns) if 0 <= x - self._edges[n] < self.span(n)[1]
        )
        return next(columns, range(0))

    def describe(self, x: float) -> str:
        run = self.tokens_at(x)
        words = " ".join(self.labels[n] for n in run[:30]) + " …" * (len(run) > 30)
        return (
            tr("Tokens {first} to {last}: {words}", first=run[0], last=run[-1], words=words)
            if run[1:]
            else words and tr("Token {number}: {word}", number=run[0], word=words)
        )

    def paint(self, painter: QPainter, top: float, stressed: int) -> None:
        """Paints the words, with the one at `stressed` in the query's colour."""
        turn = 0
        for n, run in enumerate(self.columns):
            (left, width) = self.span(n)
            label = self.labels[run.start]
            ink: Role = (
                "query" if stressed in run else "text" if run.start in self._wanted else "muted"
            )
            if self._is_skipped(run) and not self._is_tight:
                draw_text(painter, QRectF(left, top, width, CHIP), "…", "muted", Face.SMALL, CENTRE)
            elif self._is_tight and not self._is_skipped(run):
                line = QRectF(left - width / 2 + 1, top + turn % 2 * LINE, 2 * width - 2, LINE)
                draw_text(painter, line, label, ink, Face.SMALL, CENTRE)
                turn += 1
            elif not self._is_tight:
                chip = QRectF(left + 2, top, width - 4, CHIP)
                fill_rounded(painter, chip, "window", 5)
                draw_text(painter, chip.adjusted(2, 0, -2, 0), label, ink, Face.BODY, CENTRE)

    def _is_skipped(self, column: range) -> bool:
        return column.start not in self._shown


def _with_neighbours(wanted: Collection[int], widths: Sequence[float], room: float) -> set[int]:
    """Returns the wanted tokens, and as many of those nearest to them as there is room for."""
    if sum(widths) <= room:
        return set(range(len(widths)))
    shown = set(wanted)
    gaps = sum(n > 0 and n - 1 not in wanted for n in wanted)
    room -= sum(widths[n] for n in shown) + SKIPPED * gaps
    others = sorted(set(range(len(widths))) - shown, key=lambda n: min(abs(n - m) for m in wanted))
    for token in others:
        if (room := room - widths[token]) < 0:
            break
        shown.add(token)
    return shown
