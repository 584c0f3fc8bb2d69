"""The legend that says what a chart's colours mean."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from headscope.language import tr
from headscope.widgets.base import theme
from headscope.widgets.base.paint import draw_legend, draw_swatch, draw_word
from headscope.widgets.base.scales import Scale
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.canvas import Canvas

LINE_HEIGHT = 15
KINDS_PER_LINE = 3


class Legend(Canvas):
    """A widget that shows a colour scale with a note, or a swatch for each kind."""

    def __init__(self) -> None:
        super().__init__(tr("Legend"), tr("What the colours mean"))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        apply_scaled(self.setMinimumWidth, 100)
        apply_scaled(self.setFixedHeight, LINE_HEIGHT)
        self.scale: Scale | None = None
        self.note = ""
        self._end_labels: tuple[str, str] | None = None
        self._kinds: Sequence[str] = ()

    def show_scale(
        self, scale: Scale | None, note: str = "", ends: tuple[str, str] | None = None
    ) -> None:
        if (scale, note, ends, ()) != (self.scale, self.note, self._end_labels, self._kinds):
            self.scale = scale
            self.note = note
            self._end_labels = ends
            self._kinds = ()
            apply_scaled(self.setFixedHeight, LINE_HEIGHT)
            self.refresh()

    def show_kinds(self, kinds: Sequence[str]) -> None:
        self.scale = None
        self.note = ""
        self._kinds = kinds
        apply_scaled(self.setFixedHeight, LINE_HEIGHT * math.ceil(len(kinds) / KINDS_PER_LINE))
        self.refresh()

    def paint(self, painter: QPainter) -> None:
        width = self.viewport_rect.width() / KINDS_PER_LINE
        for n, kind in enumerate(self._kinds):
            line, column = divmod(n, KINDS_PER_LINE)
            cell = QRectF(column * width, line * LINE_HEIGHT, width, LINE_HEIGHT)
            draw_swatch(painter, cell, QColor(theme.current().kinds[n]), kind)
        remaining = self.viewport_rect
        if self.scale:
            remaining = draw_legend(painter, remaining, self.scale, self._end_labels)
        draw_word(painter, remaining, self.note)
