"""The base of the chart widgets that leave their layout and painting to a figure."""

from typing import Generic, TypeVar

from PySide6.QtCore import QEvent
from PySide6.QtGui import QResizeEvent

from headscope.widgets.controls.canvas import Canvas

DataT = TypeVar("DataT")
FigureT = TypeVar("FigureT")


class FigureCanvas(Canvas, Generic[DataT, FigureT]):
    """A Canvas that holds a chart's data and the figure that is laid out from it.

    The figure is built when it is first needed, and cached until the data, the size or the theme
    changes. A subclass implements `build_figure` and `paint`.
    """

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__(name, tooltip)
        self.data: DataT | None = None
        self._figure: FigureT | None = None

    def build_figure(self, data: DataT) -> FigureT:
        """Lays out the data for the widget's current size."""
        raise NotImplementedError

    @property
    def figure(self) -> FigureT:
        assert self.data is not None
        if self._figure is None:
            self._figure = self.build_figure(self.data)
        return self._figure

    def set_data(self, data: DataT | None) -> None:
        self.data = data
        self._figure = None
        self.refresh()

    def is_empty(self) -> bool:
        return self.data is None

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._figure = None
        self.refresh()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange:  # a figure may hold the theme's colours
            self._figure = None
