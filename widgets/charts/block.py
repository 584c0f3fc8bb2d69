"""The widget that shows the inside of one layer."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent

from headscope.language import tr
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.block_figure import BlockData, BlockFigure, BlockMarks
from headscope.widgets.charts.tall_canvas import TallCanvas


class Block(TallCanvas[BlockData, BlockFigure, BlockMarks]):
    """Shows each step of a layer, and lets the user choose a head among those side by side."""

    head_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__(tr("Inside the layer"), tr("Read it from the bottom up."), BlockMarks())
        self.background = "band"

    def build_figure(self, data: BlockData) -> BlockFigure:
        return BlockFigure(data, self.viewport_rect.size())

    def place_of(self, marks: BlockMarks) -> QRectF | None:
        if marks.step is None or not 0 <= marks.step < len(self.figure.data.cards):
            return None
        return self.figure.card_rect(marks.step)

    def least_size(self) -> QSize:
        return QSize(300, 140)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.data and event.button() == Qt.MouseButton.LeftButton:
            part = self.figure.part_at(unscaled(event.position()) + self.scroll_offset)
            if part is not None:
                self.head_chosen.emit(part)
