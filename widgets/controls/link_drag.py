"""Turns a drag on a link, in the grid or on an arc, into a weight."""

from PySide6.QtCore import QObject, QPoint, QPointF, Signal

PIXELS = 140  # of dragging, from a weight of 0 to 1
SLACK = 5  # pixels; a smaller move is still a click
STEP = 0.05  # of weight, for a key


class LinkDrag(QObject):
    """Follows one drag at a time. Up or to the right is more weight."""

    grabbed = Signal()
    dragged = Signal(int, int, float)  # the query, the key and the weight
    released = Signal()
    stepped = Signal(int, int, float)  # the same, from a key
    menu_wanted = Signal(int, int, QPoint)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.link: tuple[int, int] | None = None  # the one under the pressed button
        self.has_moved = False
        self._start = QPointF()
        self._weight = 0.0

    def press(self, link: tuple[int, int], weight: float, point: QPointF) -> None:
        self.release()
        self.link = link
        self._weight = weight
        self._start = point

    def move(self, point: QPointF) -> None:
        way = point - self._start
        if self.link and (self.has_moved or way.manhattanLength() > SLACK):
            if not self.has_moved:
                self.has_moved = True
                self.grabbed.emit()
            self.dragged.emit(*self.link, _weight(self._weight + (way.x() - way.y()) / PIXELS))

    def release(self) -> None:
        if self.has_moved:
            self.released.emit()
        self.link = None
        self.has_moved = False

    def step(self, link: tuple[int, int], weight: float, direction: int) -> None:
        self.stepped.emit(*link, _weight(weight + direction * STEP))


def _weight(wanted: float) -> float:
    return round(min(max(wanted, 0.0), 1.0), 2)
