"""The base of the painted views: scrolling, hover text, the focus mark and the empty state."""

import math

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QScrollBar, QToolTip

from headscope.language import translated
from headscope.widgets.base.paint import outline
from headscope.widgets.base.sizes import px, scale, sized, unscaled
from headscope.widgets.base.theme import ROW, Face, Role, colour, font
from headscope.widgets.controls.buttons import described, plain_tip


class Canvas(QAbstractScrollArea):
    """A scrolling widget that a subclass paints, with hover text and a hint while it is empty."""

    hovered = Signal(object)  # what `item_at` gives for the point under the mouse

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        described(self, name, tip)
        self.hint = ""  # shown while there is nothing to paint
        self.background: Role = "card"
        self._under_mouse: object = None
        self._by_keyboard = False
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        sized(self.rescaled)

    # Methods for a subclass to override. Points and sizes are the viewport's, as at 100%.

    def least_size(self) -> QSize:
        return QSize(60, 60)

    def rescaled(self) -> None:
        """The window's scale has changed, and with it the room, even if the pixels have not."""
        QApplication.postEvent(self.viewport(), QResizeEvent(self.viewport().size(), QSize()))
        self.updateGeometry()

    def is_empty(self) -> bool:
        return False

    def header(self) -> int:
        """Returns the height of the header, which does not scroll."""
        return 0

    def row_step(self) -> int:
        """Returns how many pixels the view scrolls at a time, so that no row is ever cut."""
        return 1

    def overflow(self) -> QSizeF:
        """Returns how many pixels wider and taller the content is than the room for it."""
        return QSizeF(0, 0)

    def paint(self, painter: QPainter) -> None:
        raise NotImplementedError

    def item_at(self, point: QPointF) -> object:
        return None

    def describe(self, point: QPointF) -> str:
        """Returns the tooltip for a point: the exact number there, and what it is."""
        return ""

    # Helpers that every subclass inherits.

    @property
    def area(self) -> QRectF:
        return QRectF(QPointF(), QSizeF(self.viewport().size()) / scale())

    @property
    def extent(self) -> QSize:
        """The widget's whole size, with any scroll bars."""
        return QSize(int(self.width() / scale()), int(self.height() / scale()))

    @property
    def offset(self) -> QPointF:
        down = self.verticalScrollBar().value() * self.row_step()
        return QPointF(self.horizontalScrollBar().value(), down)

    @property
    def room(self) -> QRectF:
        """The part of the viewport that scrolls, cut to whole rows."""
        room = self.area.adjusted(0, self.header(), 0, 0)
        room.setHeight(max(1, room.height() // self.row_step()) * self.row_step())
        return room

    def refresh(self) -> None:
        extra = QSizeF(0, 0) if self.is_empty() else self.overflow()
        for bar, amount, page, unit in (
            (self.horizontalScrollBar(), extra.width(), self.area.width(), 1),
            (self.verticalScrollBar(), extra.height(), self.room.height(), self.row_step()),
        ):
            bar.setRange(0, max(0, math.ceil((amount - 0.01) / unit)))
            bar.setPageStep(int(page // unit))
            bar.setSingleStep(max(1, ROW // unit))
        self.viewport().update()

    def reveal(self, rect: QRectF, within: QRectF | None = None) -> None:
        """Scroll just enough to bring `rect` into the viewport, or into a part of it."""
        room = within or self.room
        unit = self.row_step()
        _nudge(self.horizontalScrollBar(), rect.left() - room.left(), rect.right() - room.right())
        above = rect.top() - room.top()
        below = rect.bottom() - room.bottom()
        _nudge(self.verticalScrollBar(), above / unit, below / unit)

    def offer_drag(self, is_offered: bool) -> None:
        """Shows by the mouse pointer whether what is under it can be dragged up and down."""
        shape = Qt.CursorShape.SizeVerCursor if is_offered else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(shape)

    def minimumSizeHint(self) -> QSize:
        return QSize(px(self.least_size().width()), px(self.least_size().height()))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), colour(self.background))
            painter.scale(scale(), scale())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.is_empty():
                painter.setPen(colour("muted"))
                painter.setFont(font(Face.BODY))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.area, flags, translated(self.hint))
            else:
                painter.save()
                self.paint(painter)
                painter.restore()
            if self._by_keyboard:
                outline(painter, self.area.adjusted(0.5, 0.5, -0.5, -0.5), "muted", dashed=True)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._by_keyboard = event.reason() != Qt.FocusReason.MouseFocusReason
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._by_keyboard = False
        self.viewport().update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover(None if self.is_empty() else self.item_at(unscaled(event.position())))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._hover(None)
        elif isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = "" if self.is_empty() else self.describe(unscaled(QPointF(event.pos())))
            QToolTip.showText(event.globalPos(), plain_tip(text) or self.toolTip(), self)
            return True
        return super().viewportEvent(event)

    def _hover(self, item: object) -> None:
        if item != self._under_mouse:
            self._under_mouse = item
            self.hovered.emit(item)


def _nudge(bar: QScrollBar, before: float, after: float) -> None:
    if before < 0:
        bar.setValue(bar.value() + math.floor(before))
    elif after > 0:
        bar.setValue(bar.value() + math.ceil(min(before, after)))
