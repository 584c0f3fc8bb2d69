"""Rooms, and comparing text A with text B."""

import csv

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from headscope.explorer.document.state import Show, Side
from headscope.explorer.registry import Room, View
from support.driver import RIGHT
from support.texts import CAT
from support.window import compare


def tinted(editor):
    return [each.cursor.selectedText() for each in editor.extraSelections()]


@pytest.mark.slow
def test_each_room_shows_its_own_views_and_panels_and_returns_to_where_it_was(ui):
    window = ui.window

    def tabs():
        return [view for view, tab in window.views.tabs.buttons.items() if tab.isVisible()]

    assert tabs() == [View.STEPS, View.SPACE, View.EVIDENCE]
    tall = window.views.height()
    ui.click(window.rail.buttons[Room.MANY]).check()
    assert tabs() == [View.ANSWER, View.LAYERS, View.EFFECTS, View.CIRCUIT]
    assert not window.heads.isVisible() and not ui.ribbon.isVisible()
    ui.wait(lambda: window.views.height() > tall + 80)
    ui.open_view(View.LAYERS)
    ui.choose("L5 H5", window.grid.head.menu()).click(window.rail.buttons[Room.ONE]).check()
    assert window.heads.isVisible() and ui.wall.head == (5, 5)
    ui.wait(lambda: window.views.height() == tall)
    assert ui.click(window.rail.buttons[Room.MANY]).store.state.view is View.LAYERS


@pytest.mark.mechanics
def test_compare_copies_the_text_and_marks_what_differs_at_each_keystroke(ui):
    ui.click(ui.editors.compare).check()
    assert ui.window.focusWidget() is ui.editors.b
    assert not ui.grid.data.values.any()
    for _ in "mat":
        ui.press("Backspace").check()
    ui.type("rug", ui.editors.b).check()
    assert (tinted(ui.editor), tinted(ui.editors.b)) == ([" mat"], [" rug"])
    assert np.flatnonzero(abs(ui.grid.data.values).max(1) > 1e-4).tolist() == [7]
    assert ui.click(ui.editors.swap).settle().editor.text().endswith("rug")
    ui.click(ui.editors.close_b).check()
    assert not ui.editors.b.isVisible() and not tinted(ui.editor)
    others = [ui.press("Ctrl+Z").store.state.other for _ in range(5)]
    assert others == [CAT, CAT[:-3] + "rug", CAT[:-3], CAT, None]


def test_b_reuses_what_a_has_computed(ui, gpt2, monkeypatch):
    computed = []
    block = gpt2.transformer.block
    monkeypatch.setattr(
        gpt2.transformer, "block", lambda *x: computed.append(x[1].shape[1]) or block(*x)
    )
    ui.click(ui.editors.compare).settle().type("s", ui.editors.b).settle()
    assert computed == [1] * 12


@pytest.mark.slow
@pytest.mark.mechanics
@pytest.mark.parametrize("side", Side)
def test_texts_of_unequal_length_are_paired_by_their_start_and_end(ui, side, tmp_path, answer):
    compare(ui.click_token(5), "The very thin cat sat on the mat")
    ui.click(ui.editors.sides.buttons[side]).check()
    assert ui.ribbon.labels[ui.ribbon.marks.chosen] == "on"
    assert (tinted(ui.editor)[0], tinted(ui.editors.b)[0]) == (" fat", " very thin")
    for show in (Show.LINK, Show.CHANGE):
        ui.window.heads.all.choice.options[show].trigger()
        ui.click_token(3, RIGHT).check()
    tip = ui.tooltip(ui.grid, ui.grid.figure.cell_rect(5, 2).center())
    assert ("B has no such token" in tip) == (side is Side.DIFFERENCE)
    path = answer(tmp_path / "a.csv")
    ui.choose("Grid as CSV")
    row = list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1 + 5][1:]
    assert (row[2] == "") == (side is Side.DIFFERENCE)
    ui.open_view(View.LAYERS)
    ui.check()
    ui.store.ask(position=ui.store.frame.a.anchor(2))
    assert ("no such token" in ui.check().view.finding.headline.text()) == (side is not Side.A)


@pytest.mark.mechanics
def test_a_click_in_b_pins_bs_token_while_b_is_on_show(ui):
    compare(ui, "A dog ran").click(ui.editors.sides.buttons[Side.B]).settle()
    ui.click(ui.editors.b, QPointF(30, 12)).press("Home", ui.editors.b).type(
        "So ", ui.editors.b
    ).check()
    assert ui.ribbon.labels[ui.ribbon.marks.chosen] == "dog"
    ui.press("Esc").settle().click_row(ui.window.predictions.table, 0).check()
    assert ui.editor.text() == CAT and len(ui.ribbon.labels) == 6
