"""Turns a drag on a link, in the grid or on an arc, into a weight."""

from PySide6.QtCore import QObject, QPoint, QPointF, Signal

FULL_DRAG_PIXELS = 140  # the drag that takes a weight from 0 to 1
SLACK = 5  # pixels; a smaller move is still a click
KEY_STEP = 0.05  # how much a key press changes the weight


class LinkDrag(QObject):
    """Follows one drag at a time. Up or to the right is more weight."""

    grabbed = Signal()
    dragged = Signal(int, int, float)  # the query, the key and the weight
    released = Signal()
    stepped = Signal(int, int, float)  # the same, from a key press
    menu_wanted = Signal(int, int, QPoint)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.link: tuple[int, int] | None = None  # the (query, key) that the mouse was pressed on
        self.has_moved = False
        self._start_point = QPointF()
        self._start_weight = 0.0

    def press(self, link: tuple[int, int], weight: float, point: QPointF) -> None:
        self.release()
        self.link = link
        self._start_weight = weight
        self._start_point = point

    def move(self, point: QPointF) -> None:
        delta = point - self._start_point
        if self.link and (self.has_moved or delta.manhattanLength() > SLACK):
            if not self.has_moved:
                self.has_moved = True
                self.grabbed.emit()
            weight = self._start_weight + (delta.x() - delta.y()) / FULL_DRAG_PIXELS
            self.dragged.emit(*self.link, _clamp_weight(weight))

    def release(self) -> None:
        if self.has_moved:
            self.released.emit()
        self.link = None
        self.has_moved = False

    def step(self, link: tuple[int, int], weight: float, direction: int) -> None:
        self.stepped.emit(*link, _clamp_weight(weight + direction * KEY_STEP))


def _clamp_weight(weight: float) -> float:
    return round(min(max(weight, 0.0), 1.0), 2)
