"""The legend that says what a chart's colours mean."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from headscope.language import tr
from headscope.widgets.base.paint import draw_legend, draw_word
from headscope.widgets.base.scales import Scale
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.canvas import Canvas

LINE_HEIGHT = 15


class Legend(Canvas):
    """A widget that shows a colour scale with a note."""

    def __init__(self) -> None:
        super().__init__(tr("Legend"), tr("What the colours mean"))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        apply_scaled(self.setMinimumWidth, 100)
        apply_scaled(self.setFixedHeight, LINE_HEIGHT)
        self.scale: Scale | None = None
        self.note = ""
        self._end_labels: tuple[str, str] | None = None

    def show_scale(
        self, scale: Scale | None, note: str = "", ends: tuple[str, str] | None = None
    ) -> None:
        if (scale, note, ends) != (self.scale, self.note, self._end_labels):
            self.scale = scale
            self.note = note
            self._end_labels = ends
            self.refresh()

    def paint(self, painter: QPainter) -> None:
        remaining = self.viewport_rect
        if self.scale:
            remaining = draw_legend(painter, remaining, self.scale, self._end_labels)
        draw_word(painter, remaining, self.note)
