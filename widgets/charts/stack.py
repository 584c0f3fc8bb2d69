"""The widget that shows one token's way up the model."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent

from headscope.language import tr
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.stack_figure import StackData, StackFigure, StackMarks
from headscope.widgets.charts.tall_canvas import TallCanvas

JOINT = 14  # the line to the open layer's inside
ARROWS = {
    Qt.Key.Key_Up: (1, 0),
    Qt.Key.Key_Down: (-1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}


class Stack(TallCanvas[StackData, StackFigure, StackMarks]):
    """Shows every layer at once, and lets the user choose, follow or mask a part of one."""

    chosen = Signal(object)  # a head, which opens its layer
    followed = Signal(object)
    mask_toggled = Signal(object)  # a head or an MLP

    def __init__(self) -> None:
        super().__init__(
            tr("Layers"),
            tr(
                "Click a layer, or use the arrow keys, to open it. Double-click a head, or press "
                "Enter, to see it step by step. Right-click or M switches it off."
            ),
            StackMarks(),
        )

    def build_figure(self, data: StackData) -> StackFigure:
        return StackFigure(data, self.viewport_rect.size(), JOINT)

    def place_of(self, marks: StackMarks) -> QRectF | None:
        return self.figure.row(marks.chosen[0]) if marks.chosen else None

    def least_size(self) -> QSize:
        return QSize(380, 160)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position()) + self.scroll_offset
        if not (self.data and self.marks.chosen):
            return
        cell = self.figure.cell_at(point)
        is_head = cell is not None and cell[1] < self.data.n_heads
        if cell and event.button() == Qt.MouseButton.RightButton:
            self.mask_toggled.emit(cell)
        elif is_head and event.type() == QMouseEvent.Type.MouseButtonDblClick:
            self.followed.emit(cell)
        elif (layer := self.figure.layer_at(point)) is not None:
            self.chosen.emit(cell if is_head else (layer, self.marks.chosen[1]))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        chosen = self.marks.chosen
        if not (self.data and chosen):
            super().keyPressEvent(event)
        elif key in ARROWS:
            ends = self.figure.n_layers - 1, self.data.n_heads - 1
            moves = zip(chosen, ARROWS[key], ends, strict=True)
            self.chosen.emit(tuple(min(max(at + step, 0), end) for at, step, end in moves))
        elif key == Qt.Key.Key_M:
            self.mask_toggled.emit(chosen)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.followed.emit(chosen)
        else:
            super().keyPressEvent(event)
