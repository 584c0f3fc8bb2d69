"""The figure of the inside of one layer: a card for each step, from the bottom up."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter, QPen

from headscope.widgets.base.paint import (
    RIGHT,
    draw_plus,
    draw_text,
    fill_rounded,
    outline,
    text_width,
)
from headscope.widgets.base.scales import Array
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.stack_figure import NOT_REACHED_OPACITY
from headscope.widgets.charts.strips import Strips, limit_of

STREAM_X = 12
BRANCH_LEFT = 44  # of a card on a branch
SUM_LEFT = 28  # of one on the token's own way
WIRE_X = 70
LINE_HEIGHT = 14
MIN_STRIP_HEIGHT = 12
MAX_STRIP_HEIGHT = 40
PADDING = 3
GAP = 6
FOOTER_HEIGHT = 16
TEXT_HEIGHT = 2 * LINE_HEIGHT + 2 * PADDING


class Wiring(Enum):
    """Where a step's vector comes from."""

    BRANCH = auto()  # the token's vector, as it is by then
    BESIDE = auto()  # the same, in a branch that runs beside the one before
    NEXT = auto()  # the step before
    SUM = auto()  # the token's vector, with every open branch added


class Card(NamedTuple):
    """One step: what it is, a sentence on it, its shapes and its real vector."""

    title: str
    sentence: str
    shape: str
    vector: Array
    wiring: Wiring
    ink: Role = "text"
    n_parts: int = 1  # the vector is this many side by side


@dataclass(frozen=True, eq=False)
class BlockData:
    """All that the figure shows."""

    cards: Sequence[Card]
    origin: str  # says where the token's vector comes from


class BlockMarks(NamedTuple):
    """The chosen part of a vector that has several, and the step that is being followed."""

    part: int | None = None
    step: int | None = None  # later steps are faded; -1 is before them all


def least_height(n_cards: int) -> float:
    return n_cards * (TEXT_HEIGHT + MIN_STRIP_HEIGHT + GAP) + FOOTER_HEIGHT


class BlockFigure:
    """Fits the steps into its size. Spare height goes to the vectors."""

    def __init__(self, data: BlockData, size: QSizeF) -> None:
        self.data = data
        n_cards = len(data.cards)
        spare = max(size.height() - least_height(n_cards), 0) / n_cards
        self._card_height = TEXT_HEIGHT + min(MIN_STRIP_HEIGHT + spare, MAX_STRIP_HEIGHT)
        self._bottom = n_cards * (self._card_height + GAP)
        self.size = QSizeF(size.width(), self._bottom + FOOTER_HEIGHT)

    def card_rect(self, index: int) -> QRectF:
        left = SUM_LEFT if self.data.cards[index].wiring is Wiring.SUM else BRANCH_LEFT
        top = self._bottom - (index + 1) * (self._card_height + GAP) + 1
        return QRectF(left, top, self.size.width() - left - 2, self._card_height)

    def strip_rect(self, index: int) -> QRectF:
        return self.card_rect(index).adjusted(8, TEXT_HEIGHT - PADDING, -8, -PADDING)

    def part_at(self, point: QPointF) -> int | None:
        """Returns which part is at a point, of a vector that has several."""
        for index, card in enumerate(self.data.cards):
            strip = self.strip_rect(index)
            if card.n_parts > 1 and strip.contains(point):
                share = (point.x() - strip.x()) / strip.width()
                return min(int(share * card.n_parts), card.n_parts - 1)
        return None

    def describe(self, point: QPointF) -> str:
        for index, card in enumerate(self.data.cards):
            strip = self.strip_rect(index)
            if strip.contains(point):
                return _strip(card).describe(0, point.x() - strip.x(), strip.width())
            if self.card_rect(index).contains(point):
                return card.sentence
        return ""

    def paint(self, painter: QPainter, marks: BlockMarks) -> None:
        self._paint_wires(painter)
        for index in range(len(self.data.cards)):
            rect = self.card_rect(index)
            fill_rounded(painter, rect, "soft" if index == marks.step else "card", 5)
            is_reached = marks.step is None or index <= marks.step
            painter.setOpacity(1 if is_reached else NOT_REACHED_OPACITY)
            self._paint_card(painter, index, marks.part)
            painter.setOpacity(1)
            outline(painter, rect, "attention" if index == marks.step else "border")
        footer = QRectF(SUM_LEFT, self._bottom + 2, self.size.width() - SUM_LEFT, FOOTER_HEIGHT - 2)
        draw_text(painter, footer, self.data.origin, "muted", Face.SMALL)

    def _paint_wires(self, painter: QPainter) -> None:
        cards = self.data.cards
        painter.setPen(QPen(colour("muted"), 2))
        painter.drawLine(QPointF(STREAM_X, 0), QPointF(STREAM_X, self.size.height()))
        painter.setPen(QPen(colour("muted"), 1.2))
        pluses = []
        for index, card in enumerate(cards):
            rect = self.card_rect(index)
            y = rect.center().y()
            if card.wiring in (Wiring.BRANCH, Wiring.BESIDE):
                painter.drawLine(QPointF(STREAM_X, y + 8), QPointF(rect.left(), y + 8))
            elif card.wiring is Wiring.NEXT:
                painter.drawLine(
                    QPointF(WIRE_X, rect.bottom()), QPointF(WIRE_X, rect.bottom() + GAP)
                )
            else:
                pluses.append(QPointF(STREAM_X, y))
            if index + 1 < len(cards) and cards[index + 1].wiring in (Wiring.BESIDE, Wiring.SUM):
                self._paint_wire_to_sum(painter, index)
        for centre in pluses:
            draw_plus(painter, centre, 8)

    def _paint_wire_to_sum(self, painter: QPainter, index: int) -> None:
        """Leads a branch's last card to the plus."""
        cards = self.data.cards
        total = next(n for n in range(index, len(cards)) if cards[n].wiring is Wiring.SUM)
        start = self.card_rect(index)
        y = start.center().y() - 8
        x = STREAM_X + 11
        plus = QPointF(STREAM_X, self.card_rect(total).center().y())
        painter.drawPolyline(
            [QPointF(start.left(), y), QPointF(x, y), QPointF(x, plus.y() + 11), plus]
        )

    def _paint_card(self, painter: QPainter, index: int, chosen_part: int | None) -> None:
        card = self.data.cards[index]
        rect = self.card_rect(index)
        line = QRectF(rect.x() + 8, rect.y() + PADDING, rect.width() - 16, LINE_HEIGHT)
        title_rect = line.adjusted(0, 0, -text_width(card.shape, Face.SMALL) - 6, 0)
        draw_text(painter, title_rect, card.title, card.ink, Face.BOLD)
        draw_text(painter, line, card.shape, "muted", Face.SMALL, RIGHT)
        draw_text(painter, line.translated(0, LINE_HEIGHT), card.sentence, "muted", Face.SMALL)
        strip = self.strip_rect(index)
        _strip(card).paint(painter, range(1), [strip])
        if card.n_parts > 1:
            width = strip.width() / card.n_parts
            for part in range(1, card.n_parts):
                divider = QRectF(strip.x() + part * width - 0.5, strip.y(), 1, strip.height())
                painter.fillRect(divider, colour("border"))
            if chosen_part is not None:
                part_rect = QRectF(
                    strip.x() + chosen_part * width, strip.y(), width, strip.height()
                )
                outline(painter, part_rect, "text")


def _strip(card: Card) -> Strips:
    return Strips([card.vector], [limit_of(card.vector)], inks=[card.ink])
