"""Routes a wire between two boxes around the other boxes, so it cannot seem to end at them."""

from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

CLEARANCE = 3.0  # pixels between a wire's middle and a box that it passes
SAMPLES = 24  # points of a curve that are tried against the boxes
TURN = 12.0  # how far a wire swings out, to come back to a box in its own column


def wire_path(start: QPointF, end: QPointF, boxes: Sequence[QRectF]) -> QPainterPath:
    """Returns a wire's curve. If a box is in the way, it runs level through the nearest gap."""
    path = QPainterPath(start)
    if end.x() < start.x():
        column = [box for box in boxes if end.x() < box.center().x() < start.x()]
        y = _gap_near((start.y() + end.y()) / 2, column)
        out = QPointF(TURN, 0)
        there = QPointF(start.x(), y)
        back = QPointF(end.x(), y)
        path.cubicTo(start + out, there + out, there)
        path.lineTo(back)
        path.cubicTo(back - out, end - out, end)
        return path
    bend = QPointF((end.x() - start.x()) / 2, 0)
    path.cubicTo(start + bend, end - bend, end)
    line = [path.pointAtPercent(n / SAMPLES) for n in range(SAMPLES + 1)]
    for box in (box for box in boxes if start.x() < box.left() and box.right() < end.x()):
        near = box.adjusted(0, 1 - CLEARANCE, 0, CLEARANCE - 1)
        if any(
            near.intersects(QRectF(a, b).normalized().adjusted(0, 0, 0, 0.1))
            for a, b in pairwise(line)
        ):
            direct = min(line, key=lambda point: abs(point.x() - box.center().x())).y()
            y = _gap_near(direct, [each for each in boxes if each.left() == box.left()])
            path = wire_path(start, QPointF(box.left(), y), boxes)
            path.connectPath(wire_path(QPointF(box.right(), y), end, boxes))
            break
    return path


def _gap_near(y: float, column: Sequence[QRectF]) -> float:
    edges = (edge for box in column for edge in (box.top() - CLEARANCE, box.bottom() + CLEARANCE))
    room = CLEARANCE - 0.1
    free = (
        each
        for each in (y, *edges)
        if not any(box.top() - room < each < box.bottom() + room for box in column)
    )
    return min(free, key=lambda each: abs(each - y))
