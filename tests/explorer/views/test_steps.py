"""Step by step: a query, a key and a value in words."""

import re

import numpy as np
import pytest
import torch
from PySide6.QtCore import QPointF

from headscope.explorer.compute import engine, scheduler
from headscope.explorer.document.state import (
    Fold,
    State,
)
from headscope.explorer.views.steps import compute
from headscope.models import (
    load,
)
from support.driver import RIGHT
from support.fresh import close
from support.legible import painted_texts
from support.oracle import oracle, run
from support.texts import CAT, DRINK
from support.tiny import FAMILIES
from support.window import meanings

pytestmark = pytest.mark.usefixtures("every_word")


def test_the_four_links_give_their_verdicts(ui):
    assert meanings(ui.click_token(4).click_head((4, 3)))[0].startswith("Names and nouns: ")
    assert ui.view.charts[1].rows[0] == "past verb"
    assert "past verbs" in meanings(ui.click_token(3))[1]
    assert meanings(ui.click_head((4, 11)).click_token(4))[:2] == ["Any word, in that place"] * 2
    ui.press("Esc", ui.editor).click_head((9, 9)).replace_text(DRINK)
    assert meanings(ui)[0].startswith("Names: ")
    assert np.nanmax(ui.view.charts[1].table.columns[1].values) < 0.3
    assert ui.card.rule.text().startswith("It looks for names here. It makes the token")


@pytest.mark.slow
def test_a_head_that_wants_one_word_or_none_says_so(ui):
    ui.click_head((3, 0)).replace_text("The fat cat sat on the cat")
    assert meanings(ui)[0] == "Hardly any word but “cat”"
    assert (
        meanings(ui.click_head((7, 2)).replace_text(CAT))[0] == "Nothing here: the head is resting"
    )
    assert meanings(ui.click_token(0))[0] == "The start token sees only itself"
    assert meanings(ui.click_token(3).click_head((0, 1)))[0] == "Itself, whatever the word"
    assert meanings(ui.click_token(1).click_head((3, 2)))[0] == "Nothing here: the head is resting"
    assert (
        meanings(ui.click_token(5).click_head((5, 1))) and "gets only 0%" in ui.view.heading.text()
    )


@pytest.mark.slow
def test_a_head_that_parks_on_an_empty_value_is_resting(launch, real):
    trace = real("smollm2-135m").run(CAT)

    def parks(head):
        lengths = np.linalg.norm(trace.value(head), axis=1)
        return trace.attention(head)[7, 6] > 0.6 and lengths[6] < np.median(lengths[1:]) / 4

    head = next(filter(parks, trace.model.config.all_heads))
    ui = launch("--model", "smollm2-135m", "--head", "{}.{}".format(*head))
    ui.wait(lambda: ui.window.text.heading.text() == "“mat” rests on “the”")


@pytest.mark.slow
@pytest.mark.parametrize(("chart", "place"), [(0, 1), (1, 3)])
def test_a_word_goes_into_the_text_and_gets_the_weight_that_was_promised(ui, chart, place):
    chart = ui.click_token(3).settle().view.charts[chart]
    word, promised = ui.click_row(chart.table, 5) and chart.words.actions()[2].text().split("\t")
    ui.choose(word, chart.words).check()
    assert ui.ribbon.labels[place] == word.strip("“”") and ui.store.selection.chosen == 3
    weight = run(oracle("gpt2"), ui.store.frame.a.ids).attentions[3][0, 2, 3, 1]
    assert f"{weight:.0%}" == promised and ui.store.frame.focus.view.link.key == 1
    assert ui.activate().press("Ctrl+Z", ui.editor).editor.text() == CAT


@pytest.mark.slow
def test_the_user_can_pick_the_link_and_see_every_kind(ui):
    view = ui.click_token(3).click_token(2, RIGHT).check().view
    assert (
        view.heading.text().startswith("Why does “fat” get 17%?") and view.charts[0].rows[4] is None
    )
    assert len(ui.click_row(view.charts[0].table, 4).check().view.charts[0].rows) == 15
    assert ui.click_token(5, RIGHT).check().view.note.text().startswith("“cat” cannot see “on”")


def test_old_words_never_pass_for_new_ones_and_typing_on_keeps_true_ones(ui):
    before = meanings(ui.click_token(3))
    seen = []
    ui.store.framed.connect(lambda: seen.append([x.meaning.text() for x in ui.view.picture.cards]))
    ui.press("End", ui.editor).type(".").settle()
    assert seen == [before]
    seen.clear()
    ui.press("Home", ui.editor).paste("So ").settle()
    assert seen[0] == ["Trying words…"] * 3 and "Trying words…" not in seen[-1]


def test_a_keystroke_is_shown_before_any_word_is_tried(ui, monkeypatch):
    monkeypatch.setattr(engine, "LULL", 60)
    monkeypatch.setattr(compute, "swap_work", None)  # trying a word would fail
    ui.press("End", ui.editor).type(" a").wait(lambda: len(ui.store.frame.a) == 9)
    assert not ui.error and not ui.view.charts[0].table.count


def test_slow_words_wait_for_start(ui, monkeypatch):
    monkeypatch.setattr(scheduler, "LONG", 1e-9)
    assert meanings(ui.click_token(3)) == ["Not tried yet"] * 3
    assert meanings(ui.click(ui.view.start))[0].startswith("Articles")


@pytest.mark.slow
def test_what_a_link_writes_is_said_only_where_it_moves_the_prediction(ui):
    assert not ui.view.writes.isVisible()
    ui.replace_text(DRINK)
    for head, rises in ((9, 9), True), ((10, 7), False):
        said = ui.click_head(head).settle().view.writes.text()
        without, now = map(int, re.search(r"“Mary” from (\d+)% to (\d+)%", said).groups())
        assert now == 68 and (now > without) == rises
    assert not ui.click(ui.card.switch).settle().view.writes.isVisible()


@pytest.mark.parametrize("name", FAMILIES)
def test_the_words_work_in_every_family_under_masks(launch, tiny, name):
    masks = "--mask", "0.1", "--mask", "1.0:mean", "--mask", "1.2:rule"
    ui = launch(DRINK, "--model", tiny(name), "--head", "2.3", *masks).check()
    assert all(chart.table.count for chart in ui.view.charts)


@pytest.mark.slow
def test_the_toy_and_a_tiny_model_use_their_own_words(launch):
    ui = launch("--model", "toy:noun=zebra", "--head", "0.0").check()
    assert meanings(ui)[0] == "Articles: “the”, “a”, “an”" and "own words" in ui.view.heading.text()
    chart = ui.view.charts[1]
    ui.click_row(chart.table, 0).choose("“zebra”", chart.words).check()
    assert ui.editor.text() == CAT.replace("mat", "zebra")
    ui = launch("this old fish", "--model", "tiny:article").check()
    tokenizer = ui.store.model_info.tokenizer
    words = ui.store.frame.focus.view.words
    assert [tokenizer.label(n) for n in words.kinds["article"]] == ["this", "these"]


@pytest.mark.slow
def test_words_that_are_all_of_one_kind_each_get_a_bar(launch):
    ui = launch("moon river candle tiger piano river candle", "--model", "tiny:copy").settle()
    ui.click_head(ui.store.frame.timeline.task_heads.answer_head.head).check()
    names, bars, _ = ui.view.charts[1].table.columns
    assert names.texts[0] == "“candle”" and bars.values[0] > 0.9 > 2 * bars.values[-1]


def test_a_text_that_is_not_english_is_told_that_the_list_is(ui):
    ui.click_head((0, 3))
    for text in ("Le chat dort sur le tapis", "猫坐", "Die Katze sitzt auf der Matte"):
        assert "list of words is English" in ui.replace_text(text).view.note.text()
    for text in (CAT, DRINK, "Michael Jordan plays the sport of"):
        assert "list of words" not in ui.replace_text(text).view.note.text()


def test_the_arithmetic_stays_as_it_was_left_and_is_not_computed_while_folded(ui):
    assert ui.store.frame.focus.view.head_writes is None and not ui.view.arithmetic.keys.count
    keys = ui.click_token(3).click(ui.view.fold.button).check().view.arithmetic.keys
    bars = keys.columns[3]
    assert keys.isVisible() and bars.values.max() < 0 and ui.window.grid.stages.isVisible()
    lengths = (bars.values - bars.origin) / bars.scale.limit
    assert lengths.min() > 0 and lengths[1] == pytest.approx(1) == lengths.max()
    assert ui.choose("The previous token").store.state.unfolded == (Fold.ARITHMETIC,)


def test_short_vectors_are_printed(launch, monkeypatch):
    ui = launch("--model", "toy", "--head", "0.0").settle()
    texts = [text for text, *_ in painted_texts(ui.view.picture.cards[0].strip, monkeypatch)]
    assert {f"{x:.2f}" for x in load("toy").run(CAT).query((0, 0))[-1]} <= set(texts)


def test_the_steps_add_up(ui):
    view = ui.click_token(3).arithmetic()
    token, position, total, read, *projected = (vector.values for vector in view.inputs.vectors)
    assert np.array_equal(token, oracle("gpt2").transformer.wte.weight[3797])
    assert np.array_equal(token + position, total)
    block = oracle("gpt2").transformer.h[3]
    expected = block.attn.c_attn(torch.from_numpy(read)).view(3, 12, 64)[:, 2]
    close(projected, expected)
    close([x.vectors[0].values for x in ui.view.picture.strips], [token, position, read])
    _, keys, products, _, scores, _, weights, values = view.keys.columns
    close(products.vectors, keys.vectors * expected[0].numpy())
    close(products.vectors.sum(1) / 8, scores.values)
    close(torch.from_numpy(scores.values).softmax(0), weights.values)
    close(weights.values @ values.vectors, view.context.vectors[0].values)


def test_subtracting_the_mean_key_leaves_the_weights(ui):
    before = ui.ribbon.weights
    ui.choose("Subtract the mean key").check()
    _, keys, products, scores, *_ = ui.view.arithmetic.keys.columns
    close(keys.vectors.mean(0), 0)
    close(products.vectors.sum(1) / 8, scores.values)
    close(torch.from_numpy(scores.values).softmax(0), before)


def test_hovering_a_strip_gives_its_number_to_four_digits(ui):
    table = ui.view.picture.cards[1].strip
    left, width = table.spans()[0]
    text = ui.tooltip(table, QPointF(left + width * 10.5 / 64, table.row_rect(0).center().y()))
    name, number = text.splitlines()[0].split(": ")
    assert name == "dimension 10"
    assert np.float32(number.replace("−", "-")) == pytest.approx(
        table.vectors[0].values[10], rel=5e-4
    )


@pytest.mark.slow
def test_a_head_that_rests_on_this_text_says_so(ui, gpt2):
    trace = gpt2.run(State.text)
    rules = gpt2.rules.result
    resting = [head for head in rules if trace.attention(head)[1:, 0].min() > 0.7]
    assert any("nearby" in str(rules[head]) for head in resting)
    for head in resting:
        ui.click_head(head).settle()
        assert (
            f"resting here: it gives the start token {trace.attention(head)[1:, 0].mean():.0%}"
            in ui.card.rule.text()
        )


def test_a_rotary_model_shows_q_and_k_before_and_after(launch, tiny):
    ui = launch("--model", tiny("llama"), "--head", "1.3").settle()
    view = ui.arithmetic()
    assert not ui.view.picture.strips[1].isVisible() and "position rotates" in view.notes[2].text()
    assert "Heads 1.2 to 1.3 share their keys and values" in view.notes[2].text()
    assert ui.wall.kv_group_size == 2
    _, read, query, turned, key, _, _ = (vector.values for vector in view.inputs.vectors)
    read = torch.from_numpy(read)
    attention = oracle(tiny("llama")).model.layers[1].self_attn
    close(query, attention.q_proj(read)[24:])
    close(key, attention.k_proj(read)[8:])
    assert not np.allclose(query, turned, atol=0.1)
