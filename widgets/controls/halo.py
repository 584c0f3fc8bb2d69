"""A ring around the part of the window to look at."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from headscope.widgets.base.paint import outline

ROOM = 3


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
        while (
            target and target is not self.parentWidget()
        ):  # the target moves when any of its ancestors does
            self._watched.append(target)
            target.installEventFilter(self)
            target = target.parentWidget()
        self._place()
        QTimer.singleShot(0, self, self._reveal)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kinds = QEvent.Type
        if event.type() in (kinds.Move, kinds.Resize, kinds.Show, kinds.Hide):
            self._place()
        if event.type() == kinds.Resize:
            QTimer.singleShot(0, self, self._reveal)
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            outline(painter, QRectF(self.rect()).adjusted(1, 1, -1, -1), "attention", 2)

    def _reveal(self) -> None:
        ancestor = self.target
        while self.target and ancestor and (ancestor := ancestor.parentWidget()):
            if isinstance(ancestor, QScrollArea):
                ancestor.ensureWidgetVisible(self.target, 0, ROOM)

    def _place(self) -> None:
        target = self.target
        window = self.parentWidget()
        assert window
        self.setVisible(target is not None and target.isVisibleTo(window))
        if target:
            rect = QRect(target.mapTo(window, QPoint()), target.size())
            for ancestor in self._watched:  # one of them may have scrolled it partly out of sight
                rect &= QRect(ancestor.mapTo(window, QPoint()), ancestor.size())
            self.setGeometry(rect.adjusted(-ROOM, -ROOM, ROOM, ROOM))
            self.raise_()
