"""Drives the real window with clicks and keys, and checks what it shows."""

from functools import cache

import numpy as np
import torch
from numpy.testing import assert_allclose
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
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
from PySide6.QtWidgets import QApplication, QToolTip

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import Pattern, Show
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import (
    ablation_effects,
    direct_effects,
    head_rules,
    load,
    logit_lens,
    patching_effects,
)
from headscope.models.core.scoring import Stage
from headscope.models.heads import Mode
from headscope.models.runs.model import run_work
from headscope.models.work import finish

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN, SHIFT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier

fresh_model = cache(load)


class Driver:
    def __init__(self, window, qtbot):
        self.window, self.qtbot, self.store = window, qtbot, window.store
        self.editor, self.ribbon = window.text.editor, window.text.ribbon
        self.grid, self.wall = window.grid.grid, window.heads.all.wall
        self.card, self.notices = window.heads.card, window.notices
        self.expected_faults = 0

    @property
    def view(self):
        return self.window.views.views[self.store.state.view]

    @property
    def error(self):
        return self.notices.error.label.text() if self.notices.error.isVisible() else ""

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=180_000)

    def settle(self):
        self.wait(lambda: self.window.session.is_settled)
        QApplication.processEvents()
        return self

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
            QTest.mouseClick(widget.viewport(), button, modifier, QPointF(point).toPoint())
        return self

    def token_point(self, token):
        return self.ribbon.figure.chip(token).center() - self.ribbon.offset

    def click_token(self, token, button=LEFT):
        return self.click(self.ribbon, self.token_point(token), button)

    def click_head(self, head, button=LEFT, modifier=PLAIN):
        return self.click(self.wall, self.wall.tile(head).center(), button, modifier)

    def click_row(self, table, row, button=LEFT):
        return self.click(table, table.row_rect(row).center(), button)

    def hover(self, widget, point):
        where, none = QPointF(point), Qt.MouseButton.NoButton
        event = QMouseEvent(
            QEvent.Type.MouseMove, where, widget.mapToGlobal(where), none, none, PLAIN
        )
        QApplication.sendEvent(widget.viewport(), event)

    def tooltip(self, widget, point):
        """The text that the user would read."""
        where = QPointF(point).toPoint()
        event = QHelpEvent(QEvent.Type.ToolTip, where, widget.mapToGlobal(where))
        QApplication.sendEvent(widget.viewport(), event)
        document = QTextDocument()
        document.setHtml(QToolTip.text())
        return document.toPlainText()

    def action(self, caption, parent=None):
        actions = (parent or self.window).findChildren(QAction)
        return next(a for a in actions if a.text().replace("&", "").startswith(caption))

    def choose(self, caption, menu=None):
        if menu:
            menu.aboutToShow.emit()
        self.action(caption, menu).trigger()
        return self

    def open_view(self, view):
        self.click(self.window.views.tabs.buttons[view]).settle()
        return self.view

    def drop(self, path):
        """On the editor, the one place that might take the path as text."""
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        point, handle = (
            self.editor.mapTo(self.window, self.editor.rect().center()),
            self.window.windowHandle(),
        )
        for kind in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(
                handle, kind(QPointF(point), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            )
        return self

    def check(self):
        """Once settled, the widgets hold what a fresh run of the State gives."""
        self.settle()
        state, frame = self.store.shown, self.store.frame
        assert self.notices.faults == self.expected_faults
        assert frame.state == state
        assert self.editor.text() == state.text
        if frame.stopped - {Task.VIEW}:
            self.click(self.window.status.resume).check()
            return
        model = fresh_model(state.model.source, n_heads=state.model.n_heads)
        masks = dict.fromkeys(list(head_rules(model))[: state.rule_heads], "rule") | dict(
            state.masks
        )
        tokens = model.tokenize(state.text, state.start_token)
        assert tuple(self.ribbon.labels) == tokens.labels
        assert set(self.wall.badges) == set(masks)
        assert self.wall.head == state.head
        if not tokens:
            assert self.grid.data is None
            return

        def run(masks):
            return finish(run_work(model, tokens, {h: Mode(m) for h, m in masks.items()}))

        trace, plain, pinned = run(masks), run({}), tokens.find(state.pinned)
        at = len(tokens) - 1 if pinned is None else pinned
        assert self.ribbon.marks.chosen == self.grid.marks.chosen == at
        close(self.ribbon.weights, trace.attention(state.head)[at, : at + 1])
        close(self.grid.data.values, _grid(state, trace, plain, run))
        self._check_wall(state, trace, plain, at)
        guesses = self.window.predictions.table.columns
        close(guesses[2].values[0], torch.from_numpy(trace.logits(at)).softmax(0).max())
        self._check_view(state, trace, plain, at)

    def _check_wall(self, state, trace, plain, at):
        head, content, second = state.head, self.wall.content, trace.tokens.find(state.second)
        weights = trace.attention(head)
        if state.wall.show is Show.PATTERN and not state.hide_start:
            first, size = self.store.frame.focus.wall.first, content.weights.shape[-1]
            assert first <= at < first + size
            close(content.weights[head], weights[first : first + size, first : first + size])
        elif state.wall.show is Show.LINK and second is not None:
            close(content.values[head], weights[max(at, second), min(at, second)])
        elif state.wall.show is Show.CHANGE and len(weights) > 1:
            close(content.values[head], abs(weights - plain.attention(head))[1:].sum(1).mean() / 2)

    def _check_view(self, state, trace, plain, at):
        view, head = self.view, state.head
        if state.view is View.STEPS:
            close(view.projections.vectors[-1].values, trace.value(head)[at])
            close(view.context.vectors[0].values, trace.context(head)[at])
            close(view.keys.columns[5].values, trace.attention(head)[at, : at + 1])
        elif state.view is View.SPACE:
            scores = trace.scores(head)[at, view.plane.data.first : at + 1]
            root = trace.model.config.key_width**0.5
            assert_allclose(view.plane.data.scores, (scores - scores.mean()) / root, atol=5e-3)
        elif state.view is View.LAYERS:
            close(view.table.columns[1].vectors[-1], trace.residual(trace.model.config.layers)[at])
            assert view.table.count == len(logit_lens(trace, at))
        elif not self.store.frame.focus.view.problem and not self.store.frame.stopped:
            close(view.map.content.values, _effects(state, trace, plain, at))


def close(shown, expected):
    assert_allclose(shown, expected, rtol=1e-3, atol=2e-3)


def _grid(state, trace, plain, run):
    stage, head = state.grid.stage, state.head
    scaled = trace.scores(head) / trace.model.config.key_width**0.5
    if stage is not Stage.SOFTMAX:
        return {Stage.RAW: trace.scores(head), Stage.SCALED: scaled}.get(stage, np.tril(scaled))
    if state.grid.pattern is Pattern.RULE:
        return run({head: "rule"}).attention(head)
    change = state.grid.pattern is Pattern.CHANGE
    return trace.attention(head) - change * plain.attention(head)


def _effects(state, trace, plain, at):
    choices = state.of(EffectsChoices)
    question = choices.target or int(plain.logits(at).argmax()), choices.rival or None
    if choices.method is Method.DIRECT:
        return direct_effects(trace, *question, position=at)
    if choices.method is Method.PATCH:
        masks = trace.masking.masks
        donor = trace.model.run(choices.donor, start_token=state.start_token, masks=masks)
        return patching_effects(trace, donor, *question, position=at)
    return ablation_effects(trace, *question, mode=choices.method.value, position=at)
