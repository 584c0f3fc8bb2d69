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
from headscope.widgets.base.sizes import apply_scaled, px, scale, unscaled
from headscope.widgets.base.theme import ROW, Face, Role, colour, font
from headscope.widgets.controls.buttons import plain_tip, with_help


class Canvas(QAbstractScrollArea):
    """A scrolling widget that a subclass paints, with hover text and a placeholder while empty."""

    hovered = Signal(object)  # what `item_at` gives for the point under the mouse

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        with_help(self, name, tip)
        self.hint = ""  # shown while there is nothing to paint
        self.background: Role = "card"
        self._hovered_item: object = None
        self._has_keyboard_focus = False
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        apply_scaled(self.rescaled)

    # Methods for a subclass to override. Points and sizes are the viewport's, as at 100%.

    def least_size(self) -> QSize:
        return QSize(60, 60)

    def rescaled(self) -> None:
        """Lays out again at a new scale, which changes the unscaled size even with no resize."""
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
        """Returns how many pixels wider and taller the content is than the space for it."""
        return QSizeF(0, 0)

    def paint(self, painter: QPainter) -> None:
        raise NotImplementedError

    def item_at(self, point: QPointF) -> object:
        return None

    def tooltip_at(self, point: QPointF) -> str:
        """Returns the tooltip for a point: the exact number there, and what it is."""
        return ""

    # Helpers that every subclass inherits.

    @property
    def viewport_rect(self) -> QRectF:
        """The whole viewport, as at 100%."""
        return QRectF(QPointF(), QSizeF(self.viewport().size()) / scale())

    @property
    def extent(self) -> QSize:
        """The widget's whole size, with any scroll bars."""
        return QSize(int(self.width() / scale()), int(self.height() / scale()))

    @property
    def scroll_offset(self) -> QPointF:
        """How far the content is scrolled, in pixels."""
        y = self.verticalScrollBar().value() * self.row_step()
        return QPointF(self.horizontalScrollBar().value(), y)

    @property
    def room(self) -> QRectF:
        """The part of the viewport that scrolls, cut to whole rows."""
        rect = self.viewport_rect.adjusted(0, self.header(), 0, 0)
        rect.setHeight(max(1, rect.height() // self.row_step()) * self.row_step())
        return rect

    def refresh(self) -> None:
        """Fits the scroll bars to the content, and repaints."""
        overflow = QSizeF(0, 0) if self.is_empty() else self.overflow()
        for bar, excess, page, step in (
            (self.horizontalScrollBar(), overflow.width(), self.viewport_rect.width(), 1),
            (self.verticalScrollBar(), overflow.height(), self.room.height(), self.row_step()),
        ):
            bar.setRange(0, max(0, math.ceil((excess - 0.01) / step)))
            bar.setPageStep(int(page // step))
            bar.setSingleStep(max(1, ROW // step))
        self.viewport().update()

    def reveal(self, rect: QRectF, within: QRectF | None = None) -> None:
        """Scrolls just enough to bring `rect` into the viewport, or into a part of it."""
        bounds = within or self.room
        step = self.row_step()
        left = rect.left() - bounds.left()
        right = rect.right() - bounds.right()
        _scroll_into_view(self.horizontalScrollBar(), left, right)
        top = rect.top() - bounds.top()
        bottom = rect.bottom() - bounds.bottom()
        _scroll_into_view(self.verticalScrollBar(), top / step, bottom / step)

    def offer_drag(self, can_drag: bool) -> None:
        """Shows by the mouse pointer whether what is under it can be dragged up and down."""
        shape = Qt.CursorShape.SizeVerCursor if can_drag else Qt.CursorShape.ArrowCursor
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
                painter.drawText(self.viewport_rect, flags, translated(self.hint))
            else:
                painter.save()
                self.paint(painter)
                painter.restore()
            if self._has_keyboard_focus:
                outline(
                    painter, self.viewport_rect.adjusted(0.5, 0.5, -0.5, -0.5), "muted", dashed=True
                )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._has_keyboard_focus = event.reason() != Qt.FocusReason.MouseFocusReason
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._has_keyboard_focus = False
        self.viewport().update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_hovered(None if self.is_empty() else self.item_at(unscaled(event.position())))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._set_hovered(None)
        elif isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = "" if self.is_empty() else self.tooltip_at(unscaled(QPointF(event.pos())))
            QToolTip.showText(event.globalPos(), plain_tip(text) or self.toolTip(), self)
            return True
        return super().viewportEvent(event)

    def _set_hovered(self, item: object) -> None:
        if item != self._hovered_item:
            self._hovered_item = item
            self.hovered.emit(item)


def _scroll_into_view(bar: QScrollBar, start_offset: float, end_offset: float) -> None:
    """Scrolls to an item, given how far its start and its end are past those of the view.

    If the item is too large to fit, its start stays in view.
    """
    if start_offset < 0:
        bar.setValue(bar.value() + math.floor(start_offset))
    elif end_offset > 0:
        bar.setValue(bar.value() + math.ceil(min(start_offset, end_offset)))
