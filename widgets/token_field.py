"""A field for one token. A space is part of a token, so this shows it."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit

from headscope.widgets.controls import described
from headscope.widgets.theme import colour

SPACE = 4  # pixels more than usual, to make room for the dot


class TokenField(QLineEdit):
    typed = Signal(str)

    def __init__(self, name: str, tip: str, spaced: Callable[[str], str]) -> None:
        """`spaced` gives a new word the space that it is likely to need. Backspace removes it."""
        super().__init__()
        described(self, name, tip)
        self._spaced, self._afresh = spaced, True
        font = self.font()
        font.setWordSpacing(SPACE)
        self.setFont(font)
        self.setMaxLength(200)
        self.textEdited.connect(self._edited)
        self.textChanged.connect(self._changed)

    def show_text(self, text: str) -> None:
        if text != self.text():
            self.setText(text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._afresh = self.selectedText() == self.text()  # so whatever comes replaces it all
        super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        text, advance, cursor = self.text(), self.fontMetrics().horizontalAdvance, self.cursorRect()
        left = cursor.center().x() + 1 - advance(text[: self.cursorPosition()])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colour("attention"))
            painter.setBrush(colour("attention"))
            for n in (n for n, character in enumerate(text) if character == " "):
                middle = (advance(text[:n]) + advance(text[: n + 1])) / 2
                painter.drawEllipse(QPointF(left + middle, self.height() / 2), 1.2, 1.2)

    def _changed(self, text: str) -> None:
        self._afresh = not text

    def _edited(self, text: str) -> None:
        if self._afresh:
            self.show_text(self._spaced(text))
        self.typed.emit(self.text())
