"""The text editor. Its positions count characters, where Qt's count UTF-16 units."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from PySide6.QtCore import QEvent, QMimeData, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QResizeEvent,
    QTextCursor,
    QTextOption,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from headscope.language import tr
from headscope.widgets.base.sizes import px, sized
from headscope.widgets.base.theme import Role, colour
from headscope.widgets.controls.buttons import described

MOST_LINES = 3
LONG_WORD = re.compile(r"(?<![^ \n])[^ \n]{2000}")
HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)

Highlight: TypeAlias = tuple[tuple[int, int], Role]
"""Some characters, and the colour behind them."""


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Editor(QPlainTextEdit):
    """A plain-text editor that grows to a few lines, and can tint ranges of characters."""

    edited = Signal(str, int)  # the text, and the cursor's place in it
    clicked = Signal(int)  # the character under the mouse; past the end, the text's length
    refused = Signal(int)  # the bytes that a paste would have brought the text to

    def __init__(self, name: str, most_bytes: int) -> None:
        super().__init__()
        described(self, name, tr("Type or paste any text. Every view follows each keystroke."))
        self.setPlaceholderText(tr("Type a sentence"))
        self.setTabChangesFocus(True)
        self.setUndoRedoEnabled(False)  # the window has one history for text and masks
        sized(self.document().setDocumentMargin, 4)
        self._most_bytes = most_bytes
        self.content = ""  # as last set or typed
        self._tints: Sequence[Highlight] = ()
        self._setting = False
        self.textChanged.connect(self._changed)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self._fit()

    def text(self) -> str:
        """Returns the editor's text. Unlike `toPlainText`, this keeps no-break spaces."""
        return self.document().toRawText().replace("\u2029", "\n")

    def show_text(self, text: str, cursor: int | None = None) -> None:
        if text == self.content:
            return
        self.content = text
        self._setting = True
        self.clear()  # or the old text would be wrapped once more
        self._wrap(text)
        self.setPlainText(text)
        self._setting = False
        self.setTextCursor(self._cursor_at(len(text) if cursor is None else cursor))

    def show_tints(self, tints: Sequence[Highlight]) -> None:
        if tints or self._tints:
            self._tints = tints
            self._tint()

    def _tint(self) -> None:
        """Shows the tints as extra selections, since character formats would count as an edit."""
        selections = []
        for (start, stop), role in self._tints:
            if start >= 0:
                selection = QTextEdit.ExtraSelection()
                cursor = self._cursor_at(start)
                cursor.setPosition(self._cursor_at(stop).position(), cursor.MoveMode.KeepAnchor)
                selection.cursor = cursor
                selection.format.setBackground(colour(role))
                selections.append(selection)
        self.setExtraSelections(selections)

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and any(map(event.matches, HISTORY_KEYS)):
            return False
        return super().event(event)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.FontChange):
            self._tint()
            self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.InsertLineSeparator):
            self.insertPlainText("\n")  # not U+2028, which no one means to type
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = self.createStandardContextMenu()
        for action in menu.actions():
            action.setVisible(action.objectName() not in ("edit-undo", "edit-redo"))
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(event.globalPos())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() != Qt.MouseButton.LeftButton or self.textCursor().hasSelection():
            return
        # The cursor lands on the nearer side of a character, so step back if that was its end.
        cursor = self.textCursor()
        before = event.position().x() < self.cursorRect(cursor).center().x()
        place = self._place(cursor)
        self.clicked.emit(place - 1 if before and not cursor.atBlockStart() else place)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        dropped_file = any(url.isLocalFile() for url in source.urls())  # the window opens those
        return source.hasText() and not dropped_file

    def insertFromMimeData(self, source: QMimeData) -> None:
        parts = (self.content, source.text(), self.textCursor().selectedText())
        now, added, removed = (len(part.encode(errors="replace")) for part in parts)
        if now + added - removed > self._most_bytes:
            self.refused.emit(now + added - removed)
        else:
            self._wrap(self.content + source.text())
            self.insertPlainText(source.text())
            self.ensureCursorVisible()

    def _changed(self) -> None:
        if not self._setting and (text := self.text()) != self.content:
            self.content = text
            self._wrap(text)
            self.edited.emit(text, self._place(self.textCursor()))

    def _wrap(self, text: str) -> None:
        """Picks the wrap mode. Wrapping at words takes time by the square of the longest word."""
        modes = QTextOption.WrapMode
        mode = modes.WrapAnywhere if LONG_WORD.search(text) else modes.WrapAtWordBoundaryOrAnywhere
        if mode != self.wordWrapMode():
            self.setWordWrapMode(mode)

    def _place(self, cursor: QTextCursor) -> int:
        before = self.content.encode("utf-16-le", "surrogatepass")[: 2 * cursor.position()]
        return len(before.decode("utf-16-le", "replace"))

    def _cursor_at(self, place: int) -> QTextCursor:
        cursor = QTextCursor(self.document())
        cursor.setPosition(min(units(self.content[:place]), self.document().characterCount() - 1))
        return cursor

    def _fit(self) -> None:
        document = self.document()
        lines = int(document.documentLayout().documentSize().height())  # in lines, not pixels
        first = document.firstBlock().layout()
        # A script in a fallback font has taller lines than the editor's own font.
        line = max(
            self.fontMetrics().lineSpacing(), first.lineAt(0).height() if first.lineCount() else 0
        )
        height = min(max(lines, 1), MOST_LINES) * line + 2 * document.documentMargin() + px(4)
        self.setFixedHeight(round(height))
        policy = Qt.ScrollBarPolicy
        bar = policy.ScrollBarAsNeeded if lines > MOST_LINES else policy.ScrollBarAlwaysOff
        self.setVerticalScrollBarPolicy(bar)
