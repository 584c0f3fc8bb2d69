"""Labels. None of them ever reads its text as markup."""

from typing import Literal, TypeAlias

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QHelpEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QLabel,
    QSizePolicy,
    QToolTip,
)

from headscope.language import translated
from headscope.widgets.base.bidi import isolated
from headscope.widgets.base.glossary import definitions_in
from headscope.widgets.controls.buttons import plain_tip

Look: TypeAlias = Literal[
    "plain", "headline", "finding", "title", "large", "muted", "note", "warning", "action",
    "query", "key", "value",
]  # fmt: skip


class PlainLabel(QLabel):
    """A plain-text label at its natural size. Its tooltip explains any glossary terms in it."""

    def __init__(self, text: str = "", look: Look = "plain") -> None:
        super().__init__(translated(text))
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("look", look)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def setText(self, text: str) -> None:
        super().setText(translated(text))

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QHelpEvent)
            and event.type() == QEvent.Type.ToolTip
            and not self.toolTip()
        ):
            QToolTip.showText(event.globalPos(), plain_tip(self.help()), self)
            return True
        return super().event(event)

    def help(self) -> str:
        return definitions_in(self.text())


class Label(PlainLabel):
    """A label that wraps. It can reserve some lines, so its neighbours stay put as it changes.

    It sets its own height, because splitters ignore a height that depends on the width.
    """

    def __init__(self, text: str = "", look: Look = "plain", lines: int = 1) -> None:
        self._reserved_lines = lines
        super().__init__(text, look)
        self.setWordWrap(True)
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def reserve(self, lines: int) -> None:
        if lines != self._reserved_lines:
            self._reserved_lines = lines
            self._fit_height()

    def hasHeightForWidth(self) -> bool:
        return False

    def setText(self, text: str) -> None:
        text = isolated(translated(text))
        if text != self.text():
            super().setText(text)
            self._fit_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_height()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._fit_height()

    def _fit_height(self) -> None:
        metrics = self.fontMetrics()
        bounds = QRect(0, 0, max(self.width(), 100), 0)
        text_height = metrics.boundingRect(bounds, Qt.TextFlag.TextWordWrap, self.text()).height()
        self.setFixedHeight(max(text_height, self._reserved_lines * metrics.lineSpacing()) + 1)


class ElidedLabel(PlainLabel):
    """A one-line label that takes the width it is given, and elides its text to fit.

    Changing it never moves its neighbours, so it is cheap to change at every keystroke.
    """

    def __init__(self, text: str = "", look: Look = "plain", *, right: bool = False) -> None:
        super().__init__("Ag", look)  # which gives the line its height
        self._text = translated(text)
        self.setContentsMargins(0, 1, 0, 1)  # a fallback font may reach a little lower
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        self.setAlignment(side | Qt.AlignmentFlag.AlignVCenter)

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        text = translated(text)
        if text != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.update()

    def help(self) -> str:
        full_text = "" if self.elided_text() == self._text else self._text
        return f"{full_text}\n{super().help()}".strip()

    def elided_text(self) -> str:
        return self.fontMetrics().elidedText(self._text, Qt.TextElideMode.ElideRight, self.width())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), isolated(self.elided_text()))
