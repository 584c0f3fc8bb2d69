"""Where it matters, in the window."""

import pytest

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document import saved
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.evidence.choices import REPEATS, EvidenceChoices, Listing
from headscope.models import (
    head_examples,
    where_it_matters,
)
from support.texts import CAT, DRINK
from support.window import show


def searched(ui):
    view = ui.open_view(View.EVIDENCE)
    if Task.VIEW in ui.store.frame.stopped:
        ui.click(view.finding.start).settle()
    return view


def test_passages_are_listed_for_and_against_and_the_list_stays_while_one_is_tried(ui, gpt2):
    view = searched(ui.click_head((10, 7)))
    passages = where_it_matters(gpt2, (10, 7), 12)
    effects = view.table.columns[3].values
    assert sorted(effects) == pytest.approx(sorted(x.effect for x in passages))
    assert effects[0] < 0 < effects[-1] and "can rise" in view.finding.headline.text()
    ui.click_row(view.table, 0).check()
    assert ui.editor.text() == passages[0].text and ui.view is view and view.table.marked == 0


def test_a_click_opens_a_strong_link_and_undo_brings_the_text_back(ui, gpt2):
    view = searched(ui.click_head((5, 5)))
    link = head_examples(gpt2, (5, 5))[2]
    ui.click(view.listing.buttons[Listing.STRONGEST]).check()
    ui.click_row(view.table, 2).check()
    marks = ui.store.selection
    assert list(ui.store.frame.tokens.ids) == link.ids
    assert (marks.chosen, marks.second) == (link.query, link.key)
    assert ui.ribbon.weights[link.key] == pytest.approx(link.weight, abs=1e-4)
    assert ui.press("Ctrl+Z", ui.editor).editor.text() == CAT


def test_the_examples_claim_holds(ui):
    ui.choose(REPEATS.title)
    quotes = searched(ui).table.columns[0].quotes
    assert [labels[key - 1] == labels[query] for labels, key, query, _ in quotes] == [True] * 12


def test_the_users_own_file_is_searched_and_saved(ui, answer, tmp_path):
    answer(tmp_path / "&lt;mine.txt").write_text(text := f"{DRINK} Mary.\n")
    view = searched(ui.click_head((9, 9)))
    searched(ui.choose("Search a text file"))
    assert "&lt;mine.txt" in view.finding.summary.text()
    assert "“Mary” can fall" in view.finding.headline.text()
    for listing in Listing:
        result = ui.click(view.listing.buttons[listing]).check().store.frame.focus.view
        assert view.table.count and all(x.text in text for x in result.passages + result.links)

    ui.window.document.save_as(tmp_path / "a.headscope")
    (tmp_path / "&lt;mine.txt").unlink()
    assert saved.read_file(tmp_path / "a.headscope").state == ui.store.state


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
    ui.choose("Search a text file").click(ui.view.listing.buttons[Listing.STRONGEST])
    quotes = searched(ui).table.columns[0].quotes
    assert {"".join(map(x.token_text, range(len(x.labels)))) for x in quotes} == {text}


@pytest.mark.slow
@pytest.mark.parametrize("start_token", [True, False])
def test_the_strongest_links_follow_the_start_token(ui, gpt2, start_token):
    own = EvidenceChoices(Listing.STRONGEST, "a", DRINK)
    state = State(start_token=start_token, view=View.EVIDENCE, head=(1, 10)).choosing(own)
    grid = gpt2.run(DRINK, start_token=start_token).attention((1, 10))[1:, 1:]
    assert show(ui, state).table.columns[1].values[0] == pytest.approx(grid.max(), abs=1e-4)
