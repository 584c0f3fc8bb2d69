"""Dims a widget whose numbers are out of date."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from headscope.widgets.base.theme import colour
from headscope.widgets.controls.canvas import Canvas

OPACITY = 0.72
CLICKS = QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick, QEvent.Type.ContextMenu
TABS = Qt.Key.Key_Tab, Qt.Key.Key_Backtab


class Veil(QWidget):
    """A translucent cover that dims a widget, and can block its clicks and keys."""

    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self._over = over
        self._blocks = False
        self._watched: list[QWidget] = []
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)

    def set(self, *, blocks: bool, dims: bool) -> None:
        """Sets whether the veil stops clicks and keys, and whether it can be seen."""
        if not self._watched:
            over = self._over
            canvases = [over] if isinstance(over, Canvas) else over.findChildren(Canvas)
            self._watched = [over, *canvases, *(each.viewport() for each in canvases)]
            for each in self._watched:
                each.installEventFilter(self)
            self.setGeometry(over.rect())
            self.raise_()
        self._blocks = blocks
        self.setVisible(dims)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, not blocks)

    def lift(self) -> None:
        """Puts the veil away until it is set again. Deleting it would repaint all under it."""
        while self._watched:
            self._watched.pop().removeEventFilter(self)
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and watched is self._over:
            self.setGeometry(self._over.rect())
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self._blocks and isinstance(watched, Canvas) and event.key() not in TABS
        return self._blocks and event.type() in CLICKS

    def paintEvent(self, event: QPaintEvent) -> None:
        haze = QColor(colour("card"))
        haze.setAlphaF(OPACITY)
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), haze)
