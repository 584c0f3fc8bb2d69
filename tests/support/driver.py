"""Drives the real window with clicks and keys, and checks what it shows."""

import os
import time

from PySide6.QtCore import QEvent, QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import (
    QAction,
    QDragEnterEvent,
    QDropEvent,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QTextDocument,
)
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.mask_form import MaskForm
from headscope.explorer.registry import Pane
from headscope.explorer.views.steps.choices import with_fold
from headscope.language import LANGUAGES, current_language
from headscope.widgets.base.sizes import scale
from headscope.widgets.controls.dimming import DimmingOverlay
from support.english import english_of
from support.panel_checks import check_numbers

LEFT = Qt.MouseButton.LeftButton
RIGHT = Qt.MouseButton.RightButton
PLAIN = Qt.KeyboardModifier.NoModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier
PATIENCE = int(os.environ.get("TEST_PATIENCE", "180"))  # seconds for the window to answer


class Driver:
    def __init__(self, window, qtbot):
        self.window = window
        self.qtbot = qtbot
        self.expected_faults = 0
        self._find_parts()

    def _find_parts(self):
        window = self.window
        self.store = window.store
        self.editor = window.text.editor
        self.ribbon = window.text.ribbon
        self.grid = window.grid.grid
        self.wall = window.heads.all.wall
        self.card = window.heads.card
        self.notices = window.notices
        self.editors = window.text.editors

    def speak(self, code):
        """Chooses a language in the menu, which builds every panel anew."""
        menu = self.action("Language").menu()
        menu.actions()[["", *LANGUAGES].index(code)].trigger()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        self._find_parts()
        return self

    @property
    def view(self):
        return self.window.views.views[self.store.state.view]

    @property
    def fields(self):
        return self.window.views.question.fields

    @property
    def error(self):
        return self.notices.error.label.text() if self.notices.error.isVisible() else ""

    def activate(self):
        self.window.activateWindow()
        self.wait(lambda: self.window.isActiveWindow() or QApplication.activeModalWidget())
        return self

    def close(self):
        self.window.close()
        self.window.deleteLater()

    def wait(self, condition):
        """qtbot's own looks only every 10 ms, which over all the tests comes to minutes."""
        deadline = time.monotonic() + PATIENCE
        tick = QTimer(interval=10)
        tick.start()
        while not condition():
            assert time.monotonic() < deadline, "the window hangs"
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def settle(self):
        """A last Frame may itself change the State, as a trained model's chooses its head."""
        self.wait(lambda: self.window.session.is_settled)
        QApplication.processEvents()
        return self if self.window.session.is_settled else self.settle()

    def type(self, text, widget=None):
        (widget := widget or self.editor).setFocus()
        for character in text:
            key = Qt.Key.Key_Return if character == "\n" else Qt.Key.Key_unknown
            QApplication.sendEvent(widget, QKeyEvent(QEvent.Type.KeyPress, key, PLAIN, character))
        return self

    def paste(self, text):
        QApplication.clipboard().setText(text)
        return self.press("Ctrl+V", self.editor)

    def replace_text(self, text):
        self.press("Ctrl+A", self.editor)
        return (self.paste(text) if text else self.press("Del")).settle()

    def press(self, keys, widget=None):
        if widget:
            widget.setFocus()
        QTest.keySequence(self.window.focusWidget(), QKeySequence(keys))
        return self

    def click(self, widget, point=None, button=LEFT, modifier=PLAIN):
        if point is None:
            QTest.mouseClick(widget, button, modifier)
        else:
            QTest.mouseClick(
                widget.viewport(), button, modifier, (QPointF(point) * scale()).toPoint()
            )
        return self

    def token_point(self, token):
        return self.ribbon.figure.chip(token).center() - self.ribbon.scroll_offset

    def click_token(self, token, button=LEFT):
        return self.click(self.ribbon, self.token_point(token), button)

    def click_head(self, head, button=LEFT, modifier=PLAIN):
        """In a view without the wall, it sends the signal that a click on the wall would."""
        if Pane.HEADS not in self.store.state.view.panes:
            (self.wall.chosen if button == LEFT else self.wall.mask_toggled).emit(head)
            return self
        return self.click(self.wall, self.wall.tile(head).center(), button, modifier)

    def click_row(self, table, row, button=LEFT):
        return self.click(table, table.row_rect(row).center(), button)

    def drag(self, widget, point, *moves, between=None, modifier=PLAIN):
        """Each move is from where the button went down. `between` is called after each."""
        target = widget.viewport() if hasattr(widget, "viewport") else widget
        places = [
            ((QPointF(point) + QPointF(*move)) * scale()).toPoint() for move in ((0, 0), *moves)
        ]
        QTest.mousePress(target, LEFT, modifier, places[0])
        for place in map(QPointF, places[1:]):
            none = Qt.MouseButton.NoButton
            everywhere = target.mapToGlobal(place)
            QApplication.sendEvent(
                target, QMouseEvent(QEvent.Type.MouseMove, place, everywhere, none, LEFT, modifier)
            )
            if between:
                between()
        QTest.mouseRelease(target, LEFT, modifier, places[-1])
        return self

    def cell_point(self, query, key):
        return self.grid.figure.cell_rect(query, key).center()

    @property
    def masks(self):
        return self.window.views.masks

    @property
    def listed(self):
        """The words of each row of the list of masks."""
        return [row.words.text() for row in self.masks.rows if row.isVisible()]

    @property
    def form(self):
        return next((x for x in self.children(MaskForm) if x.isVisible()), None)

    def pick(self, picker, *tokens):
        for n in tokens:
            self.click(picker, QPointF(picker.visualItemRect(picker.item(n)).center()) / scale())
        return self

    def hover(self, widget, point):
        where = QPointF(point) * scale()
        none = Qt.MouseButton.NoButton
        event = QMouseEvent(
            QEvent.Type.MouseMove, where, widget.mapToGlobal(where), none, none, PLAIN
        )
        QApplication.sendEvent(widget.viewport(), event)

    def tooltip(self, widget, point):
        """The text that the user would read."""
        where = (QPointF(point) * scale()).toPoint()
        event = QHelpEvent(QEvent.Type.ToolTip, where, widget.mapToGlobal(where))
        QApplication.sendEvent(widget.viewport(), event)
        document = QTextDocument()
        document.setHtml(QToolTip.text())
        return document.toPlainText()

    def let_layout_rest(self):
        """A new scale takes several rounds of events, as each label wraps and moves the rest."""
        seen = []
        while len(seen) < 3 or not seen[-1] == seen[-2] == seen[-3]:
            assert len(seen) < 50, "the layout never comes to rest"
            QTest.qWait(20)
            seen.append([each.geometry() for each in self.children(QWidget)])

    def children(self, kind):
        return self.window.findChildren(kind)

    def action(self, caption, parent=None, exact=False):
        actions = parent.findChildren(QAction) if parent else self.children(QAction)
        matches = str.__eq__ if exact else str.startswith
        names = (lambda text: [text]) if current_language() == "en" else english_of
        return next(
            action
            for action in actions
            if any(matches(x.replace("&", ""), caption) for x in names(action.text()))
        )

    def choose(self, caption, menu=None):
        if menu:
            menu.aboutToShow.emit()
        self.action(caption, menu).trigger()
        self.wait(lambda: self.window.session.exporter.is_idle)
        return self

    def unfold(self, *folds):
        for fold in folds:
            self.store.set(self.store.state.unfolding(fold))
        return self.settle()

    def arithmetic(self):
        self.store.set(with_fold(self.store.state, Fold.ARITHMETIC))
        return self.settle().view.arithmetic

    @property
    def said(self):
        """The view's headline, its detail and its statistics."""
        finding = self.view.finding
        return " ".join(x.text() for x in (finding.headline, finding.summary, finding.statistics))

    def open_view(self, view):
        self.click(self.window.rail.buttons[view.room])
        self.click(self.window.views.tabs.buttons[view.tab]).settle()
        if view.is_fold:
            self.click(self.view.folds.buttons[view]).settle()
        return self.view

    def drop(self, path):
        """On the editor, the one place that might take the path as text."""
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        point = self.editor.mapTo(self.window, self.editor.rect().center())
        handle = self.window.windowHandle()
        for kind in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(
                handle, kind(QPointF(point), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            )
        return self

    def check(self):
        """Once settled, the widgets hold what a fresh run of the State gives."""
        self.settle()
        state = self.store.shown
        frame = self.store.frame
        assert self.notices.faults == self.expected_faults
        assert frame.state == state
        assert frame is self.store.latest and not any(
            x.isVisible() for x in self.children(DimmingOverlay)
        )
        assert self.editor.text() == state.a.text
        assert self.editors.b.text() == (state.b.text if state.b else "")
        if frame.stopped - {Task.VIEW, Task.DOWNLOAD, Task.PASSAGES}:  # each has its own button
            return self.click(self.window.status.resume).check()
        check_numbers(self)
        return self
