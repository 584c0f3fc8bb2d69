"""The figure of one token's way up the model: a row for each layer, with layer 0 at the bottom."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter, QPen

from headscope.widgets.base.paint import (
    CENTRE,
    RIGHT,
    draw_badge,
    draw_legend,
    draw_plus,
    draw_text,
    fill_rounded,
    outline,
    text_width,
)
from headscope.widgets.base.scales import Array, Scale, fill_and_ink, format_signed
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.strips import Strips, limit_of

Cell: TypeAlias = tuple[int, int]
"""A layer, and a head or, one column further, its MLP."""

STREAM_X = 36
LEFT_MARGIN = 52
HEADER_HEIGHT = 18
EMBEDDING_HEIGHT = 24
FOOTER_HEIGHT = 16
MLP_WIDTH = 44
GUESS_WIDTH = 128
CHANCE_WIDTH = 34
NUMBER_WIDTH = 14  # of a head, over its column
GAP = 10
MIN_ROW_HEIGHT = 11
MAX_ROW_HEIGHT = 38
MAX_CELL_SIDE = 28
NOT_REACHED_OPACITY = 0.18


class GuessText(NamedTuple):
    """What a row says of the best guess after its layer."""

    word: str
    chance: str
    is_answer: bool
    tip: str


@dataclass(frozen=True, eq=False)
class StackData:
    """All that the figure shows."""

    effects: Array  # [layers, heads], and one more column if there are MLPs
    n_heads: int
    scale: Scale
    titles: tuple[str, str, str]  # over the heads, the MLPs and the guesses
    guesses: Sequence[GuessText]
    embedding_label: str
    embedding: Array
    legend: str
    describe: Callable[[Cell], str]


class StackMarks(NamedTuple):
    """What is chosen and masked, and how far up the way has been followed."""

    chosen: Cell | None = None
    badges: Mapping[Cell, str] = {}
    n_reached: int | None = None  # layers; by default all


def least_height(n_layers: int) -> float:
    return HEADER_HEIGHT + n_layers * MIN_ROW_HEIGHT + EMBEDDING_HEIGHT + FOOTER_HEIGHT


class StackFigure:
    """Fits every layer into its size."""

    def __init__(self, data: StackData, size: QSizeF, joint: float = 0) -> None:
        """`joint` is the length of a line from the open layer to whatever is on its right."""
        self.data = data
        self._joint = joint
        self.n_layers, self.n_columns = data.effects.shape
        spare = max(size.height() - least_height(self.n_layers), 0)
        self._row_height = min(MIN_ROW_HEIGHT + spare / self.n_layers, MAX_ROW_HEIGHT)
        self._bottom = HEADER_HEIGHT + self.n_layers * self._row_height
        mlp_width = MLP_WIDTH + GAP if self.n_columns > data.n_heads else 0
        room = size.width() - joint - LEFT_MARGIN - mlp_width - GAP - GUESS_WIDTH
        self._pitch = min(room / data.n_heads, MAX_CELL_SIDE + 3)
        self._heads_right = LEFT_MARGIN + max(data.n_heads * self._pitch, min(room, 170))
        self._guess_left = self._heads_right + mlp_width + GAP
        self.size = QSizeF(size.width(), self._bottom + EMBEDDING_HEIGHT + FOOTER_HEIGHT)

    def row(self, layer: int) -> QRectF:
        top = self._bottom - (layer + 1) * self._row_height
        return QRectF(1, top, self.size.width() - self._joint - 2, self._row_height)

    def cell(self, cell: Cell) -> QRectF:
        layer, column = cell
        height = min(self._row_height - 2, MAX_CELL_SIDE - 4)
        top = self.row(layer).center().y() - height / 2
        if column == self.data.n_heads:
            return QRectF(self._heads_right + GAP - 3, top, MLP_WIDTH, height)
        gap = min(3, self._pitch / 6)
        return QRectF(LEFT_MARGIN + column * self._pitch, top, self._pitch - gap, height)

    def layer_at(self, point: QPointF) -> int | None:
        return next((n for n in range(self.n_layers) if self.row(n).contains(point)), None)

    def cell_at(self, point: QPointF) -> Cell | None:
        if (layer := self.layer_at(point)) is None:
            return None
        cells = ((layer, column) for column in range(self.n_columns))
        return next(
            (x for x in cells if -1 <= point.x() - self.cell(x).x() <= self.cell(x).width() + 1),
            None,
        )

    def describe(self, point: QPointF) -> str:
        if cell := self.cell_at(point):
            return self.data.describe(cell)
        if (layer := self.layer_at(point)) is not None:
            return self.data.guesses[layer].tip
        strip = self._embedding_rect
        if strip.contains(point):
            return self._embedding_strip.describe(0, point.x() - strip.x(), strip.width())
        return ""

    def paint(self, painter: QPainter, marks: StackMarks) -> None:
        if marks.chosen:
            self._paint_open_row(painter, self.row(marks.chosen[0]))
        painter.setPen(QPen(colour("muted"), 2))
        top = QPointF(STREAM_X, HEADER_HEIGHT - 2)
        painter.drawLine(top, QPointF(STREAM_X, self._bottom + EMBEDDING_HEIGHT / 2))
        self._paint_titles(painter)
        for layer in range(self.n_layers):
            is_reached = marks.n_reached is None or layer < marks.n_reached
            painter.setOpacity(1 if is_reached else NOT_REACHED_OPACITY)
            self._paint_layer(painter, layer)
        painter.setOpacity(1)
        for cell, badge in marks.badges.items():
            if cell[0] < self.n_layers and cell[1] < self.n_columns:
                draw_badge(painter, self.cell(cell), badge)
        if marks.chosen:
            outline(painter, self.cell(marks.chosen).adjusted(-1, -1, 1, 1), "text", 1.5)
        self._paint_foot(painter)

    def _paint_open_row(self, painter: QPainter, row: QRectF) -> None:
        fill_rounded(painter, row, "band", 5)
        outline(painter, row, "attention")
        joint = QRectF(row.right(), round(row.center().y()) - 1, self._joint + 1, 2)
        if self._joint:
            painter.fillRect(joint, colour("attention"))

    def _paint_titles(self, painter: QPainter) -> None:
        heads, mlp, guesses = self.data.titles
        corner = QRectF(0, 0, LEFT_MARGIN - 2, HEADER_HEIGHT - 4)
        draw_text(painter, corner, heads, "muted", Face.SMALL, RIGHT)
        spans = [(guesses, self._guess_left, self.size.width())]
        if self.n_columns > self.data.n_heads:
            spans.append((mlp, self._heads_right + GAP, self._guess_left))
        for title, left, right in spans:
            rect = QRectF(left, 0, right - left, HEADER_HEIGHT - 4)
            draw_text(painter, rect, title, "muted", Face.SMALL)
        step = math.ceil(NUMBER_WIDTH / self._pitch)
        for head in range(0, self.data.n_heads, step):
            left = self.cell((0, head)).center().x() - NUMBER_WIDTH / 2
            rect = QRectF(left, 0, NUMBER_WIDTH, HEADER_HEIGHT - 4)
            draw_text(painter, rect, str(head), "muted", Face.TINY, CENTRE)

    def _paint_layer(self, painter: QPainter, layer: int) -> None:
        data = self.data
        row = self.row(layer)
        is_roomy = self._row_height >= 18
        number_rect = QRectF(0, row.y(), STREAM_X - 10, row.height())
        face = Face.SMALL if is_roomy else Face.TINY
        draw_text(painter, number_rect, f"L{layer}", "muted", face, RIGHT)
        draw_plus(painter, QPointF(STREAM_X, row.center().y()), min(7, row.height() / 2 - 1.5))
        for column, pixel in enumerate(data.scale.pixels(data.effects[layer]).tolist()):
            fill, ink = fill_and_ink(pixel)
            cell = self.cell((layer, column))
            fill_rounded(painter, cell, fill, min(4, cell.height() / 4))
            effect = float(data.effects[layer, column])
            # Strong cells have their number or their sign, so that colour is not the only signal.
            if column == data.n_heads:
                draw_text(painter, cell, format_signed(effect, 1), ink, Face.TINY, CENTRE)
            elif abs(effect) >= data.scale.limit / 4:
                draw_text(painter, cell, _cell_text(effect, cell.width()), ink, Face.TINY, CENTRE)

        guess = data.guesses[layer]
        plain, bold = (Face.BODY, Face.BOLD) if is_roomy else (Face.SMALL, Face.SMALL_BOLD)
        rect = QRectF(self._guess_left, row.y(), GUESS_WIDTH - 8, row.height())
        word_rect = rect.adjusted(0, 0, -CHANCE_WIDTH, 0)
        word_ink: Role = "text" if guess.chance else "muted"
        draw_text(painter, word_rect, guess.word, word_ink, bold if guess.is_answer else plain)
        draw_text(painter, rect, guess.chance, "text", plain, RIGHT)

    def _paint_foot(self, painter: QPainter) -> None:
        strip = self._embedding_rect
        label = QRectF(LEFT_MARGIN, strip.y(), strip.x() - LEFT_MARGIN - 4, strip.height())
        draw_text(painter, label, self.data.embedding_label, "text", Face.BOLD)
        self._embedding_strip.paint(painter, range(1), [strip])
        top = self._bottom + EMBEDDING_HEIGHT
        footer = QRectF(LEFT_MARGIN, top, self.size.width() - LEFT_MARGIN, FOOTER_HEIGHT)
        draw_text(
            painter,
            draw_legend(painter, footer, self.data.scale),
            self.data.legend,
            "muted",
            Face.SMALL,
        )

    @property
    def _embedding_rect(self) -> QRectF:
        right = self._guess_left + GUESS_WIDTH - 8
        left = min(LEFT_MARGIN + text_width(self.data.embedding_label, Face.BOLD) + GAP, right - 80)
        return QRectF(left, self._bottom + 3, right - left, EMBEDDING_HEIGHT - 6)

    @property
    def _embedding_strip(self) -> Strips:
        return Strips([self.data.embedding], [limit_of(self.data.embedding)])


def _cell_text(effect: float, width: float) -> str:
    """Returns an effect's number, or its sign where the number would not fit or would read 0."""
    number = format_signed(effect, 1)
    # By the widest digits, or a weak cell would have a number and a strong one not.
    if round(effect, 1) and text_width(re.sub(r"\d", "0", number), Face.TINY) <= width:
        return number
    return "+" if effect > 0 else "−"
