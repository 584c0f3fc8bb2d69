"""What and where, in the window."""

import numpy as np
import pytest

from headscope.explorer.document.state import Fold, State
from headscope.explorer.registry import View
from headscope.models.word_kinds import OWN, SAME
from support.texts import CAT
from support.window import show

pytestmark = pytest.mark.usefixtures("every_word")


def test_the_places_fill_in_and_a_click_shows_the_kinds_in_one(ui):
    known = []
    view = ui.click_token(3).open_view(View.PROBE)
    assert (
        view.finding.headline.text()
        == "“cat” looks for articles, in any of the 2 places before it."
    )
    assert view.what.rows[0] == "article" and "“The”" in view.what.title.text()
    assert "“fat”" in ui.click_row(view.where.table, 1).check().view.what.title.text()
    ui.click_token(7).settle()
    ui.store.framed.connect(lambda: known.append(view.where.table.columns[1].values))
    ui.click_head((1, 0)).settle()
    assert [int((~np.isnan(row)).sum()) for row in known] == list(range(7))


def test_every_kind_in_every_place_folds_out(ui):
    view = ui.click_token(3).open_view(View.PROBE)
    assert view.table.content is None
    table = ui.unfold(Fold.NUMBERS).view.table.content
    assert table.values.shape == (16, 2) and "the word explains" in ui.said
    assert table.values[0, 0] == view.what.table.columns[1].values[0]


@pytest.mark.slow
def test_words_can_be_added_and_those_of_several_tokens_are_named(ui):
    view = ui.click_token(3).open_view(View.PROBE)
    ui.type("those headscope", view.words).check()
    assert "left out: headscope" in view.finding.summary.text()
    promised = view.what.table.columns[1].values[row := view.what.rows.index(OWN)]
    ui.click_row(view.what.table, row).choose("“those”", view.what.words).check()
    assert ui.editor.text() == CAT.replace("The", " those")
    assert ui.ribbon.weights[1] == pytest.approx(promised, abs=1e-4)


@pytest.mark.slow
def test_the_example_and_its_control(ui):
    view = ui.choose("A head that looks for the same word").settle().view
    assert "looks for the same word" in view.finding.headline.text()
    assert view.what.rows[0] == SAME
    ui.click_head((4, 11)).check()
    assert view.finding.headline.text() == "“cat” #2 looks at any word, most in the place of “the”."
    ui.click_head((7, 2)).replace_text(CAT)
    assert "gives no kind of word more than" in view.finding.headline.text()
    assert "no word before" in ui.click_token(1).settle().view.finding.summary.text()


@pytest.mark.slow
def test_what_and_where_names_the_token_that_it_is_about(ui):
    assert "“mat”" in show(ui, State(view=View.PROBE)).finding.headline.text()
