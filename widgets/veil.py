"""Dims a widget whose numbers are out of date."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from headscope.widgets.theme import colour

OPACITY = 0.72


class Veil(QWidget):
    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self._over = over
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setGeometry(over.rect())
        over.installEventFilter(self)
        self.show()

    def block(self, blocks: bool) -> None:
        """Whether clicks stop here."""
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, not blocks)

    def lift(self) -> None:
        self._over.removeEventFilter(self)
        self.hide()
        self.deleteLater()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.setGeometry(self._over.rect())
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        haze = QColor(colour("card"))
        haze.setAlphaF(OPACITY)
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), haze)
