"""Rooms, the second text, and the question."""

import csv

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from headscope.explorer.document.state import Show, Side
from headscope.explorer.registry import Room, View
from headscope.explorer.views.effects.choices import Method
from support.driver import RIGHT
from support.texts import CAT, CORRUPTED, DRINK


def tinted(editor):
    return [each.cursor.selectedText() for each in editor.extraSelections()]


def compare(ui, other):
    ui.press("Ctrl+B", ui.editor).press("Ctrl+A", ui.editors.b).type(other, ui.editors.b)
    return ui.settle()


def test_each_room_shows_its_own_views_and_panels_and_returns_to_where_it_was(ui):
    window = ui.window

    def tabs():
        return [view for view, tab in window.views.tabs.buttons.items() if tab.isVisible()]

    assert tabs() == [View.STEPS, View.PROBE, View.SPACE, View.EVIDENCE]
    tall = window.views.height()
    ui.click(window.rail.buttons[Room.MANY]).check()
    assert tabs() == [View.ANSWER, View.EFFECTS, View.CIRCUIT, View.SOURCES, View.LAYERS]
    assert not window.heads.isVisible() and not ui.ribbon.isVisible()
    ui.wait(lambda: window.views.height() > tall + 80)
    ui.open_view(View.SOURCES)
    assert ui.ribbon.isVisible() and not window.views.question.isVisible()
    ui.choose("5.5", window.grid.head.menu()).click(window.rail.buttons[Room.ONE]).check()
    assert window.heads.isVisible() and ui.wall.head == (5, 5)
    ui.wait(lambda: window.views.height() == tall)
    assert ui.click(window.rail.buttons[Room.MANY]).store.state.view is View.SOURCES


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


def test_patching_shows_the_unpaired_tokens_as_such(ui):
    view = compare(ui, "The very thin cat sat on the mat").open_view(View.EFFECTS)
    ui.click(view.bar.methods.buttons[Method.TOKENS]).check()
    assert "B has no such token" in ui.tooltip(view.tokens, view.tokens.cell_rect((0, 2)).center())
    assert view.tokens.content.values[:, 3:].any()
    assert "unpaired" in view.finding.headline.text()
    ui.click(view.tokens, view.tokens.cell_rect((6, 4)).center()).check()
    assert (ui.store.state.head[0], ui.grid.marks.chosen) == (6, 4)


def test_patching_by_token_shows_the_name_moving_to_the_end_and_mlps_have_a_column(ui):
    view = ui.choose("Which heads pick the name").settle().view
    assert "MLP 9" in ui.tooltip(view.map, view.map.cell_rect((9, 12)).center())
    ui.click(view.bar.methods.buttons[Method.TOKENS]).check()
    assert view.tokens.content.values[0, 10] == pytest.approx(-2.479 - 3.362, abs=0.01)
    assert (
        "“John” #2 matters the most. From layer 9 on, “to” #2 does" in view.finding.headline.text()
    )


def test_the_question_is_as_top_against_bs_and_outlasts_looking_around(ui):
    view = compare(ui.replace_text(DRINK), CORRUPTED).open_view(View.EFFECTS)
    assert [field.placeholderText() for field in ui.fields.values()] == ["·Mary", "·John"]
    values = ui.click(view.bar.methods.buttons[Method.ZERO]).settle().view.map.content.values
    counts = []
    ui.store.framed.connect(lambda: counts.append(len(view.ranked)))
    ui.click(ui.grid, ui.grid.figure.cell_rect(4, 1).center())
    assert len(view.ranked) == 144
    ui.settle().click(view.map, view.map.cell_rect((2, 2)).center()).settle()
    assert counts == [144, 144] and np.array_equal(view.map.content.values, values)
    ui.click(view.bar.methods.buttons[Method.DIRECT]).settle().choose(
        "After the chosen token"
    ).check()
    assert view.finding.summary.text().startswith("After “John”")
    ui.press("Home", ui.editor).type("So: ").check()
    assert view.finding.summary.text().startswith("After “John”")
    ui.choose("After the last token").choose("Against the average token").check()
    assert "leads the average token" in ui.said


def test_an_answer_stays_as_typed_and_a_space_in_it_shows(ui):
    ui.open_view(View.EFFECTS)
    field = ui.fields["target"]

    def dot():
        image = field.grab().toImage()
        middle = field.height() // 2
        pixels = [image.pixelColor(x, middle) for x in range(6, 20)]
        return any(pixel.blue() > pixel.green() + 100 for pixel in pixels)

    assert ui.type(" are", field).store.state.question.target == " are"
    assert dot()
    ui.press("Home").press("Del").check()
    assert ui.store.state.question.target == "are" and not dot()
    assert ui.press("End").type("a", field).store.state.question.target == "area"
    assert ui.press("Ctrl+A").type(",", field).store.state.question.target == ","
    assert ui.press("Ctrl+Z", ui.editor).store.state.question.target == "" == field.text()


def test_an_answer_of_several_tokens_offers_its_first(ui):
    view = ui.open_view(View.EFFECTS)
    ui.type("headscope", ui.fields["rival"]).check()
    assert view.finding.mend.text() == "Use “head”"  # “mathead” begins likelier than “mat heads”
    ui.click(view.finding.mend).check()
    assert ui.fields["rival"].text() == "|head" and len(view.ranked) == 144


def test_a_click_in_b_pins_bs_token_while_b_is_on_show(ui):
    compare(ui, "A dog ran").click(ui.editors.sides.buttons[Side.B]).settle()
    ui.click(ui.editors.b, QPointF(30, 12)).press("Home", ui.editors.b).type(
        "So ", ui.editors.b
    ).check()
    assert ui.ribbon.labels[ui.ribbon.marks.chosen] == "dog"
    ui.press("Esc").settle().click_row(ui.window.predictions.table, 0).check()
    assert ui.editor.text() == CAT and len(ui.ribbon.labels) == 6


def test_it_says_where_b_is_read_if_that_is_after_another_token(ui):
    note = ui.window.predictions.note
    assert compare(ui, CAT + " all day") and note.text().endswith("B is read after “day”.")
    assert compare(ui, "The fat dog") and note.text().endswith("B is read after “dog”.")
    assert "B is read after “dog”" in ui.open_view(View.EFFECTS).finding.summary.text()


def test_a_question_that_loses_its_token_or_cannot_be_asked_still_says_where_it_is(ui):
    view = compare(ui.click_token(2), "The very thin cat sat on the mat").open_view(View.EFFECTS)
    ui.choose("After the chosen token").press("Esc").settle()
    assert "After “fat”" in view.finding.summary.text()
    assert (
        "read at the end" in ui.type("headscope", ui.fields["target"]).click(ui.editors.swap).error
    )
    assert "“mat”" in ui.settle().window.views.question.place.text()
