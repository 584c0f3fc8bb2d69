"""What and where, in the window."""

import numpy as np
import pytest

from headscope.explorer.registry import View
from support.driver import RIGHT
from support.texts import CAT
from support.window import link_rows


def test_the_tables_words_fill_in_place_by_place_and_a_click_names_the_best_of_one(ui):
    steps = ui.click_token(3).settle().view
    view = ui.open_view(View.PROBE)
    data = ui.check().view.table.content
    rows = link_rows(steps.words)
    own, found, *_ = rows
    assert data.columns == ["The", "fat"] and data.rows[:2] == [own, found]
    assert data.values[:2, 0] == pytest.approx([rows[own][0], rows[found][0]], abs=1e-4)
    ui.click(view.table, view.table.cell_rect((0, 1)).center()).check()
    best = data.rows[data.values[:, 1].argmax()]
    assert f"In the place of “fat”, “{best}” gets most" in view.finding.summary.text()
    ui.click_token(7).settle()
    known = []
    ui.store.framed.connect(lambda: view.table.content and known.append(view.table.content.values))
    ui.click_head((1, 0)).settle()
    assert list(dict.fromkeys(int((~np.isnan(x[0])).sum()) for x in known)) == list(range(7))


@pytest.mark.mechanics
def test_words_can_be_added_and_those_of_several_tokens_are_named(ui):
    view = ui.click_token(3).click_token(2, RIGHT).open_view(View.PROBE)
    ui.type("those headscope", view.words).check()
    assert "left out: headscope" in view.finding.summary.text()
    assert view.table.content.rows[-1] == "those" and "the word explains" in ui.said


@pytest.mark.slow
def test_the_example_and_its_control(ui, every_word):
    view = ui.choose("A head that looks for the same word").settle().view
    headline = view.finding.headline
    assert headline.text() == "Just before “cat” #2, the word matters more than its place."
    assert view.table.content.rows[view.table.marked[0]].startswith("cat")
    ui.click_head((4, 11)).check()
    assert headline.text() == "Just before “cat” #2, the place matters more than the word."
    ui.click_head((7, 2)).replace_text(CAT)
    assert "hardly looks at these words" in headline.text()
    assert "no word before" in ui.click_token(1).settle().view.finding.summary.text()
