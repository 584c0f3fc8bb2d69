"""The card's passages: Try it, the switch, and the way back."""

import pytest

from headscope.explorer.compute import passage_jobs
from headscope.models import where_it_matters
from headscope.widgets.base.scales import whole_percent
from support.driver import RIGHT
from support.texts import DRINK


def shown_chance(ui, token):
    predictions = ui.check().store.frame.focus.predictions
    return ui.window.predictions.table.columns[1].values[list(predictions.ids).index(token)]


def test_the_switch_breaks_the_prediction_by_just_what_the_card_said(ui, gpt2):
    table = ui.click_head((8, 4)).settle().card.passages.table
    passage, other = where_it_matters(gpt2, (8, 4), 2)
    assert table.columns[0].captions == [
        f"{whole_percent(x.chance)}, and {whole_percent(x.without)} without"
        for x in (passage, other)
    ]
    ui.click_row(table, 0).settle()
    marks = ui.store.selection
    assert (ui.editor.text(), marks.chosen, marks.second) == (
        passage.text,
        passage.query,
        passage.key,
    )
    assert shown_chance(ui, passage.target) == pytest.approx(passage.chance, abs=1e-3)
    ui.click(ui.card.switch)
    assert shown_chance(ui, passage.target) == pytest.approx(passage.without, abs=1e-3)


def test_one_step_brings_the_users_work_back_after_any_number_of_tries(ui):
    back = ui.window.text.go_back
    ui.replace_text(DRINK).click_head((0, 3), RIGHT).click_head((5, 5)).settle()
    own = ui.store.state
    assert not back.isVisible()
    table = ui.card.passages.table
    assert not ui.click_row(table, 0).settle().store.state.masks
    ui.click(ui.card.switch).click_head((8, 5)).settle().click_row(table, 1).settle()
    assert ui.click(back).check().store.state == own and not back.isVisible()


def test_a_passage_that_is_typed_over_is_the_users_own(ui):
    ui.click_row(ui.card.passages.table, 0).settle()
    assert ui.window.text.go_back.isVisible()
    assert not ui.replace_text(DRINK).window.text.go_back.isVisible()


@pytest.mark.slow
def test_a_long_search_says_how_long_and_waits_for_start(launch, tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(passage_jobs, "FIT", 0.0)
    ui = launch("--model", tiny("gpt2")).settle()
    passages = ui.card.passages
    assert "takes about" in passages.table.hint and not ui.store.frame.focus.passages.is_complete
    assert ui.click(passages.start).settle().store.frame.focus.passages.is_complete
    assert not passages.start.isVisible()
