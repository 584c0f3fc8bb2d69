"""Dragging, holding and cutting links, and tables of weights."""

import pytest
import torch
from numpy.testing import assert_allclose
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from headscope.explorer.document import history
from headscope.explorer.document.example import JORDAN
from headscope.explorer.shell.hands_on import CLEVER
from support.driver import RIGHT, SHIFT
from support.oracle import oracle, run
from support.texts import CAT
from support.window import choose_for_link, link_menu, written


@pytest.mark.slow
@pytest.mark.parametrize("what", ["dial", "cell", "arc"])
def test_a_drag_is_followed_on_screen_and_is_one_step_to_undo(small, what, monkeypatch):
    monkeypatch.setattr(history, "PAUSE", -1)
    ui = small()
    seen = []
    dial = ui.card.strength.slider
    key = ui.ribbon.data.arcs[-1]
    last = len(ui.ribbon.labels) - 1
    widget, point = {
        "dial": (dial, QPointF(dial.width() * 2 / 3 - 2, dial.height() / 2)),
        "cell": (ui.grid, ui.cell_point(last, key)),
        "arc": (ui.ribbon, ui.ribbon.figure.arc(last, key).pointAtPercent(0.5)),
    }[what]
    for _ in range(2):
        ui.drag(
            widget, point, (-8, 0), (-12, 0), (-16, 0), between=lambda: seen.append(written(ui))
        )
        point = point - QPointF(16 * (what == "dial"), 0)
    (site,) = seen[0]
    assert site == ((1, 2) if what == "dial" else (1, 2, last, key))
    assert seen[0][site] > seen[1][site] > seen[2][site] > seen[3][site]
    assert ui.store.state.pinned is None
    assert written(ui.press("Ctrl+Z", ui.editor)) == seen[2]
    assert written(ui.press("Ctrl+Z")) == {}


def test_a_dragged_cell_is_painted_before_the_later_layers(small):
    ui = small()
    seen = []
    old = ui.store.latest
    ui.store.previewed.connect(lambda _: seen.append((ui.grid.data.values[-1, 1], ui.store.frame)))
    ui.drag(ui.grid, ui.cell_point(len(old.a) - 1, 1), (0, -200)).check()
    assert seen == [(1, old)]


def test_a_drag_that_never_pauses_still_shows_frames(small):
    ui = small()
    shown = set()
    ui.store.framed.connect(lambda: shown.add(ui.store.latest.state.masks))
    ui.store.masks.grab()
    turns = iter(range(2, 10**6))
    ui.wait(lambda: ui.store.masks.turn((0, 0), float(next(turns))) or len(shown) > 3)
    ui.store.masks.end_turn((0, 0))
    assert written(ui) == {(0, 0): next(turns) - 1}


@pytest.mark.slow
def test_a_held_cell_is_marked_and_the_row_gives_way(ui):
    own = run(oracle("gpt2"), ui.store.frame.a.ids).attentions[3][0, 2, 3].numpy()
    menu = link_menu(ui, 3, 1)
    assert menu.weight.hasFocus() and menu.weight.text() == "0.75"
    ui.type("30%\n", menu.weight).activate().check()
    expected = own * 0.7 / (1 - own[1])
    expected[1] = 0.3
    assert_allclose(ui.grid.data.values[3], expected, atol=1e-4)
    assert ui.listed == ["Layer 3, head 2: “cat” gives “The” 30%"]
    tip = ui.tooltip(ui.grid, ui.cell_point(3, 1))
    assert "weight 0.3\n" in tip and f"own weight is {own[1]:.3f}" in tip
    assert (
        ui.click_token(3)
        .click_token(1, RIGHT)
        .settle()
        .view.words.headline.text()
        .startswith("You hold")
    )
    assert "without the weights that you hold" in ui.card.rule.text()


def test_a_link_is_cut_muted_and_let_go_from_its_menu(ui):
    ui.click_head((0, 7)).replace_text(JORDAN)
    assert written(choose_for_link(ui, 2, 1, "Give it no weight")) == {(0, 7, 2, 1): 0}
    assert ui.listed == ["Layer 0, head 7: “Jordan” may not see “Michael”"]
    assert "“basketball” from 50.0% to 3.4%" in ui.masks.effect.text()
    assert written(choose_for_link(ui, 2, 1, "Mute")) == {(0, 7, 2, 1): "mean"}
    assert ui.grid.data.values[2, 1] > 0.8 and "muted" in ui.tooltip(ui.grid, ui.cell_point(2, 1))
    assert written(choose_for_link(ui, 2, 1, "Let it go")) == {}


def test_a_future_key_or_a_weight_out_of_range_is_refused(small):
    ui = small()
    assert link_menu(ui, 1, 3) is None and "comes later" in ui.error
    ui.drag(ui.grid, ui.cell_point(1, 3), (0, -30))
    ui.drag(ui.grid, ui.cell_point(3, 1), (0, -30), modifier=SHIFT)
    for typed, message in (("1.5", "from 0 to 1"), ("inf", "finite")):
        ui.type(f"{typed}\n", link_menu(ui, 3, 1).weight).activate()
        assert message in ui.error
    assert not ui.store.state.masks


def test_links_from_the_keyboard(small):
    ui = small()
    ui.press("Up", ui.grid).settle()
    for _ in range(9):
        ui.press("Left")
    query = ui.store.selection.chosen
    own = ui.press("Right").settle().grid.data.values
    assert written(ui.press("Shift+Up")) == {
        (1, 2, query, 1): round(float(own[query, 1]) + 0.05, 2)
    }
    menu = ui.press("Return") and QApplication.activePopupWidget()
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        QTest.keyClick(menu, key)
    assert written(ui.activate()) == {(1, 2, query, 1): 0}
    assert written(ui.press("Space", ui.masks.rows[0].switch)) == {}
    assert not ui.press("Tab").press("Tab").press("Space").store.state.masks


@pytest.mark.mechanics
def test_the_blogs_tables_are_scaled_and_a_row_of_zeros_rests(ui):
    weights = ui.choose("The blog's dumb table").check().grid.data.values
    assert_allclose(weights[3, :4], [0, 0.8 / 1.8, 0, 1 / 1.8], atol=1e-6)
    assert (
        weights[[1, 2, 4, 5, 6], 0].tolist() == [1] * 5
        and "CC BY 4.0" in ui.window.text.note.text()
    )
    example = ui.choose("The blog's clever table").check().grid.data.values
    table = torch.tensor([[*row, *[0] * (7 - len(row))] for row in CLEVER])
    assert_allclose(example[1:, 1:], table / table.sum(1, keepdim=True), atol=1e-6)
    QApplication.clipboard().setText(str(table))
    ui.click(ui.masks.clear).press("Ctrl+V", ui.grid).check()
    assert_allclose(ui.grid.data.values, example, atol=1e-6)
    assert ui.editor.text() == CAT and len(ui.listed) == 1


def test_a_table_gives_way_to_a_link_and_follows_typing(small):
    ui = small(text=" the of a")
    QApplication.clipboard().setText("1\n1\t1\n2\t1\t1")
    ui.choose("Paste a table").type("0.6\n", link_menu(ui.settle(), 3, 3).weight).activate().check()
    assert_allclose(ui.grid.data.values[3], [0, 0.4 * 2 / 3, 0.4 / 3, 0.6], atol=1e-6)
    choose_for_link(ui, 2, 1, "Mute").check()
    assert_allclose(ui.grid.data.values[2], [0, 0.5, 0.5, 0], atol=1e-6)
    ui.press("End", ui.editor).press("Left").type("to ").check()
    assert_allclose(ui.grid.data.values[4], [0, 0.4 * 2 / 3, 0.4 / 3, 0, 0.6], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("1\n1\t1", "2 rows, and the text has 3 tokens, or 4 with the start"),
        ("1\t2\t0\n1\t1\t0\n1\t1\t1", "Row 1 gives 2 to column 2, a token that comes later"),
        ("1\n1\t-1\n1\t1\t1", "Row 2 has a number that is no weight"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(small, table, message):
    ui = small(text=" the of a")
    QApplication.clipboard().setText(table)
    assert message in ui.choose("Paste a table").error and not ui.store.state.masks
