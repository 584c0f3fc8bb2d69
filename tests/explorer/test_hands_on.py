"""Changing the model by hand: strengths, links, tables, knockouts, and the list of masks."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document import history, saved
from headscope.explorer.document.example import EIFFEL, JORDAN
from headscope.explorer.document.state import Pair, Side
from headscope.explorer.exports import figures
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.explorer.shell.hands_on import CLEVER
from support.driver import RIGHT, SHIFT
from support.oracle import oracle, run, run_masked
from support.texts import CAT


def written(ui):
    return ui.check().store.frame.masks.written()


def type_into(ui, field, text):
    return ui.press("Ctrl+A", field).type(text, field).press("Return")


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


@pytest.fixture
def small(launch, tiny):
    """A tiny model, for what does not depend on real weights."""

    def start(*arguments, text=" the cat of the dog"):
        return launch(text, "--model", tiny("llama"), "--head", "1.2", *arguments).settle()

    return start


def test_two_heads_turned_backwards_make_the_nurse_a_he(ui):
    ui.replace_text("The nurse said that")
    dial = ui.click_head((10, 9)).card.strength
    ui.press("Home", dial.slider).click_head((9, 7))
    assert dial.field.text() == "1" and not ui.store.frame.offer
    assert written(type_into(ui, dial.field, "−1")) == {(10, 9): -1, (9, 7): -1}
    assert ui.listed == ["Layer 10, head 9: strength −1", "Layer 9, head 7: strength −1"]
    assert "“she” from 19.0% to 0.6%, and “he” from 2.3% to 7.2%" in ui.masks.effect.text()


def test_the_dial_takes_any_finite_number_and_refuses_the_rest(small):
    dial = (ui := small()).card.strength
    assert written(type_into(ui, dial.field, "37,5")) == {(1, 2): 37.5}
    assert dial.slider.value() == dial.slider.maximum() and ui.wall.badges == {(1, 2): "×"}
    for typed, message in (("nan", "finite"), ("1e30", "million"), ("a", "finite")):
        assert written(type_into(ui, dial.field, typed)) == {(1, 2): 37.5}
        assert message in ui.error and dial.field.text() == "37.5"
    assert not written(type_into(ui, dial.field, "1")) and not ui.masks.isVisible()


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
        .view.picture.cards[0]
        .meaning.text()
        .startswith("You hold")
    )
    assert "without the weights that you hold" in ui.card.verdict.text()


def test_a_link_is_cut_muted_and_let_go_from_its_menu(ui):
    ui.click_head((0, 7)).replace_text(JORDAN)
    assert written(choose_for_link(ui, 2, 1, "Cut")) == {(0, 7, 2, 1): 0}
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


def test_a_knockout_is_one_entry_and_one_step_to_undo(ui):
    form = ui.replace_text(EIFFEL).choose("Knock out links").form
    assert ui.click(form.keep).form and "each box" in form.words.text()
    form.first.setValue(8)
    form.last.setValue(10)
    ui.pick(form.keys, 2, 3, 4, 5).click(form.keep).activate().check()
    assert ui.listed == ["Layers 8 to 10, every head: “of” may not see “Eiffel Tower”"]
    paris = ui.store.frame.focus.predictions
    assert paris.shown[paris.labels.index("·Paris")] == pytest.approx(0.0184, abs=2e-4)
    assert not ui.press("Ctrl+Z", ui.editor).store.state.masks and ui.editor.text() == EIFFEL


def test_the_knockout_sweep_shows_where_the_fact_moves(ui):
    board = ui.choose("Where a fact moves").check().view.knockout
    said = "Hiding “Eiffel Tower” from “of” matters most in layers 8 to 10: “Paris” goes from 6.9%"
    assert ui.said.startswith(f"{said} to 1.8%.")
    assert abs(board.map.content.values[2, -1]) < 0.05
    assert "“city” from “of” matters most" in ui.pick(board.together, 2, 3, 4, 5).check().said
    ui.click(board.keep)
    assert ui.listed == ["Layers 2 to 4, every head: “of” may not see “city”"]


def test_the_knockout_sweep_is_copied_as_python(launch, tiny):
    ui = launch(
        " the cat of the dog", "--model", tiny("gemma"), "--mask", "0.1@2:2", "--view", "effects"
    )
    ui.click(ui.settle().view.bar.methods.buttons["knockout"]).check()
    found = ui.store.frame.focus.view.knockouts
    assert_allclose(copied(ui)["chances"], found.after[..., 0], rtol=2e-3)


def test_any_mask_can_be_limited_to_tokens_and_an_mlp_masked(small, tiny):
    ui = small("--mask", "1.2:mean")
    form = ui.click(ui.masks.rows[0].edit).form
    ui.pick(form.tokens, 1, 3).click(form.keep).activate()
    assert written(ui) == {(1, 2, 1): "mean", (1, 2, 3): "mean"} and len(ui.listed) == 1
    form = ui.click(ui.masks.rows[0].remove).choose("A new mask").form
    ui.click(form.parts.buttons["mlp"]).click(form.outputs.buttons["rule"]).click(form.keep)
    assert "no rule" in form.words.text()
    form.number.selectAll()
    ui.type("-2", form.number).pick(form.tokens, 1).click(form.keep).activate()
    assert written(ui) == {("mlp 1", 1): -2}
    assert ui.listed == ["Layer 1, the MLP: strength −2, only at “the” #1"]
    expected = run_masked(oracle(tiny("llama")), ui.store.frame.a.ids, written(ui)).logits[0, -1]
    assert ui.store.frame.focus.predictions.shown[0] == pytest.approx(
        float(expected.softmax(0).max()), rel=1e-3
    )
    heat = ui.open_view(View.EFFECTS).map
    assert written(ui.click(heat, heat.cell_rect((2, 4)).center(), RIGHT))["mlp 2"] == "zero"
    assert heat.content.badges == {(1, 4): "T", (2, 4): "Z"}


def test_masks_that_change_little_say_so_and_offer_a_head_that_changes_much(ui):
    type_into(ui.click_head((5, 1)), ui.card.strength.field, "0.9").replace_text(JORDAN)
    assert "change almost nothing after “of”" in (said := ui.masks.effect.text())
    head = ui.store.frame.offer.head
    assert set(written(ui.click(ui.masks.offer))) == {(5, 1), head} and ui.store.state.head == head
    assert ui.store.frame.focus.shift.moved > 0.3 and not ui.masks.offer.isVisible()
    assert f"to {ui.store.frame.focus.shift.tokens[0][2]:.1%}." in said


def test_a_mask_follows_its_tokens_and_is_set_aside_until_undo(small):
    ui = small("--mask", "1.2@3/2:0.5", text=" the of a")
    assert written(ui.press("Home", ui.editor).type(" the")) == {(1, 2, 4, 3): 0.5}
    assert written(ui.press("End").press("Backspace")) == {}
    assert ui.listed[0].startswith("Set aside: layer 1, head 2: a missing token")
    assert "set aside because its token was deleted" in ui.window.text.remarks.text()
    assert written(ui.press("Ctrl+Z")) == {(1, 2, 4, 3): 0.5} and not ui.window.text.remarks.text()


def test_a_mask_passes_to_a_word_that_is_tried_in_its_place(launch):
    ui = launch("--model", "toy", "--head", "0.0", "--mask", "0.0@7/6:mute").settle()
    chart = ui.view.charts[0]
    ui.click_row(chart.table, 0).choose("“an”", chart.words)
    chart.words.close()
    assert written(ui) == {(0, 0, 7, 6): "mean"} and "an mat" in ui.editor.text()


def test_masks_hold_in_b_or_say_that_they_cannot(small):
    masks = "--mask", "0.all@last/2:cut", "--mask", "0.mlp@3"
    ui = small("--compare", " the of to the the in", *masks, text=" the of a in")
    assert "layer 0, the MLP is set aside in B" in ui.window.text.remarks.text()
    names = copied(ui)
    assert names["masks"] == {(0, None, 4, 2): 0, ("mlp 0", 3): "zero"}
    ui.store.show_side(Side.B)
    assert written(ui) == names["masks_b"] == {(0, None, 6, 2): 0}
    assert written(choose_for_link(ui, 6, 1, "Cut"))[1, 2, 6, 1] == 0
    assert len(written(choose_for_link(ui, 4, 1, "Cut"))) == 2 and "none is paired" in ui.error
    ui.store.swap()
    assert written(ui) == {(0, None, 4, 2): 0, (1, 2, 4, 1): 0}


def test_a_mask_holds_on_words_that_b_shares_only_in_its_middle(small):
    ui = small("--compare", " to of in to", "--mask", "0.1@4/3", text=" the a of in a")
    ui.store.show_side(Side.B)
    assert written(ui) == {(0, 1, 3, 2): 0} and not ui.window.text.remarks.text()


def test_the_list_says_when_a_held_weight_is_scaled_and_equal_weights_have_no_winner(small):
    ui = small("--mask", "1.2@last/1:0.9", "--mask", "1.2@last/2:0.9").check()
    assert all(words.endswith("90%, scaled to 50% to fit its row") for words in ui.listed)
    assert ui.grid.data.values[-1, 1] == 0.5 and "2 tokens alike" in ui.window.text.heading.text()


def test_the_switch_gives_a_head_its_strength_back(small):
    ui = small("--mask", "1.2:0.5")
    assert written(ui.click(ui.card.switch)) == {(1, 2): "zero"}
    assert written(ui.click(ui.card.switch)) == {(1, 2): 0.5}


def test_over_pairs_only_the_masks_that_fit_any_text_are_used(small):
    ui = small("--mask", "0.1@2", "--mask", "0.2:2")
    ui.store.take_pairs((Pair("of the", "of a", " to"),))
    assert written(ui) == {(0, 2): 2} and "not used over all" in ui.window.text.remarks.text()
    assert len(choose_for_link(ui, 2, 1, "Cut").store.state.masks) == 2 and "one text" in ui.error
    ui.store.update(over_pairs=False)
    assert written(ui) == {(0, 2): 2, (0, 1, 2): "zero"}


@pytest.mark.parametrize("view", View)
def test_every_view_holds_every_kind_of_mask(small, view):
    spelled = (
        "0.all:0.5",
        "0.1@2:mean",
        "1.2@last/1:0.4",
        "1.2@last/2:mute",
        "0-1.all@4/1-2",
        "1.mlp:2",
    )
    masks = [x for each in spelled for x in ("--mask", each)]
    ui = small("--compare", " the of a to in", "--view", view, *masks, text=" the of the to in")
    expected = ui.check().store.frame.masks.written()
    assert len(expected) == 12 and copied(ui)["masks"] == expected
    caption = figures.caption(ui.store.frame, "")
    assert (
        "layers 0 to 1, every head: “to” may not see “the of”" in caption
        and "MLP 1 (2.0)" in caption
    )


def test_the_command_line_saves_every_kind_of_mask(tmp_path, tiny, launch):
    (table := tmp_path / "t.csv").write_text("the;of\n1;0\n0,5;1,5", encoding="utf-16")
    spelled = "0.1:-1", "2.MLP@1:mean", "0-1.all@last/0-1", f"2.0:table={table}"
    masks = [x for each in spelled for x in ("--mask", each)]
    path = tmp_path / "a.headscope"
    assert cli.main([" the of", "--model", str(tiny("llama")), *masks, "--save", str(path)]) == 0
    assert len(saved.read_file(path).state.masks) == 4
    found = written(launch(path))
    assert (found[0, 1], found["mlp 2", 1], found[1, None, 2, 0]) == (-1, "mean", 0)
    assert np.array([found[2, 0, 2, key] for key in range(3)]).tolist() == [0, 0.25, 0.75]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ("9.0", "no head 9.0"),
        ("0.0@9", "no token 9"),
        ("0.0@1/2", "comes later"),
        ("0.0@2/1:1.5", "from 0 to 1"),
        ("0.0:nan", "finite number"),
        ("0.0:1e999", "finite number"),
        ("0.mlp:rule", "no rule"),
        ("2-1.0", "lower to the higher"),
        ("0.all:table=a.csv", "one head"),
        ("0.0:table=gone.csv", "gone.csv"),
        ("mlp", "not a mask"),
    ],
)
def test_the_command_line_refuses_a_mask_that_cannot_be(tmp_path, tiny, capsys, mask, message):
    path = tmp_path / "a.headscope"
    assert (
        cli.main([" the of", "--model", str(tiny("llama")), "--mask", mask, "--save", str(path)])
        == 2
    )
    assert message in capsys.readouterr().err and not path.exists()
