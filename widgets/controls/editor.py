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
from headscope.widgets.base.sizes import apply_scaled, px
from headscope.widgets.base.theme import Role, colour
from headscope.widgets.controls.buttons import with_help

MAX_LINES = 3
LONG_WORD = re.compile(r"(?<![^ \n])[^ \n]{2000}")
HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)

Highlight: TypeAlias = tuple[tuple[int, int], Role]
"""The start and stop of a range of characters, and the colour behind them."""


def utf16_length(text: str) -> int:
    """Returns a text's length as Qt counts it, in UTF-16 code units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _utf8_length(text: str) -> int:
    return len(text.encode(errors="replace"))


class Editor(QPlainTextEdit):
    """A plain-text editor that grows to a few lines, and can highlight ranges of characters."""

    edited = Signal(str, int)  # the text, and the cursor's character index
    clicked = Signal(int)  # the character under the mouse; past the end, the text's length
    refused = Signal(int)  # the bytes that a paste would have brought the text to

    def __init__(self, name: str, max_bytes: int) -> None:
        super().__init__()
        with_help(self, name, tr("Type or paste any text. Every view follows each keystroke."))
        self.setPlaceholderText(tr("Type a sentence"))
        self.setTabChangesFocus(True)
        self.setUndoRedoEnabled(False)  # the window has one history for text and masks
        apply_scaled(self.document().setDocumentMargin, 4)
        self._max_bytes = max_bytes
        self.content = ""  # as last set or typed
        self._highlights: Sequence[Highlight] = ()
        self._is_setting_text = False
        self.textChanged.connect(self._on_text_changed)
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)
        self._fit_height()

    def text(self) -> str:
        """Returns the editor's text. Unlike `toPlainText`, this keeps no-break spaces."""
        return self.document().toRawText().replace("\u2029", "\n")

    def show_text(self, text: str, cursor: int | None = None) -> None:
        if text == self.content:
            return
        self.content = text
        self._is_setting_text = True
        self.clear()  # or the old text would be wrapped once more
        self._choose_wrap_mode(text)
        self.setPlainText(text)
        self._is_setting_text = False
        self.setTextCursor(self._cursor_at(len(text) if cursor is None else cursor))

    def show_tints(self, highlights: Sequence[Highlight]) -> None:
        if highlights or self._highlights:
            self._highlights = highlights
            self._apply_highlights()

    def _apply_highlights(self) -> None:
        """Highlights by extra selections, since character formats would count as an edit."""
        selections = []
        for (start, stop), role in self._highlights:
            if start >= 0:
                selection = QTextEdit.ExtraSelection()
                cursor = self._cursor_at(start)
                cursor.setPosition(self._cursor_at(stop).position(), cursor.MoveMode.KeepAnchor)
                selection.cursor = cursor
                selection.format.setBackground(colour(role))
                selections.append(selection)
        self.setExtraSelections(selections)

    def event(self, event: QEvent) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and isinstance(event, QKeyEvent) and any(map(event.matches, HISTORY_KEYS)):
            return False  # leaves undo and redo to the window's shortcuts
        return super().event(event)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.FontChange):
            self._apply_highlights()
            self._fit_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_height()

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
        is_left_of_cursor = event.position().x() < self.cursorRect(cursor).center().x()
        index = self._character_index(cursor)
        if is_left_of_cursor and not cursor.atBlockStart():
            index -= 1
        self.clicked.emit(index)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        has_file = any(url.isLocalFile() for url in source.urls())  # the window opens those
        return source.hasText() and not has_file

    def insertFromMimeData(self, source: QMimeData) -> None:
        pasted = source.text()
        replaced = self.textCursor().selectedText()
        new_size = _utf8_length(self.content) + _utf8_length(pasted) - _utf8_length(replaced)
        if new_size > self._max_bytes:
            self.refused.emit(new_size)
        else:
            self._choose_wrap_mode(self.content + pasted)
            self.insertPlainText(pasted)
            self.ensureCursorVisible()

    def _on_text_changed(self) -> None:
        if self._is_setting_text:
            return
        text = self.text()
        if text != self.content:
            self.content = text
            self._choose_wrap_mode(text)
            self.edited.emit(text, self._character_index(self.textCursor()))

    def _choose_wrap_mode(self, text: str) -> None:
        """Picks the wrap mode. Wrapping at words takes time quadratic in the longest word."""
        modes = QTextOption.WrapMode
        mode = modes.WrapAnywhere if LONG_WORD.search(text) else modes.WrapAtWordBoundaryOrAnywhere
        if mode != self.wordWrapMode():
            self.setWordWrapMode(mode)

    def _character_index(self, cursor: QTextCursor) -> int:
        before = self.content.encode("utf-16-le", "surrogatepass")[: 2 * cursor.position()]
        return len(before.decode("utf-16-le", "replace"))

    def _cursor_at(self, index: int) -> QTextCursor:
        cursor = QTextCursor(self.document())
        cursor.setPosition(
            min(utf16_length(self.content[:index]), self.document().characterCount() - 1)
        )
        return cursor

    def _fit_height(self) -> None:
        document = self.document()
        lines = int(document.documentLayout().documentSize().height())  # in lines, not pixels
        first_block = document.firstBlock().layout()
        line_height: float = self.fontMetrics().lineSpacing()
        if first_block.lineCount():
            # A script in a fallback font has taller lines than the editor's own font.
            line_height = max(line_height, first_block.lineAt(0).height())
        visible_lines = min(max(lines, 1), MAX_LINES)
        height = visible_lines * line_height + 2 * document.documentMargin() + px(4)
        self.setFixedHeight(round(height))
        policies = Qt.ScrollBarPolicy
        policy = policies.ScrollBarAsNeeded if lines > MAX_LINES else policies.ScrollBarAlwaysOff
        self.setVerticalScrollBarPolicy(policy)
