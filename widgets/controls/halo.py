"""A ring around the part of the window to look at."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from headscope.widgets.base.paint import outline

MARGIN = 3


class Halo(QWidget):
    """A ring that is drawn around a target widget, and follows it as it moves."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.target: QWidget | None = None
        self._watched: list[QWidget] = []
        self.hide()

    def surround(self, target: QWidget | None) -> None:
        for widget in self._watched:
            widget.removeEventFilter(self)
        self.target = target
        self._watched = []
        # The target moves when any of its ancestors does, so those are watched too.
        ancestor = target
        while ancestor and ancestor is not self.parentWidget():
            self._watched.append(ancestor)
            ancestor.installEventFilter(self)
            ancestor = ancestor.parentWidget()
        self._follow_target()
        QTimer.singleShot(0, self, self._scroll_to_target)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        types = QEvent.Type
        if event.type() in (types.Move, types.Resize, types.Show, types.Hide):
            self._follow_target()
        if event.type() == types.Resize:
            QTimer.singleShot(0, self, self._scroll_to_target)
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            outline(painter, QRectF(self.rect()).adjusted(1, 1, -1, -1), "attention", 2)

    def _scroll_to_target(self) -> None:
        target = self.target
        if not target:
            return
        ancestor = target.parentWidget()
        while ancestor:
            if isinstance(ancestor, QScrollArea):
                ancestor.ensureWidgetVisible(target, 0, MARGIN)
            ancestor = ancestor.parentWidget()

    def _follow_target(self) -> None:
        target = self.target
        window = self.parentWidget()
        assert window
        self.setVisible(target is not None and target.isVisibleTo(window))
        if target:
            rect = QRect(target.mapTo(window, QPoint()), target.size())
            for ancestor in self._watched:  # one of them may have scrolled it partly out of sight
                rect &= QRect(ancestor.mapTo(window, QPoint()), ancestor.size())
            self.setGeometry(rect.adjusted(-MARGIN, -MARGIN, MARGIN, MARGIN))
            self.raise_()
