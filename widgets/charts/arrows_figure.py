"""Words along the bottom, layers up the side, and an arrow for each link. For screen and export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPen

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.token_axis import TokenAxis

LEFT = 50
FLAG = 26
TIP = 9
PILL = QSizeF(36, 15)
LOW = 2  # the least height of a layer with no arrow
USUAL = 18  # the height of a lane
HIGH = 40  # the greatest height of any row


class Arrow(NamedTuple):
    """A link, which carries the key's value to the query."""

    layer: int
    query: int
    key: int
    name: str
    strength: float | None  # from 0 to 1; None until it is measured


@dataclass(frozen=True, eq=False)
class ArrowsData:
    """All that the picture shows. The last word is the one that gives the answer."""

    labels: Sequence[str]
    layers: int
    arrows: Sequence[Arrow]
    answer: str
    ink: Role
    describe: Callable[[int], str]  # an arrow


class ArrowsFigure:
    """Lays out the arrows so that none overlap: those of one layer take lanes above each other."""

    def __init__(self, data: ArrowsData, size: QSizeF) -> None:
        self.data = data
        self.size = size
        wanted = {len(data.labels) - 1, *(n for x in data.arrows for n in (x.query, x.key))}
        self.axis = TokenAxis(data.labels, wanted, LEFT, size.width() - LEFT - 14)
        self.floor = size.height() - self.axis.height - 2
        lanes = [self._lanes(layer) for layer in range(data.layers)]
        used = sum(map(len, lanes))
        empty = lanes.count([])
        room = self.floor - FLAG - 8
        lane = min(room / (used + empty), HIGH)
        lane = max(lane, min(USUAL, (room - LOW * empty) / max(used, 1)))
        gap = min(lane, (room - lane * used) / max(empty, 1))
        self._ys: dict[int, float] = {}
        self._rows: list[QRectF] = []
        bottom = self.floor - 3
        for its in lanes:
            height = len(its) * lane or gap
            for n, arrows in enumerate(its):
                self._ys |= dict.fromkeys(arrows, bottom - (n + 0.5) * lane)
            self._rows.append(QRectF(0, bottom - height, size.width(), height))
            bottom -= height

    def pill(self, number: int) -> QRectF:
        """Returns the place of an arrow's name: on it or, if it is too short, before it."""
        start, end = self._ends(number)
        fits = end - start >= PILL.width() + 2 * TIP + 4
        left = (start + end - TIP - PILL.width()) / 2 if fits else start - PILL.width() - 6
        return QRectF(
            QPointF(max(left, LEFT - 6), self._ys.get(number, 0) - PILL.height() / 2), PILL
        )

    def extent(self, number: int) -> QRectF:
        (start, end) = self._ends(number)
        pill = self.pill(number)
        return pill.united(QRectF(start - 4, pill.y(), end - start + 4, pill.height()))

    def arrow_at(self, point: QPointF) -> int | None:
        return next(
            (n for n in self._ys if self.extent(n).adjusted(0, -1, 0, 1).contains(point)), None
        )

    def paint(self, painter: QPainter, marked: int | None = None, lit: int | None = None) -> None:
        self._paint_frame(painter)
        for number in range(len(self.data.arrows)):
            self._paint_arrow(painter, number, number in (marked, lit), number == marked)
        self.axis.paint(painter, self.floor, len(self.data.labels) - 1)

    def _ends(self, number: int) -> tuple[float, float]:
        arrow = self.data.arrows[number]
        return self.axis.x(arrow.key), self.axis.x(arrow.query)

    def _lanes(self, layer: int) -> list[list[int]]:
        self._ys = {}
        lanes: list[list[int]] = []
        for number in (n for n, arrow in enumerate(self.data.arrows) if arrow.layer == layer):
            own = self.extent(number)
            free = (x for x in lanes if not any(own.intersects(self.extent(n)) for n in x))
            if (lane := next(free, None)) is None:
                lanes.append([number])
            else:
                lane.append(number)
        return lanes

    def _paint_frame(self, painter: QPainter) -> None:
        data = self.data
        top = self._rows[-1].top() - 4
        last = len(self.data.labels) - 1
        used = {arrow.layer for arrow in data.arrows}
        for layer, row in enumerate(self._rows):
            if layer in used:
                fill_rounded(painter, row.adjusted(0, 0.5, -2, -0.5), "band", 4)
            if layer in used or row.height() >= 12:
                ink: Role = "text" if layer in used else "muted"
                name = (
                    tr("layer {layer}", layer=layer)
                    if layer in (0, data.layers - 1, min(used, default=0))
                    else str(layer)
                )
                place = QRectF(0, row.center().y() - 6, LEFT - 6, 12)
                draw_text(painter, place, name, ink, Face.TINY, RIGHT)
        for token in {last, *(n for arrow in data.arrows for n in (arrow.query, arrow.key))}:
            line = QRectF(self.axis.x(token) - 2, top, 4, self.floor - top)
            fill_rounded(painter, line, "border", 2)
        width = min(text_width(data.answer, Face.BOLD) + 18, 240)
        left = min(self.axis.x(last) - width / 2, self.size.width() - width - 1)
        flag = QRectF(max(left, 0), top - FLAG + 2, width, FLAG - 2)
        fill_rounded(painter, flag, "text", 6)
        draw_text(painter, flag, data.answer, "card", Face.BOLD, CENTRE)

    def _paint_arrow(self, painter: QPainter, number: int, is_lit: bool, is_marked: bool) -> None:
        arrow = self.data.arrows[number]
        (start, end) = self._ends(number)
        y = self._ys[number]
        ink = colour(self.data.ink)
        thickness = 1.5 + 7 * (arrow.strength or 0)
        style = Qt.PenStyle.DashLine if arrow.strength is None else Qt.PenStyle.SolidLine
        painter.setPen(QPen(ink, thickness, style, Qt.PenCapStyle.FlatCap))
        painter.drawLine(QPointF(start, y), QPointF(end - TIP + 1, y))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink)
        half = 3.5 + thickness / 2
        painter.drawPolygon(
            [QPointF(end, y), QPointF(end - TIP, y - half), QPointF(end - TIP, y + half)]
        )
        painter.setPen(QPen(ink, 1.5))
        painter.setBrush(colour("card"))
        painter.drawEllipse(QPointF(start, y), 3.5, 3.5)
        pill = self.pill(number)
        fill_rounded(painter, pill, "text" if is_marked else "card")
        outline(painter, pill, "text" if is_lit else self.data.ink)
        draw_text(painter, pill, arrow.name, "card" if is_marked else "text", Face.TINY, CENTRE)
