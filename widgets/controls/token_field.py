"""A field for one token. A space is part of a token, so this shows it."""

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit

from headscope.widgets.base.theme import colour
from headscope.widgets.controls.buttons import with_help

EXTRA_WORD_SPACING = 4  # pixels, to make room for the dot


class TokenField(QLineEdit):
    """A one-line field for a token, which draws a dot in each space."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        with_help(self, name, tip)
        font = self.font()
        font.setWordSpacing(EXTRA_WORD_SPACING)
        self.setFont(font)
        self.setMaxLength(2000)

    def show_text(self, text: str) -> None:
        if text != self.text():
            self.setText(text)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        text = self.text()
        advance = self.fontMetrics().horizontalAdvance
        cursor = self.cursorRect()
        left = cursor.center().x() + 1 - advance(text[: self.cursorPosition()])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colour("attention"))
            painter.setBrush(colour("attention"))
            for index, character in enumerate(text):
                if character == " ":
                    middle = (advance(text[:index]) + advance(text[: index + 1])) / 2
                    painter.drawEllipse(QPointF(left + middle, self.height() / 2), 1.2, 1.2)
