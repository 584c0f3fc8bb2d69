"""Dims a widget whose numbers are out of date."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from headscope.widgets.base.theme import colour
from headscope.widgets.controls.canvas import Canvas

OPACITY = 0.72
CLICK_EVENTS = (
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseButtonDblClick,
    QEvent.Type.ContextMenu,
)
TAB_KEYS = Qt.Key.Key_Tab, Qt.Key.Key_Backtab


class DimmingOverlay(QWidget):
    """A translucent cover that dims a widget, and can block its clicks and keys."""

    def __init__(self, target: QWidget) -> None:
        super().__init__(target)
        self._target = target
        self._blocks_input = False
        self._watched: list[QWidget] = []
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)

    def set(self, *, blocks: bool, dims: bool) -> None:
        """Sets whether the overlay blocks clicks and keys, and whether it is visible."""
        if not self._watched:
            target = self._target
            canvases = [target] if isinstance(target, Canvas) else target.findChildren(Canvas)
            self._watched = [target, *canvases, *(canvas.viewport() for canvas in canvases)]
            for widget in self._watched:
                widget.installEventFilter(self)
            self.setGeometry(target.rect())
            self.raise_()
        self._blocks_input = blocks
        self.setVisible(dims)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, not blocks)

    def lift(self) -> None:
        """Turns the overlay off but keeps it, since deleting it would repaint all under it."""
        while self._watched:
            self._watched.pop().removeEventFilter(self)
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and watched is self._target:
            self.setGeometry(self._target.rect())
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return (
                self._blocks_input and isinstance(watched, Canvas) and event.key() not in TAB_KEYS
            )
        return self._blocks_input and event.type() in CLICK_EVENTS

    def paintEvent(self, event: QPaintEvent) -> None:
        fill = QColor(colour("card"))
        fill.setAlphaF(OPACITY)
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), fill)
