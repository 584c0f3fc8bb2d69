"""Evidence, in the window."""

from dataclasses import replace

import numpy as np
import pytest

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.evidence.choices import REPEATS, EvidenceChoices, Listing
from headscope.models import (
    head_examples,
)
from support.texts import CAT, DRINK
from support.window import show


def searched(ui):
    view = ui.open_view(View.EVIDENCE)
    if Task.VIEW in ui.store.frame.stopped:
        ui.click(view.finding.start).settle()
    return view


def test_a_click_opens_the_example_and_undo_brings_the_text_back(ui, gpt2):
    view = searched(ui.click_head((5, 5)))
    link = head_examples(gpt2, (5, 5))[2]
    ui.check()
    ui.click_row(view.tables[0], 2).check()
    marks = ui.store.selection
    assert list(ui.store.frame.tokens.ids) == link.ids
    assert (marks.chosen, marks.second) == (link.query, link.key)
    assert ui.ribbon.weights[link.key] == pytest.approx(link.weight, abs=1e-4)
    assert ui.press("Ctrl+Z", ui.editor).editor.text() == CAT


def test_the_examples_claim_holds(ui):
    ui.choose(REPEATS.title)
    quotes = searched(ui).tables[0].columns[0].quotes
    assert [labels[key - 1] == labels[query] for labels, key, query in quotes] == [True] * 12


def test_the_users_own_file_is_searched_and_saved(launch, tiny, answer, tmp_path):
    ui = launch("--model", tiny("llama"), "--view", "evidence").settle()
    answer(tmp_path / "<b>mine.txt").write_text(f"{DRINK} her.\n" * 3)
    ui.choose("Search a text file").check()
    assert "<b>mine.txt" in ui.view.finding.summary.text()
    assert all(
        link.text.startswith("When") for link in ui.store.frame.focus.view.evidence.strongest
    )
    for listing in Listing:
        ui.click(ui.view.listing.buttons[listing]).check()
        assert ui.view.tables[0].count and ui.view.tables[1].isVisible() == (listing == "favoured")

    ui.window.document.save_as(tmp_path / "a.headscope")
    (tmp_path / "<b>mine.txt").unlink()
    assert launch("--open", tmp_path / "a.headscope").settle().store.state == ui.store.state


@pytest.mark.parametrize(
    ("data", "says"),
    [(b"", "no text"), (b"a" * 1_000_001, "1 MB"), (b"\xff\x00\x01", "text")],
    ids=["empty", "large", "binary"],
)
def test_a_file_that_cannot_be_searched_is_refused(launch, answer, tmp_path, data, says):
    ui = launch("--model", "toy", "--view", "evidence").settle()
    answer(tmp_path / "a.txt").write_bytes(data)
    assert says in ui.choose("Search a text file").error
    assert ui.store.state.of(EvidenceChoices) == EvidenceChoices()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["toy", "gpt2"])
def test_a_quote_has_the_spaces_of_its_text(launch, answer, tmp_path, model):
    """The toy's tokens hold no spaces, and GPT-2's do."""
    ui = launch("--model", model, "--view", "evidence").settle()
    answer(tmp_path / "a.txt").write_text(text := "the fat cat, the mat")
    ui.choose("Search a text file")
    quotes = searched(ui).tables[0].columns[0].quotes
    assert {"".join(map(x.token_text, range(len(x.labels)))) for x in quotes} == {text}


@pytest.mark.slow
@pytest.mark.parametrize("start_token", [True, False])
def test_evidence_follows_the_start_token_and_compares_token_for_token(ui, gpt2, start_token):
    own = EvidenceChoices(name="a", text=DRINK)
    state = State(start_token=start_token, view=View.EVIDENCE, head=(1, 10)).choosing(own)
    grid = gpt2.run(DRINK, start_token=start_token).attention((1, 10))[1:, 1:]
    assert show(ui, state).tables[0].columns[1].values[0] == pytest.approx(grid.max(), abs=1e-4)
    view = show(ui, state.choosing(replace(own, listing=Listing.FAVOURED)))
    each = [
        np.concatenate([grid.diagonal(-back) for back in group]).mean()
        for group in ([0], [1], [2], [3], range(4, 8), range(8, 16))
    ]
    assert view.tables[1].columns[2].values[:6] == pytest.approx(each, abs=1e-4)
    assert f"{max(each):.1%}" in view.finding.headline.text()
