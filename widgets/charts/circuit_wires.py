"""Routes a wire between two boxes around the other boxes, so it cannot seem to end at them."""

from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

CLEARANCE = 3.0  # pixels between a wire's middle and a box that it passes
N_SAMPLES = 24  # points of a curve that are tested against the boxes
SWING = 12.0  # how far a wire swings out, to come back to a box in its own column


def wire_path(start: QPointF, end: QPointF, boxes: Sequence[QRectF]) -> QPainterPath:
    """Returns a wire's curve. If a box is in the way, it runs flat through the nearest gap."""
    path = QPainterPath(start)
    if end.x() < start.x():
        column = [box for box in boxes if end.x() < box.center().x() < start.x()]
        y = _nearest_gap((start.y() + end.y()) / 2, column)
        swing = QPointF(SWING, 0)
        gap_start = QPointF(start.x(), y)
        gap_end = QPointF(end.x(), y)
        path.cubicTo(start + swing, gap_start + swing, gap_start)
        path.lineTo(gap_end)
        path.cubicTo(gap_end - swing, end - swing, end)
        return path
    bend = QPointF((end.x() - start.x()) / 2, 0)
    path.cubicTo(start + bend, end - bend, end)
    samples = [path.pointAtPercent(n / N_SAMPLES) for n in range(N_SAMPLES + 1)]
    boxes_between = (box for box in boxes if start.x() < box.left() and box.right() < end.x())
    for box in boxes_between:
        padded = box.adjusted(0, 1 - CLEARANCE, 0, CLEARANCE - 1)
        if any(
            padded.intersects(QRectF(a, b).normalized().adjusted(0, 0, 0, 0.1))
            for a, b in pairwise(samples)
        ):
            direct_y = min(samples, key=lambda point: abs(point.x() - box.center().x())).y()
            y = _nearest_gap(direct_y, [other for other in boxes if other.left() == box.left()])
            path = wire_path(start, QPointF(box.left(), y), boxes)
            path.connectPath(wire_path(QPointF(box.right(), y), end, boxes))
            break
    return path


def _nearest_gap(y: float, column: Sequence[QRectF]) -> float:
    """Returns the height nearest to `y` at which a wire clears all the boxes of a column."""
    edges = (edge for box in column for edge in (box.top() - CLEARANCE, box.bottom() + CLEARANCE))
    margin = CLEARANCE - 0.1
    clear_ys = (
        candidate
        for candidate in (y, *edges)
        if not any(box.top() - margin < candidate < box.bottom() + margin for box in column)
    )
    return min(clear_ys, key=lambda candidate: abs(candidate - y))
