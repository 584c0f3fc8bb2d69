"""What several tests do in the window, or read from it."""

import csv
import re

from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QApplication

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.explorer.exports.export import export_view
from headscope.explorer.exports.script import script
from support.driver import RIGHT

IN_FILE = State(ModelChoice("toy"), "a dog")  # what the `file` fixture saves


def compare(ui, other):
    ui.press("Ctrl+B", ui.editor).press("Ctrl+A", ui.editors.b).type(other, ui.editors.b)
    return ui.settle()


def link_rows(view):
    """A link's table as it is drawn: each word's weight, and the token that it makes likelier."""
    words, weights, _, *written = view.table.columns
    tokens = written[0].texts if written else [""] * len(words)
    return dict(zip(words.texts, zip(weights.values, tokens, strict=True), strict=True))


def written(ui):
    return ui.check().store.frame.masks.written()


def link_menu(ui, query, key):
    ui.click(ui.grid, ui.cell_point(query, key), RIGHT)
    return QApplication.activePopupWidget()


def choose_for_link(ui, query, key, caption):
    menu = link_menu(ui, query, key)
    ui.choose(caption, menu)
    menu.close()
    return ui.activate()


def copied(ui):
    names = {}
    exec(script(ui.settle().store.frame), names)
    return names


def drafts(ui):
    ui.window.document.remember()
    return [draft.state for draft in ui.window.document.autosave.drafts()]


def paste_pairs(ui, text):
    QApplication.clipboard().setText(text)
    return ui.choose("Paste pairs")


def table(ui):
    text = b"".join(export_view(ui.settle().store.frame, ".csv")).decode("utf-8-sig")
    return list(csv.reader(text.splitlines()))


def show(ui, state):
    ui.store.set(state, UndoLabel.EXAMPLE)
    while Task.VIEW in ui.settle().store.frame.stopped:  # on a slow machine
        ui.click(ui.view.finding.start)
    return ui.view


def numbers(text):
    return [float(x.replace("−", "-")) for x in re.findall(r"[+−]\d+\.\d\d|0\.00", text)]


def is_whole(widget):
    outer = widget
    while outer := outer.parentWidget():
        if not outer.rect().contains(QRect(widget.mapTo(outer, QPoint()), widget.size())):
            return False
    return widget.isVisible()
