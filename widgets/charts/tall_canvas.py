"""The base of the charts whose figure has marks, and scrolls if it is too tall."""

from typing import Any, Generic, Protocol, TypeVar

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.widgets.charts.figure_canvas import DataT, FigureCanvas


class TallFigure(Protocol):
    """A figure that takes as much height as it needs."""

    size: QSizeF

    def paint(self, painter: QPainter, marks: Any) -> None: ...

    def describe(self, point: QPointF) -> str: ...


FigureT = TypeVar("FigureT", bound=TallFigure)
MarksT = TypeVar("MarksT")


class TallCanvas(FigureCanvas[DataT, FigureT], Generic[DataT, FigureT, MarksT]):
    """Paints a figure with its marks, and scrolls to the place that they mark."""

    def __init__(self, name: str, tooltip: str, marks: MarksT) -> None:
        super().__init__(name, tooltip)
        self.marks = marks

    def place_of(self, marks: MarksT) -> QRectF | None:
        """Returns the part of the figure that should be in view."""
        raise NotImplementedError

    def show_marks(self, marks: MarksT) -> None:
        before = self.marks
        self.marks = marks
        self.viewport().update()
        if self.data and (place := self.place_of(marks)) and place != self.place_of(before):
            self.reveal(place.translated(-self.scroll_offset))

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.figure.size.height() - self.viewport_rect.height())

    def paint(self, painter: QPainter) -> None:
        painter.translate(-self.scroll_offset)
        self.figure.paint(painter, self.marks)

    def tooltip_at(self, point: QPointF) -> str:
        return self.figure.describe(point + self.scroll_offset)
