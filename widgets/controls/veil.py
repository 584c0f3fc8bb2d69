"""Dims a widget whose numbers are out of date."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from headscope.widgets.base.theme import colour
from headscope.widgets.controls.canvas import Canvas

OPACITY = 0.72
TABS = Qt.Key.Key_Tab, Qt.Key.Key_Backtab


class Veil(QWidget):
    """A translucent cover that dims a widget, and can block its clicks and keys."""

    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self._over, self._blocks = over, False
        self._watched = [over, *over.findChildren(Canvas)]
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setGeometry(over.rect())
        for each in self._watched:
            each.installEventFilter(self)
        self.show()

    def block(self, blocks: bool) -> None:
        """Sets whether the veil stops clicks, and keys on their way to the canvases below."""
        self._blocks = blocks
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, not blocks)

    def lift(self) -> None:
        for each in self._watched:
            each.removeEventFilter(self)
        self.hide()
        self.deleteLater()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.setGeometry(self._over.rect())
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self._blocks and isinstance(watched, Canvas) and event.key() not in TABS
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        haze = QColor(colour("card"))
        haze.setAlphaF(OPACITY)
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), haze)
