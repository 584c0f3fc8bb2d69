"""The Layers view: one token's way up the model."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from headscope.explorer.document.example import MADRID
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.explorer.views.layers import player
from headscope.explorer.views.layers.choices import LayersChoices
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models import direct_effects, load

RIGHT = Qt.MouseButton.RightButton


def click_cell(ui, cell, *button):
    stack = ui.view.stack
    return ui.click(stack, stack.figure.cell(cell).center() - stack.scroll_offset, *button).settle()


def titles(ui):
    return [card.title for card in ui.view.block.data.cards]


def test_spanish_takes_over_from_english_in_layer_9(ui, gpt2):
    view = ui.replace_text(MADRID).open_view(View.LAYERS)
    guesses = ui.store.frame.focus.view.own.guesses
    assert view.finding.headline.text() == "“Spanish” takes over from “English” in layer 9."
    assert [guesses[n].label for n in (8, 9, 11)] == ["·English", "·Spanish", "·Spanish"]
    assert [guesses[n].prob for n in (8, 9, 11)] == pytest.approx([0.892, 0.858, 0.875], abs=1e-3)
    assert [guess.word for guess in view.stack.data.guesses[:6]] == [*"–––––", "English"]
    expected = direct_effects(gpt2.run(MADRID), " Spanish", mlps=True)
    assert np.allclose(view.stack.data.effects, expected, atol=1e-3)

    click_cell(ui, (9, 8)).check()
    assert view.sources.columns[0].texts[0] == "Madrid"
    ui.click(view.head_switch).settle()
    assert view.stack.data.effects[9, 8] == 0 and view.head_switch.text() == "Head 8: Off"
    assert not view.block.data.cards[1].vector[8 * 64 : 9 * 64].any()


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ("neox", ["MLP: norm, widen, GELU", "MLP: narrow again", "Add both"]),
        ("llama", ["MLP: norm, widen, SiLU gate", "MLP: narrow again", "Addition"]),
        ("gemma", ["MLP: norm, widen, GELU gate", "MLP: narrow again, norm", "Addition"]),
        ("toy", ["The heads, side by side", "× output matrix", "Addition"]),
    ],
)
def test_the_steps_are_those_of_the_open_model(launch, tiny, family, expected):
    source = family if family == "toy" else tiny(family)
    ui = launch("the cat sat", "--model", source, "--view", "layers").settle().check()
    assert titles(ui)[-3:] == expected and ("Addition" in titles(ui)[:-1]) == (
        family in ("llama", "gemma")
    )


def test_an_mlp_is_switched_off_and_a_head_followed_from_the_picture(small):
    ui = small("--view", "layers")
    click_cell(ui, (1, 4), RIGHT).check()
    assert ui.store.frame.masks.written() == {"mlp 1": "zero"}
    assert not ui.view.block.data.cards[-2].vector.any()
    assert not ui.click(ui.view.mlp_switch).settle().store.frame.masks
    point = ui.view.stack.figure.cell((2, 3)).center().toPoint()
    QTest.mouseDClick(ui.view.stack.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert (ui.settle().store.state.view, ui.store.state.head) == (View.STEPS, (2, 3))


def test_the_temperature_is_that_of_write_too(small, tiny):
    ui = small("--view", "layers")
    ui.press("Home", ui.view.temperature.slider).press("Right", ui.view.temperature.slider).check()
    assert ui.store.state.temperature == 0.2
    names = {}
    exec(script(ui.store.frame), names)
    top = np.sort(names["chances"] / names["chances"].sum())[::-1][:5]
    assert top == pytest.approx(ui.store.frame.focus.view.top.probs, abs=1e-4)
    ui.store.choose(WriteChoices, sampled=True, count=8, seed=3)
    ui.open_view(View.WRITE)
    expected = load(tiny("llama")).generate(ui.store.state.text, 8, temperature=0.2, seed=3)
    assert list(ui.store.frame.focus.view.texts[0].tokens.ids) == expected.ids


def test_play_visits_every_step_and_the_keys_step_by_hand(small, monkeypatch):
    ui = small("--view", "layers")
    view = ui.view
    headline = view.finding.headline.text
    whole = headline()
    assert "its embedding" in ui.press("PgDown", view.stack).settle().view.finding.headline.text()
    ui.press("PgDown", view.stack).press("PgDown", view.stack).settle()
    assert headline() == "Layer 0: The heads, side by side" and view.block.marks.step == 1
    assert view.stack.marks.n_reached == 0
    assert ui.press("PgUp", view.stack).settle() and headline() == "Layer 0: Norm"

    stops = []
    monkeypatch.setattr(player, "FIRST_LAYER_PACE", 1)
    monkeypatch.setattr(player, "LATER_PACE", 1)
    ui.store.changed.connect(lambda: stops.append(ui.store.state.of(LayersChoices).stop))
    ui.click(view.player.play).wait(lambda: not view.player.play.isChecked())
    assert list(dict.fromkeys(stops)) == [*range(2, 3 * 7 + 2), None]
    assert ui.settle() and headline() == whole


@pytest.mark.slow
def test_thirty_layers_fit_a_small_screen(launch):
    ui = launch("The chef put the bread in the", "--model", "smollm2-135m", "--view", "layers")
    ui.window.resize(1280, 720)
    ui.settle().let_layout_rest()
    assert ui.view.stack.figure.n_layers == 30
    assert not any(x.verticalScrollBar().maximum() for x in (ui.view.stack, ui.view.block))


@pytest.mark.slow
def test_white_space_is_noise_unless_the_model_ends_with_it(launch):
    ui = launch("The capital of Japan is", "--model", "smollm2-135m-instruct", "--view", "layers")
    guess = ui.settle().store.frame.focus.view.own.guesses[20]
    assert (guess.label, guess.is_noise) == ("·", True) and guess.prob > 0.5
    guess = ui.replace_text("It was in the year").store.frame.focus.view.own.guesses[-1]
    assert (guess.label, guess.is_noise) == ("·", False)
