"""Masks at every kind of site, and the list of them."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from headscope.explorer import cli
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document import saved
from headscope.explorer.document.example import EIFFEL, JORDAN
from headscope.explorer.document.state import (
    Pair,
    Side,
)
from headscope.explorer.exports import figures
from headscope.explorer.registry import View
from headscope.models.masks import Mode
from support.driver import RIGHT, SHIFT
from support.oracle import oracle, run, run_masked
from support.texts import CAT
from support.window import choose_for_link, copied, link_rows, written


def type_into(ui, field, text):
    return ui.press("Ctrl+A", field).type(text, field).press("Return")


def masked(ui):
    ui.check()
    return sorted(ui.wall.badges)


@pytest.mark.slow
def test_two_heads_turned_backwards_make_the_nurse_a_he(ui):
    ui.replace_text("The nurse said that")
    dial = ui.click_head((10, 9)).card.strength
    ui.press("Home", dial.slider).click_head((9, 7))
    assert dial.field.text() == "1" and not ui.store.frame.suggested_head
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


def test_a_knockout_is_one_entry_and_one_step_to_undo(ui):
    form = ui.replace_text(EIFFEL).choose("Hide words from others").form
    assert ui.click(form.keep).form and "each box" in form.words.text()
    form.first.setValue(8)
    form.last.setValue(10)
    ui.pick(form.keys, 2, 3, 4, 5).click(form.keep).activate().check()
    assert ui.listed == ["Layers 8 to 10, every head: “of” may not see “Eiffel Tower”"]
    paris = ui.store.frame.focus.predictions
    assert paris.probs[paris.labels.index("·Paris")] == pytest.approx(0.0184, abs=2e-4)
    assert not ui.press("Ctrl+Z", ui.editor).store.state.masks and ui.editor.text() == EIFFEL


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
    assert ui.store.frame.focus.predictions.probs[0] == pytest.approx(
        float(expected.softmax(0).max()), rel=1e-3
    )
    heat = ui.open_view(View.EFFECTS).map
    assert written(ui.click(heat, heat.cell_rect((2, 4)).center(), RIGHT))["mlp 2"] == "zero"
    assert heat.content.badges == {(1, 4): "T", (2, 4): "0"}


def test_masks_that_change_little_say_so_and_offer_a_head_that_changes_much(ui):
    type_into(ui.click_head((5, 1)), ui.card.strength.field, "0.9").replace_text(JORDAN)
    assert "After “of”, little changes" in (said := ui.masks.effect.text())
    head = ui.store.frame.suggested_head.head
    assert set(written(ui.click(ui.masks.offer))) == {(5, 1), head} and ui.store.state.head == head
    assert ui.store.frame.focus.shift.total_variation > 0.3 and not ui.masks.offer.isVisible()
    assert f"would have {ui.store.frame.focus.shift.tokens[0][2]:.1%}." in said


def test_a_mask_follows_its_tokens_and_is_set_aside_until_undo(small):
    ui = small("--mask", "1.2@3/2:0.5", text=" the of a")
    assert written(ui.press("Home", ui.editor).type(" the")) == {(1, 2, 4, 3): 0.5}
    assert written(ui.press("End").press("Backspace")) == {}
    assert ui.listed[0].startswith("Set aside: layer 1, head 2: a missing token")
    assert "set aside because its token was deleted" in ui.window.remarks.label.text()
    assert written(ui.press("Ctrl+Z")) == {(1, 2, 4, 3): 0.5} and not ui.window.remarks.label.text()


def test_a_mask_passes_to_a_word_that_is_tried_in_its_place(launch):
    ui = launch("--model", "toy", "--head", "0.0", "--mask", "0.0@7/6:mute").settle()
    ui.click_row(ui.view.words.table, list(link_rows(ui.view.words)).index("an"))
    assert written(ui) == {(0, 0, 7, 6): "mean"} and "an mat" in ui.editor.text()


def test_masks_hold_in_b_or_say_that_they_cannot(small):
    masks = "--mask", "0.all@last/2:cut", "--mask", "0.mlp@3"
    ui = small("--compare", " the of to the the in", *masks, text=" the of a in")
    assert "layer 0, the MLP is set aside in B" in ui.window.remarks.label.text()
    names = copied(ui)
    assert names["masks"] == {(0, None, 4, 2): 0, ("mlp 0", 3): "zero"}
    ui.store.show_side(Side.B)
    assert written(ui) == names["masks_b"] == {(0, None, 6, 2): 0}
    assert written(choose_for_link(ui, 6, 1, "Give it no weight"))[1, 2, 6, 1] == 0
    assert (
        len(written(choose_for_link(ui, 4, 1, "Give it no weight"))) == 2
        and "none is paired" in ui.error
    )
    ui.store.swap()
    assert written(ui) == {(0, None, 4, 2): 0, (1, 2, 4, 1): 0}


def test_a_mask_holds_on_words_that_b_shares_only_in_its_middle(small):
    ui = small("--compare", " to of in to", "--mask", "0.1@4/3", text=" the a of in a")
    ui.store.show_side(Side.B)
    assert written(ui) == {(0, 1, 3, 2): 0} and not ui.window.remarks.label.text()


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
    assert written(ui) == {(0, 2): 2} and "not used over all" in ui.window.remarks.label.text()
    assert (
        len(choose_for_link(ui, 2, 1, "Give it no weight").store.state.masks) == 2
        and "one text" in ui.error
    )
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


@pytest.mark.mechanics
def test_masks_by_mouse(ui):
    assert masked(ui.click_head((4, 11), RIGHT)) == [(4, 11)]
    assert masked(ui.click(ui.masks.rows[0].remove)) == []
    name = QPointF(10, ui.wall.tile((2, 0)).center().y())
    assert masked(ui.click(ui.wall, name)) == [(2, h) for h in range(12)]
    assert ui.listed == ["Layer 2, every head: off"]
    assert masked(ui.click_head((2, 0), RIGHT, SHIFT)) == [(2, h) for h in range(1, 12)]
    assert masked(ui.click(ui.masks.clear)) == []
    assert len(masked(ui.click(ui.card.only))) == 11
    assert len(masked(ui.click(ui.card.whole_layer))) == 12


@pytest.mark.mechanics
@pytest.mark.parametrize(
    ("head", "layer", "only"), [("M", "L", "O"), ("Ctrl+M", "Ctrl+L", "Ctrl+Shift+L")]
)
def test_masks_by_keyboard(ui, head, layer, only):
    assert masked(ui.press(head, ui.wall)) == [(3, 2)]
    assert masked(ui.press(head)) == []
    assert masked(ui.press(layer)) == [(3, h) for h in range(12)]
    assert masked(ui.press(only)) == [(3, h) for h in range(12) if h != 2]
    assert masked(ui.press("Ctrl+Shift+M")) == []


@pytest.mark.mechanics
@pytest.mark.parametrize(("mode", "badge"), [(Mode.ZERO, "0"), (Mode.MEAN, "M"), (Mode.RULE, "R")])
def test_each_mode_is_badged_and_applied(ui, mode, badge):
    ui.click(ui.card.modes.buttons[mode]).check()
    assert ui.wall.badges == {(3, 2): badge}
    assert ui.grid.data.badge == "masked: " + {"zero": "off", "mean": "muted"}.get(mode, mode)


def test_the_next_token_panel_says_how_far_the_distribution_moved(ui, gpt2):
    ui.click_head((0, 10), RIGHT).settle()
    ids = gpt2.run(CAT).ids
    plain, zeroed = (
        run(oracle("gpt2"), ids, r).logits[0, -1].softmax(0) for r in ({}, {(0, 10): 0.0})
    )
    assert f"moved {(plain - zeroed).abs().sum() / 2:.1%}" in ui.window.predictions.note.text()
    assert ui.window.predictions.table.columns[2].values.max() == pytest.approx(
        plain.max().item(), abs=1e-4
    )


def test_both_favourites_are_listed_however_far_apart_they_are(ui, gpt2):
    ui.click_head((0, 0)).press("L").check()
    listed = ui.window.predictions.table.columns[0].tips
    for masks in ({}, ui.store.frame.masks.written()):
        assert gpt2.tokenizer.label(gpt2.run(CAT, masks=masks).logits().argmax()) in listed


@pytest.mark.mechanics
def test_the_switch_turns_a_head_off_and_any_mask_back_on(ui):
    assert ui.click(ui.card.switch).check().store.frame.masks.heads == {(3, 2): Mode.ZERO}
    assert "Off" in ui.card.switch.text() and not ui.card.modes.isVisible()
    ui.click(ui.card.more.button).click(ui.card.modes.buttons[Mode.MEAN])
    assert "Muted" in ui.card.switch.text() and ui.card.modes.isVisible()
    assert not ui.click(ui.card.switch).store.state.masks


@pytest.mark.mechanics
def test_the_grid_and_the_arcs_show_the_chosen_heads_mask(ui):
    def is_violet():
        image = ui.ribbon.grab().toImage()
        colours = (
            image.pixelColor(x, y)
            for x in range(0, image.width(), 2)
            for y in range(0, image.height(), 2)
        )
        return any(x.blue() > x.red() + 60 > x.green() + 70 for x in colours)

    assert is_violet() and "rule" not in ui.window.grid.pattern.text()
    ui.click(ui.card.modes.buttons[Mode.RULE]).settle()
    assert "rule's" in ui.window.grid.pattern.text() and "rule's" in ui.grid.data.meaning
    for mode in (Mode.ZERO, Mode.MEAN):
        ui.click(ui.card.modes.buttons[mode]).settle()
        assert not is_violet() and "(off)" in ui.window.text.share.text()


@pytest.mark.slow
def test_a_mask_that_needs_measuring_says_so_and_the_work_can_be_cancelled(
    launch, tmp_path, monkeypatch
):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "empty"))
    ui = launch("--model", "pythia-70m", "--mask", "1.1:mean")
    status = ui.window.status
    ui.wait(lambda: status.progress_bar.isVisible() and ui.store.frame)
    assert ui.store.frame.running is Task.MEANS
    assert "not applied yet" in status.doing.text()
    ui.click(status.cancel).type(" today").settle()
    assert ui.ribbon.labels[-1] == "today"
    assert "not applied yet" in status.doing.text()
    ui.click(status.resume).settle()
    assert ui.store.frame.masks.heads == {(1, 1): Mode.MEAN}
    assert not status.doing.text()
