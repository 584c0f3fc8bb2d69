"""The picture of one link: both tokens' vectors, the query and key that match, and the value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter, QPen

from headscope.widgets.base.paint import CENTRE, LEFT, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.scales import Array
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.strips import CAPTION, Strips, limit_of

LABEL_WIDTH = 62
GAP = 10
TITLE_HEIGHT = 17
LINE_HEIGHT = 13  # of small print
MIN_ROW_HEIGHT = 28
MAX_ROW_HEIGHT = 46
ROW_GAP = 4
PILL_HEIGHT = 20
STEM = 6  # between the lower row and the pills
UNUSED_OPACITY = 0.4
TITLE_FACES = Face.BOLD, Face.SMALL_BOLD, Face.TINY
QUERY_ROW = 0
KEY_ROW = 1


class Stage(NamedTuple):
    """A column of the picture: one kind of vector, how it is made, and that of both tokens."""

    title: str
    steps: Sequence[str]  # that make it from an earlier column
    tip: str
    vectors: Sequence[Array]  # the query's token's, and the key's
    ink: Role = "text"
    names: Sequence[str] = ()  # of its dimensions


class Pill(NamedTuple):
    """A result under the columns, with small print on how it is computed."""

    text: str
    note: str
    tip: str


@dataclass(frozen=True, eq=False)
class LinkData:
    """All that the picture shows. Its last three stages are the query, the key and the value."""

    labels: tuple[str, str]  # of the query's token, and of the key's
    stages: Sequence[Stage]
    match: Pill
    carried: Pill


class LinkFigure:
    """Lays out and paints the picture at a width. Spare height goes to the vectors."""

    def __init__(self, data: LinkData, width: float, spare_height: float = 0) -> None:
        self.data = data
        self._pitch = (width - LABEL_WIDTH) / len(data.stages)
        self._recipes = [_wrapped(stage.steps, self._pitch - 4) for stage in data.stages]
        self._top = TITLE_HEIGHT + LINE_HEIGHT * max(map(len, self._recipes)) + 3
        self._row_height = min(MIN_ROW_HEIGHT + max(spare_height, 0) // 2, MAX_ROW_HEIGHT)
        if any(stage.names for stage in data.stages):
            self._row_height += CAPTION
        self._pill_top = self._top + 2 * self._row_height + ROW_GAP + STEM
        self.size = QSizeF(width, self._pill_top + PILL_HEIGHT + LINE_HEIGHT + 2)

    def cell_rect(self, row: int, column: int) -> QRectF:
        left = LABEL_WIDTH + column % len(self.data.stages) * self._pitch
        top = self._top + row * (self._row_height + ROW_GAP)
        return QRectF(round(left) + 0.5, top + 0.5, round(self._pitch - GAP), self._row_height)

    def describe(self, point: QPointF) -> str:
        for pill, rect in self._pills():
            if rect.adjusted(0, 0, 0, LINE_HEIGHT).contains(point):
                return pill.tip
        for column, stage in enumerate(self.data.stages):
            for row in (QUERY_ROW, KEY_ROW):
                rect = _inside(self.cell_rect(row, column))
                if rect.contains(point):
                    return _strip(stage, row).describe(0, point.x() - rect.x(), rect.width())
            if point.y() < self._top and rect.left() <= point.x() <= rect.right():
                return stage.tip
        return ""

    def paint(self, painter: QPainter) -> None:
        for row, label in enumerate(self.data.labels):
            cell = self.cell_rect(row, 0)
            rect = QRectF(0, cell.y(), LABEL_WIDTH - 4, cell.height())
            draw_text(painter, rect, label, "text", Face.BOLD)
        for column, stage in enumerate(self.data.stages):
            self._paint_stage(painter, column, stage)
        (match, match_rect), (carried, carried_rect) = self._pills()
        _paint_wire(painter, self.cell_rect(QUERY_ROW, -3), match_rect, "query", 0)
        _paint_wire(painter, self.cell_rect(KEY_ROW, -2), match_rect, "key", 0.75)
        _paint_wire(painter, self.cell_rect(KEY_ROW, -1), carried_rect, "value", 0.5)
        _paint_pill(painter, match, match_rect, "attention", 2 * self._pitch + GAP / 2)
        _paint_pill(painter, carried, carried_rect, "value", self._pitch)

    def _paint_stage(self, painter: QPainter, column: int, stage: Stage) -> None:
        left = self.cell_rect(0, column).left() + 3
        title = QRectF(left, 0, self._pitch - 4, TITLE_HEIGHT)
        _draw_fitting(painter, title, stage.title, stage.ink, TITLE_FACES, LEFT)
        for index, line in enumerate(self._recipes[column]):
            rect = QRectF(left, TITLE_HEIGHT + index * LINE_HEIGHT, self._pitch - 4, LINE_HEIGHT)
            draw_text(painter, rect, line, "muted", Face.SMALL)
        used_row = {"query": QUERY_ROW, "key": KEY_ROW, "value": KEY_ROW}.get(stage.ink)
        for row in (QUERY_ROW, KEY_ROW):
            cell = self.cell_rect(row, column)
            if row == used_row:
                fill_rounded(painter, cell, "band")
                outline(painter, cell, stage.ink)
            painter.setOpacity(1 if used_row in (None, row) else UNUSED_OPACITY)
            _strip(stage, row).paint(painter, range(1), [_inside(cell)])
            painter.setOpacity(1)

    def _pills(self) -> list[tuple[Pill, QRectF]]:
        query, key, value = (self.cell_rect(KEY_ROW, column) for column in (-3, -2, -1))
        match_width = text_width(self.data.match.text, Face.BOLD) + 24
        centre = (query.right() + key.left()) / 2
        match = QRectF(centre - match_width / 2, self._pill_top, match_width, PILL_HEIGHT)
        carried = QRectF(value.left(), self._pill_top, value.width(), PILL_HEIGHT)
        return [(self.data.match, match), (self.data.carried, carried)]


def _strip(stage: Stage, row: int) -> Strips:
    vector = stage.vectors[row]
    return Strips([vector], [limit_of(vector)], [stage.names], [stage.ink], bool(stage.names))


def _inside(cell: QRectF) -> QRectF:
    return cell.adjusted(4, 2, -4, -2)


def _wrapped(steps: Sequence[str], width: float) -> list[str]:
    """Joins the steps into as few lines as fit. A step that is too wide breaks at its spaces."""
    lines: list[str] = []
    for step in steps:
        parts = [step] if text_width(step, Face.SMALL) <= width else step.split()
        for index, part in enumerate(parts):
            joined = (" " if index else ", ").join([*lines[-1:], part])
            if lines and text_width(joined, Face.SMALL) <= width:
                lines[-1] = joined
            else:
                lines.append(part)
    return lines


def _draw_fitting(
    painter: QPainter, rect: QRectF, text: str, ink: Role, faces: Sequence[Face], align: float
) -> None:
    """Draws a text in the first of some faces in which it fits, or else in the last."""
    fitting = (face for face in faces if text_width(text, face) <= rect.width())
    draw_text(painter, rect, text, ink, next(fitting, faces[-1]), align)


def _paint_wire(painter: QPainter, cell: QRectF, pill: QRectF, ink: Role, along: float) -> None:
    """Draws a line down from a share of the way `along` a cell, and across to a pill."""
    x = cell.left() + along * cell.width()
    corner = QPointF(x, pill.center().y())
    painter.setPen(QPen(colour(ink), 1.5))
    painter.drawPolyline([QPointF(x, cell.bottom()), corner, pill.center()])


def _paint_pill(painter: QPainter, pill: Pill, rect: QRectF, ink: Role, note_width: float) -> None:
    fill_rounded(painter, rect, "card", PILL_HEIGHT / 2)
    tint = QColor(colour(ink))
    tint.setAlphaF(0.12)
    painter.setPen(QPen(colour(ink), 1))
    painter.setBrush(tint)
    painter.drawRoundedRect(rect, PILL_HEIGHT / 2, PILL_HEIGHT / 2)
    _draw_fitting(painter, rect.adjusted(3, 0, -3, 0), pill.text, ink, TITLE_FACES, CENTRE)
    note = QRectF(rect.center().x() - note_width / 2, rect.bottom() + 1, note_width, LINE_HEIGHT)
    _draw_fitting(painter, note, pill.note, "muted", (Face.SMALL, Face.TINY), CENTRE)
