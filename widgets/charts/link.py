"""The widget for the picture of one link."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QResizeEvent

from headscope.language import tr
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.figure_canvas import FigureCanvas
from headscope.widgets.charts.link_figure import LinkData, LinkFigure

EMPTY_HEIGHT = 134


class LinkPicture(FigureCanvas[LinkData, LinkFigure]):
    """Shows the vectors at both ends of a link. It is always as tall as its figure."""

    def __init__(self) -> None:
        self._spare_height = 0
        tip = tr("Each bar is a number. Up is positive, and down negative.")
        super().__init__(tr("The link's vectors"), tip)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        apply_scaled(self.setFixedHeight, EMPTY_HEIGHT)

    def build_figure(self, data: LinkData) -> LinkFigure:
        return LinkFigure(data, self.viewport_rect.width(), self._spare_height)

    def spread(self, pixels: int) -> None:
        """Gives the vectors some spare height."""
        self._spare_height = pixels
        self.show_link(self.data)

    def show_link(self, data: LinkData | None) -> None:
        self.set_data(data)
        if data:
            apply_scaled(self.setFixedHeight, int(self.figure.size.height()))

    def paint(self, painter: QPainter) -> None:
        self.figure.paint(painter)

    def tooltip_at(self, point: QPointF) -> str:
        return self.figure.describe(point)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_link(self.data)
