"""A row for each layer: what it takes in, and the answer's chance. For screen and export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, fill_rounded, outline
from headscope.widgets.base.scales import Array, Scale, fill_and_ink, whole_percent
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.charts.token_axis import TokenAxis

LEFT = 50
TOP = 20
FOOT = 34
APART = 18
NUMBER = 36
NAMED = 9  # tokens of a long text, which get columns of their own
BLOCK = 9  # pixels for each token that is handed on, while there is room
SLIGHT = 0.1  # a smaller share has no number written in its cell


@dataclass(frozen=True, eq=False)
class LayersData:
    """All that the picture shows. The last word is the one that gives the answer."""

    labels: Sequence[str]
    intake: Array  # [layers, tokens]
    scale: Scale
    chances: Array  # [layers]
    beside: Array | None  # the chances in another text
    titles: tuple[str, str]  # over the intake, and over the chances
    handed: int  # how many tokens each layer hands on
    handed_words: str
    describe_intake: Callable[[int, range], str]
    describe_chance: Callable[[int], str]


class LayersFigure:
    """Fits every layer into its size, with layer 0 at the bottom."""

    def __init__(self, data: LayersData, size: QSizeF) -> None:
        self.data = data
        self.size = size
        self._bars = max(size.width() * 0.28, 120)
        strongest = np.argsort(-np.abs(data.intake).max(0))[:NAMED].tolist()
        wanted = {*strongest, len(data.labels) - 1}
        room = size.width() - LEFT - self._bars - APART
        self.axis = TokenAxis(data.labels, wanted, LEFT, room)
        self.floor = size.height() - FOOT - self.axis.height
        self._pitch = min((self.floor - 3 - TOP) / len(data.chances), 44)

    def row(self, layer: int) -> QRectF:
        top = self.floor - 3 - (layer + 1) * self._pitch
        return QRectF(0, top, self.size.width() - 1, self._pitch)

    def layer_at(self, point: QPointF) -> int | None:
        return next((n for n in range(len(self.data.chances)) if self.row(n).contains(point)), None)

    def describe(self, point: QPointF) -> str:
        if (layer := self.layer_at(point)) is None:
            return self.axis.describe(point.x()) if point.y() >= self.floor else ""
        tokens = self.axis.tokens_at(point.x())
        return (
            self.data.describe_intake(layer, tokens) if tokens else self.data.describe_chance(layer)
        )

    def paint(self, painter: QPainter, marked: int | None = None) -> None:
        data = self.data
        left = self.axis.right + APART
        top = self.row(len(data.chances) - 1).top() - TOP
        every = 1 + int(11 // self._pitch)
        places = (
            QRectF(LEFT, top, left - LEFT - 6, TOP - 3),
            QRectF(left, top, self.size.width() - left, TOP - 3),
        )
        for place, title in zip(places, data.titles, strict=True):
            draw_text(painter, place, title, "text", Face.SMALL_BOLD)
        for layer in range(len(data.chances)):
            row = self.row(layer)
            has_words = (len(data.chances) - 1 - layer) % every == 0
            if has_words:
                name = (
                    tr("layer {layer}", layer=layer)
                    if layer in (0, len(data.chances) - 1)
                    else str(layer)
                )
                draw_text(
                    painter,
                    QRectF(0, row.y(), LEFT - 6, row.height()),
                    name,
                    "muted",
                    Face.TINY,
                    RIGHT,
                )
            self._paint_intake(painter, layer)
            self._paint_chance(painter, layer, left, has_words)
        if marked is not None and marked < len(data.chances):
            outline(painter, self.row(marked).adjusted(0.5, 0, 0, 0), "muted")
        self.axis.paint(painter, self.floor, len(data.labels) - 1)
        self._paint_handed(painter)

    def _paint_intake(self, painter: QPainter, layer: int) -> None:
        row = self.row(layer)
        starts = [run.start for run in self.axis.columns]
        shares = np.add.reduceat(self.data.intake[layer], starts)
        # A run of skipped words is as dark as its strongest, or it would seem one strong word.
        tints = [
            self.data.intake[layer, run][np.abs(self.data.intake[layer, run]).argmax()]
            for run in self.axis.columns
        ]
        for n, pixel in enumerate(self.data.scale.pixels(np.array(tints, np.float32)).tolist()):
            (left, width) = self.axis.span(n)
            (fill, ink) = fill_and_ink(pixel)
            cell = QRectF(left + 1, row.y() + 0.75, width - 2, row.height() - 1.5)
            fill_rounded(painter, cell, fill, 2)
            if abs(shares[n]) >= SLIGHT and cell.height() >= 10 and cell.width() >= 30:
                number = whole_percent(shares[n]).replace("-", "−")
                draw_text(painter, cell, number, ink, Face.TINY, CENTRE)

    def _paint_chance(self, painter: QPainter, layer: int, left: float, has_words: bool) -> None:
        data = self.data
        row = self.row(layer)
        most = max(
            float(data.chances.max()), 0 if data.beside is None else float(data.beside.max()), 0.01
        )
        room = self._bars - NUMBER - 8
        inset = min(row.height() / 4, 6)
        bar = QRectF(
            left,
            row.y() + inset,
            max(room * data.chances[layer] / most, 1),
            row.height() - 2 * inset,
        )
        is_real = layer == len(data.chances) - 1
        fill = QColor(colour("text" if is_real else "muted"))
        fill.setAlphaF(1 if is_real else 0.55)
        fill_rounded(painter, bar, fill, 2)
        if data.beside is not None:
            x = left + room * float(data.beside[layer]) / most
            painter.fillRect(QRectF(x - 1, row.y() + 1, 2, row.height() - 2), colour("key"))
        if has_words and (is_real or data.chances[layer] >= 0.005):
            place = QRectF(left + room + 2, row.y(), NUMBER, row.height())
            face = Face.SMALL_BOLD if is_real else Face.SMALL
            draw_text(painter, place, whole_percent(data.chances[layer]), "text", face, RIGHT)

    def _paint_handed(self, painter: QPainter) -> None:
        """Draws a block for each token, so that the strip grows with the text."""
        data = self.data
        top = self.size.height() - FOOT + 6
        room = self.size.width() - LEFT - 2
        width = min(BLOCK, room / data.handed)
        blocks = [(n, 1) for n in range(data.handed)] if width >= 3 else [(0, data.handed)]
        for first, count in blocks:
            fill_rounded(
                painter,
                QRectF(LEFT + 2 + first * width, top, count * width - 1.5, 10),
                "muted",
                1.5,
            )
        draw_text(
            painter, QRectF(LEFT + 2, top + 12, room, 15), data.handed_words, "muted", Face.SMALL
        )
