"""Which heads matter, in the window."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from headscope.explorer.compute import scheduler
from headscope.explorer.document.example import EIFFEL
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.state import Fold, Pair, Question, State
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import (
    HeadscopeWarning,
    patching_effects,
)
from headscope.models.masks import Mode
from support.driver import RIGHT
from support.oracle import logits
from support.window import compare, copied, numbers, show

IN_PARIS = State(text=EIFFEL, view=View.EFFECTS, question=Question("Paris", "London"))


@pytest.mark.slow
def test_the_indirect_object_walk_through(ui):
    view = ui.choose("Which heads pick the name").settle().view
    assert "+3.36" in ui.said
    assert view.ranked[:3] == [(10, 7), (9, 9), (9, 6)]
    known = []
    ui.store.framed.connect(lambda: known.append(len(view.ranked)))
    ui.click(view.bar.methods.buttons[Method.ZERO])
    assert not view.ranked  # the direct effects are gone at once
    ui.settle()
    assert known == list(range(0, 145, 12))
    assert view.map.content.values[0, 10] == pytest.approx(-3.095, abs=0.01)
    assert ui.click_row(view.ranking, 0).wall.head == (0, 10)
    ui.click_row(view.ranking, 0, RIGHT)
    assert not view.ranked
    assert ui.settle().view.map.content.values[0, 10] == 0
    ui.press("Ctrl+Shift+M").click(view.bar.replacements.buttons[Method.PATCH]).check()
    assert "−2.48" in ui.said


@pytest.mark.slow
def test_typing_goes_on_during_a_sweep_and_a_cancelled_one_resumes(ui):
    view = ui.open_view(View.EFFECTS)
    ui.click(view.bar.methods.buttons[Method.ZERO]).wait(lambda: view.ranked)
    ui.type(" today")
    assert not view.ranked
    ui.wait(lambda: view.ranked)
    assert ui.ribbon.labels[-1] == "today"
    ui.click(view.finding.cancel).settle()
    assert 0 < len(view.ranked) < 144
    ui.click(view.finding.start).check()
    assert len(view.ranked) == 144


@pytest.mark.slow
def test_a_long_sweep_shows_an_estimate_and_waits(ui, monkeypatch):
    monkeypatch.setattr(scheduler, "LONG", 0)
    view = ui.open_view(View.EFFECTS)
    ui.click(view.bar.replacements.buttons[Method.MEAN]).settle()
    assert "takes about" in view.finding.summary.text()
    assert not view.ranked
    ui.click(view.finding.start).check()
    assert len(view.ranked) == 144


def test_a_bad_target_or_second_sentence_shows_how_it_splits(ui):
    view = ui.open_view(View.EFFECTS)
    assert "“,” has a chance of 17.1%" in ui.said and "“,” leads the average" in ui.said
    ui.type(" headscope" * 5, ui.fields["target"]).check()
    assert "·head | scope" in view.finding.summary.text()
    assert not view.ranked
    ui.press("Ctrl+A").press("Del").click(view.bar.replacements.buttons[Method.PATCH])
    ui.settle().click(view.finding.compare).press("Ctrl+A").type("A dog", ui.editors.b).check()
    assert "(⟨start⟩ | A | ·dog)" in view.finding.summary.text()


def test_going_back_to_a_question_shows_its_answer_at_once(launch, tiny):
    ui = launch("--model", tiny("llama"), "--view", "effects").settle()
    before = ui.click(ui.view.bar.methods.buttons[Method.ZERO]).settle().view.map.content.values
    ui.type("!").settle().click_head((0, 0), RIGHT).settle()
    frames = []
    ui.store.framed.connect(lambda: frames.append(ui.store.frame))
    ui.press("Ctrl+Z", ui.editor).press("Ctrl+Z").settle()
    assert [np.array_equal(frame.focus.view.values, before) for frame in frames] == [True]


def test_one_choice_says_what_heads_are_replaced_with(launch, tiny):
    ui = launch("a cat of the", "--model", tiny("gpt2"), "--view", "effects").settle()
    bar = ui.view.bar
    assert not bar.replacements.isVisible()
    ui.click(bar.methods.buttons[Method.ZERO]).click(bar.replacements.buttons[Method.MEAN]).check()
    ui.click(bar.methods.buttons[Method.DIRECT]).click(bar.methods.buttons[Method.ZERO]).check()
    assert ui.store.state.of(EffectsChoices).method is Method.MEAN


@pytest.mark.slow
def test_patching_heads_says_which_tokens_it_skips(ui, gpt2):
    other = "The Louvre is located in the city of"
    view = show(ui, replace(IN_PARIS, other=other).choosing(EffectsChoices(Method.PATCH)))
    assert "unpaired" in view.finding.headline.text()
    with pytest.warns(HeadscopeWarning, match="·Tower") as caught:
        patching_effects(gpt2.run(EIFFEL), gpt2.run(other), " Paris")
    assert ui.window.remarks.label.text() == str(caught[0].message)


@pytest.mark.slow
def test_a_right_click_gives_the_mask_whose_effect_is_on_show(ui):
    view = show(ui, IN_PARIS.choosing(EffectsChoices(Method.MEAN)))
    head = view.ranked[0]
    before = ui.store.frame.focus.question.logit_diff
    promised = view.map.content.values[head]
    ui.click_row(view.ranking, 0, RIGHT).wait(lambda: ui.store.frame.masks)
    assert ui.store.state.masks == of_heads([head], Mode.MEAN)
    assert ui.store.frame.focus.question.logit_diff - before == pytest.approx(promised, abs=1e-3)


def test_the_direct_effects_add_up_to_the_lead(ui, gpt2):
    view = show(ui, IN_PARIS)
    heads, mlps, rest, lead = numbers(view.note.text())
    assert heads + mlps == pytest.approx(view.map.content.values.sum(), abs=0.011)
    paris, london = logits(gpt2, EIFFEL)[
        gpt2.tokenizer.encode_continuation(" Paris London")
    ].tolist()
    assert heads + mlps + rest == pytest.approx(lead) and abs(rest) > 0.5
    assert lead == pytest.approx(paris - london, abs=0.006)


@pytest.mark.slow
def test_the_direct_effects_of_a_csv_add_up_and_each_is_named(launch, tmp_path, answer):
    def exported():
        ui.choose("View as CSV")
        return list(csv.reader(path.read_text("utf-8-sig").splitlines()))

    path = answer(tmp_path / "a.csv")
    ui = launch("The Digital Trade Group (DT", "--view=effects", "--target=G").settle()
    rows = {name: [float(x) for x in cells if x] for name, *cells in exported()[1:]}
    parts = [x for name in (*map(str, range(12)), "rest") for x in rows[name]]
    assert sum(parts) == pytest.approx(rows["lead in A"][0], abs=1e-4)
    ui.store.take_pairs((Pair("The Digital Trade Group (DT", "", "|G", "|N"),))
    study = ui.unfold(Fold.NUMBERS).store.frame.focus.view
    own = dict(zip(*exported()[:2], strict=True))
    parts = [float(x) for name, x in own.items() if name.startswith(("head", "MLP", "rest"))]
    assert sum(parts) == pytest.approx(float(own["lead in A"]), abs=1e-4)
    head = next(cell for cell in study.ranked if cell[1] < 12)
    assert f"of layer {head[0]}, head {head[1]} is {study.effect.mean[head]:+.2f}" in ui.said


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


@pytest.mark.slow
def test_patching_shows_the_unpaired_tokens_as_such(ui):
    view = compare(ui, "The very thin cat sat on the mat").open_view(View.EFFECTS)
    ui.click(view.bar.methods.buttons[Method.TOKENS]).check()
    assert "B has no such token" in ui.tooltip(view.tokens, view.tokens.cell_rect((0, 2)).center())
    assert view.tokens.content.values[:, 3:].any()
    assert "unpaired" in view.finding.headline.text()
    ui.click(view.tokens, view.tokens.cell_rect((6, 4)).center()).check()
    assert (ui.store.state.head[0], ui.grid.marks.chosen) == (6, 4)


@pytest.mark.slow
def test_patching_by_token_shows_the_name_moving_to_the_end_and_mlps_have_a_column(ui):
    view = ui.choose("Which heads pick the name").settle().view
    assert "MLP 9" in ui.tooltip(view.map, view.map.cell_rect((9, 12)).center())
    ui.click(view.bar.methods.buttons[Method.TOKENS]).check()
    assert view.tokens.content.values[0, 10] == pytest.approx(-2.479 - 3.362, abs=0.01)
    assert (
        "“John” #2 matters the most. From layer 9 on, “to” #2 does" in view.finding.headline.text()
    )
