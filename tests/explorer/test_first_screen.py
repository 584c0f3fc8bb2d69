"""Step by step: a query, a key and a value in words, and how calm the first screen is."""

import re

import numpy as np
import pytest
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QLabel, QLineEdit, QScrollBar

from headscope.explorer.compute import engine, scheduler
from headscope.explorer.document.state import Fold, Show, WallChoices
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.views.steps import compute
from headscope.models import load
from headscope.models.masks import Mode
from headscope.widgets.controls.buttons import MenuButton
from support.driver import RIGHT
from support.legible import painted_texts
from support.oracle import oracle, run
from support.texts import CAT, DRINK
from support.tiny import FAMILIES

pytestmark = pytest.mark.usefixtures("every_word")


def meanings(ui):
    return [card.meaning.text() for card in ui.settle().view.picture.cards]


def test_a_first_start_opens_on_cat_with_few_controls_and_invites_to_the_tour(launch):
    ui = launch().settle()
    assert ui.window.text.heading.text() == "“cat” looks at “The”"
    query, key, value = meanings(ui)
    assert query.startswith("Articles and similar: “the”, “a”") and key == "Hardly any later word"
    assert value.startswith("Most like “dog”")
    kinds = QAbstractButton, QAbstractSlider, QLineEdit
    controls = [x for kind in kinds for x in ui.children(kind) if x.isVisible()]
    assert len([x for x in controls if not isinstance(x, QScrollBar | MenuButton)]) <= 16
    assert ui.window.tour_button.text() == "Take the tour" and not ui.window.document.history.undoes
    ui.click(ui.window.tour_button).click(ui.window.tour.leave).press("Esc", ui.editor).close()
    ui = launch("--model", "toy").settle()
    assert ui.window.tour_button.text() == "Tour" and ui.store.selection.chosen == 7


def test_the_four_links_give_their_verdicts(ui):
    assert meanings(ui.click_token(4).click_head((4, 3)))[0].startswith("Names and nouns: ")
    assert ui.view.charts[1].rows[0] == "past verb"
    assert "past verbs" in meanings(ui.click_token(3))[1]
    assert meanings(ui.click_head((4, 11)).click_token(4))[:2] == ["Any word, in that place"] * 2
    ui.press("Esc", ui.editor).click_head((9, 9)).replace_text(DRINK)
    assert meanings(ui)[0].startswith("Names: ")
    assert np.nanmax(ui.view.charts[1].table.columns[1].values) < 0.3
    assert ui.card.rule.text().startswith("It looks for names here. It makes the token")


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


def test_a_head_that_parks_on_an_empty_value_is_resting(launch, real):
    trace = real("smollm2-135m").run(CAT)

    def parks(head):
        lengths = np.linalg.norm(trace.value(head), axis=1)
        return trace.attention(head)[7, 6] > 0.6 and lengths[6] < np.median(lengths[1:]) / 4

    head = next(filter(parks, trace.model.config.all_heads))
    ui = launch("--model", "smollm2-135m", "--head", "{}.{}".format(*head))
    ui.wait(lambda: ui.window.text.heading.text() == "“mat” rests on “the”")


@pytest.mark.parametrize(("chart", "place"), [(0, 1), (1, 3)])
def test_a_word_goes_into_the_text_and_gets_the_weight_that_was_promised(ui, chart, place):
    chart = ui.click_token(3).settle().view.charts[chart]
    word, promised = ui.click_row(chart.table, 5) and chart.words.actions()[2].text().split("\t")
    ui.choose(word, chart.words).check()
    assert ui.ribbon.labels[place] == word.strip("“”") and ui.store.selection.chosen == 3
    weight = run(oracle("gpt2"), ui.store.frame.a.ids).attentions[3][0, 2, 3, 1]
    assert f"{weight:.0%}" == promised and ui.store.frame.focus.view.link.key == 1
    assert ui.activate().press("Ctrl+Z", ui.editor).editor.text() == CAT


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


def test_the_toy_and_a_tiny_model_use_their_own_words(launch):
    ui = launch("--model", "toy:noun=zebra", "--head", "0.0").check()
    assert meanings(ui)[0] == "Articles: “the”, “a”, “an”" and "own words" in ui.view.heading.text()
    chart = ui.view.charts[1]
    ui.click_row(chart.table, 0).choose("“zebra”", chart.words).check()
    assert ui.editor.text() == CAT.replace("mat", "zebra")
    ui = launch("this old fish", "--model", "tiny:article").check()
    tokenizer = ui.store.opened.tokenizer
    words = ui.store.frame.focus.view.words
    assert [tokenizer.label(n) for n in words.kinds["article"]] == ["this", "these"]


def test_words_that_are_all_of_one_kind_each_get_a_bar(launch):
    ui = launch("moon river candle tiger piano river candle", "--model", "tiny:copy").settle()
    ui.click_head(ui.store.frame.timeline.verdict.telling.head).check()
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


def test_the_switch_turns_a_head_off_and_any_mask_back_on(ui):
    assert ui.click(ui.card.switch).check().store.frame.masks.heads == {(3, 2): Mode.ZERO}
    assert "Off" in ui.card.switch.text() and not ui.card.modes.isVisible()
    ui.click(ui.card.more.button).click(ui.card.modes.buttons[Mode.MEAN])
    assert "Mean" in ui.card.switch.text() and ui.card.modes.isVisible()
    assert not ui.click(ui.card.switch).store.state.masks


def test_the_wall_leaves_out_the_start_token_until_it_is_asked_for(ui):
    assert ui.wall.content.weights.shape[-2:] == (7, 7)
    ui.store.update(wall=WallChoices(Show.WHOLE))
    assert ui.check().wall.content.weights.shape[-2:] == (8, 8)


def test_a_later_piece_of_a_word_is_marked_and_a_space_is_not(ui):
    assert ui.replace_text("Mr Dursley (").ribbon.labels[1:] == ("Mr", "D", "…urs", "…ley", "·(")
    assert (
        ui.replace_text("Mr Dursley. Mr Durs").window.predictions.table.columns[0].texts[0]
        == "…ley"
    )


@pytest.mark.parametrize("view", View)
def test_no_view_opens_with_an_idiom_or_with_logits_in_its_sentences(ui, view):
    if states := [each.state for each in EXAMPLES if each.state.view is view]:
        ui.store.reset(states[0])
    ui.store.update(view=view)
    said = " ".join(x.text() for x in ui.settle().children(QLabel) if x.isVisible())
    assert not re.findall(
        r"\b(?:owes|minds|awake|into the lead|logits?|nats|[Pp]erplexity)\b", said
    )
