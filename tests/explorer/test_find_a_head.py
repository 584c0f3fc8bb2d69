"""Finding a head by a link or by a word, and exporting All heads."""

import csv
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest

from headscope.explorer.document.state import Show
from headscope.models import head_scores
from support.oracle import oracle, run


def find_by(ui, show):
    ui.window.heads.all.choice.options[show].trigger()
    return ui.settle().window.heads.all


@pytest.mark.parametrize("ends", [(7, 5), (5, 7)])
def test_a_drag_between_two_words_ranks_the_heads_that_join_them(ui, ends):
    start, end = map(ui.token_point, ends)
    ui.drag(ui.ribbon, start, (end - start).toTuple()).check()
    weights = np.stack(run(oracle("gpt2"), ui.store.frame.a.ids).attentions)[:, 0, :, 7, 5]
    heads = sorted(product(range(12), repeat=2), key=lambda head: -weights[head])
    ranking = ui.window.heads.all.ranking
    assert list(ranking.heads) == heads[:12] and not ui.store.state.masks
    ui.click_row(ranking, 1).check()
    assert ui.store.state.head == heads[1] and ui.view.picture.data.labels == ("mat", "on")


def test_a_typed_word_leads_to_a_passage_with_it(ui):
    finder = find_by(ui, Show.WORD)
    assert "Type a word" in finder.ranking.hint and ui.window.focusWidget() is finder.word
    ui.type("qqq", finder.word).settle()
    assert "No head's passages look at “qqq”" in finder.ranking.hint
    ui.press("Ctrl+A", finder.word).type("either", finder.word).settle()
    head = finder.ranking.heads[0]
    passage = ui.click_row(finder.ranking, 0).check().store.frame.focus.open_passage
    assert ui.store.state.head == head
    assert "either" in (passage.text + passage.target_label).lower()


def test_all_heads_exports_the_numbers_on_show(ui, gpt2, answer, tmp_path):
    def exported():
        ui.choose("All heads as CSV")
        return list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1:]

    path = answer(tmp_path / "a.csv")
    rows = {tuple(row[:4]): float(row[4]) for row in exported()}
    assert len(rows) == 144 * 28
    assert rows["3", "2", "[3] ·cat", "[1] The"] == pytest.approx(0.754, abs=1e-3)
    find_by(ui, Show.INDUCTION)
    scores = np.array([float(row[2]) for row in exported()]).reshape(12, 12)
    assert scores == pytest.approx(head_scores(gpt2)["induction"], abs=1e-4)
    find_by(ui, Show.LINK)
    assert "Drag from one word" in ui.choose("All heads as CSV").error


@pytest.mark.mechanics
def test_all_heads_exports_as_a_figure_in_which_the_users_word_stays_text(ui, answer, tmp_path):
    ui.replace_text("a <b> c")
    ui.store.find_joining_heads(2, 4)
    path = answer(tmp_path / "a.svg")
    assert not ui.settle().choose("All heads as a figure").error
    assert "“>” → “·<”" in "".join(ElementTree.parse(path).getroot().itertext())
