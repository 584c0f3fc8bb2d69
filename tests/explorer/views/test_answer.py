"""Why this word?, “Why?” everywhere, and Matters."""

import csv
from itertools import combinations

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.explorer.document.example import DAYS, EIFFEL, JORDAN
from headscope.explorer.document.state import GridChoices, Pattern, Show, Side, WallChoices
from headscope.explorer.panels.words import fine_percent
from headscope.explorer.registry import Room, View
from headscope.explorer.views.answer.choices import AnswerChoices
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models.analysis.attribution.explanation import LinkAblations, source_links
from headscope.models.work import finish
from support.driver import RIGHT
from support.legible import faults
from support.oracle import oracle, run_masked
from support.window import copied, link_rows, table

STORY = (
    "Maria Kowalski grew up in a small village near the coast, where her father mended nets and "
    "her mother taught at the school. Years later, when she had become a famous doctor in the "
    "capital, the newspapers liked to print the story of how, one winter, young Maria Kow"
)


def click_arrow(ui, number, *button):
    return ui.click(ui.view.arrows, ui.view.arrows.figure.pill(number).center(), *button)


@pytest.fixture
def small(launch, tiny):
    def start(*arguments):
        return launch(" the cat of the dog", "--model", tiny("llama"), *arguments).settle()

    return start


def test_the_room_opens_on_the_one_link_behind_basketball(ui, gpt2):
    ui.replace_text(JORDAN).click(ui.window.rail.buttons[Room.MANY]).check()
    assert ui.said.startswith("“basketball” depends on one link: “Jordan” looks at “Michael”.")
    ids = ui.store.frame.a.ids
    means = finish(gpt2.means.work())
    ((answer,),) = ui.store.frame.focus.question.target

    def chance(links):
        logits = run_masked(oracle("gpt2"), ids, dict.fromkeys(links, "mean"), means).logits
        return f"{logits[0, -1].softmax(0)[answer]:.1%}"

    links = ui.view.links
    assert f"from 50.0% to {chance(links[:1])}." in ui.said
    assert f"out of 2,160, and it is {chance(links)}." in ui.said
    assert ui.view.table.columns[1].texts == [f"50.0% → {chance([link])}" for link in links]
    assert ui.view.curves.data.plots[0].curves[1].values[len(links)] > 0.4


@pytest.mark.slow
def test_the_headline_is_true_when_links_share_the_work_or_none_matter(ui):
    assert ui.choose("Why Friday").check().said.startswith("“Friday” comes mostly from “Thursday”")
    assert ui.store.frame.focus.view.checks.alone.min() > 0.8
    view = ui.replace_text("Monday, Tuesday, Wednesday,").check().view
    alone, together, _ = ui.store.frame.focus.view.checks
    assert "links share the work for “Thursday”. None decides it alone." in ui.said
    assert alone.min() > together[0] / 4 and together[len(view.links)] < together[0] / 2
    ui.press("Home", view.slider).settle()
    halved = int(np.argmax(together <= together[0] / 2))
    assert ui.said.startswith(f"It takes {halved} of the links to halve") and len(view.links) == 1
    assert ui.replace_text("Thank you very").check().said.startswith("No few links decide “much”")
    assert ui.store.frame.focus.view.checks.together.min() > 0.8


@pytest.mark.slow
def test_an_answer_that_comes_from_one_word_names_it(ui, gpt2):
    ui.replace_text("Anna grew up in Madrid, so she speaks fluent").open_view(View.ANSWER)
    assert ui.check().said.startswith("“Spanish” comes mostly from “Madrid”, through 5 heads.")
    result = ui.store.frame.focus.view
    links = result.source.links
    assert {link[3] for link in links} == {5} and set(links) < set(ui.view.links)
    ids = ui.store.frame.a.ids
    means = finish(gpt2.means.work())
    logits = run_masked(oracle("gpt2"), ids, dict.fromkeys(links, "mean"), means).logits
    chance = float(logits[0, -1].softmax(0)[result.question.target[0]])
    assert f"together, and its chance goes from 87.5% to {chance:.1%}." in ui.said


def test_a_link_that_adds_nothing_is_not_among_those_that_share_the_work():
    links = ((3, 0, 5, 2), (4, 0, 5, 2), (5, 0, 5, 2), (6, 0, 5, 3))
    alone = np.float32([0.6, 0.8, 0.799, 0.7])  # the second matters only once the first is muted
    checks = LinkAblations(alone, np.float32([0.8, 0.6, 0.3, 0.299, 0.2]), np.zeros(5))
    assert (checks.contributions > 0).tolist() == [True, True, False, True]
    assert source_links(links, checks) == links[:2]
    alone[1] = 0.85  # alone, it now works against the answer
    assert source_links(links, LinkAblations(alone, checks.together, np.zeros(5))) == links[:1]


@pytest.mark.slow
def test_a_mistake_is_explained_by_the_links_against_the_answer(ui, gpt2):
    assert gpt2.tokenizer.label(gpt2.run(EIFFEL).logits().argmax()) == "·London"
    view = ui.choose("Why not Paris").check().view
    assert "links work against “Paris”" in ui.said
    muted = gpt2.run(EIFFEL, masks=dict.fromkeys(view.links, "mean"))
    assert gpt2.tokenizer.label(muted.logits().argmax()) == "·Paris"
    measured = ui.store.frame.focus.view.checks.together[len(view.links)]
    assert copied(ui)["chance"] == pytest.approx(measured, abs=1e-4)
    assert "against" not in ui.click(view.sides.buttons[False]).check().view.finding.headline.text()


@pytest.mark.slow
def test_with_a_rival_the_verdict_is_on_the_two_words(ui):
    ui.choose("Why not Paris").store.ask(rival=" London")
    assert "links work against “Paris”" in ui.check().said and "from 49.9% to" in ui.said
    assert "only these: “Paris” and “London”" in ui.said


def test_small_chances_keep_two_digits():
    shares = 0.5, 0.00123, 0.000456, 0.0000078, 1e-9, 0
    assert [*map(fine_percent, shares)] == [
        "50.0%",
        "0.1%",
        "0.046%",
        "0.00078%",
        "1.0×10⁻⁷%",
        "0.0%",
    ]


@pytest.mark.slow
def test_a_link_shows_its_table_with_the_effect_that_the_list_gives_and_leads_on(ui, every_word):
    view = ui.choose("Why basketball").settle().view
    assert "“Jordan” looks at “Michael”" in click_arrow(ui, 0).check().view.words.text()
    assert view.link_words.isVisible() and not view.curves.isVisible()
    assert click_arrow(ui, 0).check().view.curves.isVisible()  # a second click lets go
    number = view.links.index((9, 8, 6, 2))
    result = ui.click_row(view.table, number).check().store.frame.focus.view
    rows = link_rows(view.link_words)
    assert rows["Jordan"][1] == "basketball"
    in_the_list = result.checks.alone[number], result.checks.together[0]
    assert result.table.rows[0].writes[1:] == pytest.approx(in_the_list, abs=1e-4)
    assert any("Jordan" in row[0] and "basketball" in row[3] for row in table(ui))
    assert copied(ui)["link"].writes(" Jordan")[1:] == pytest.approx(in_the_list, abs=1e-4)
    assert ui.click(view.offers[1]).check().store.frame.focus.view.key == 2
    ui.open_view(View.ANSWER)
    state = ui.click(view.offers[0]).check().store.state
    assert (state.view, state.head) == (View.STEPS, (9, 8)) and link_rows(ui.view.words) == rows


@pytest.mark.slow
def test_links_become_the_users_masks_in_one_step(small):
    view = (ui := small("--view", "answer")).view
    links = view.links
    chance = ui.store.frame.focus.view.checks.together[len(view.links)]
    ui.click(view.mute_all).check()
    assert ui.store.frame.masks.written() == dict.fromkeys(links, "mean")
    assert ui.store.frame.focus.question.target_prob == pytest.approx(chance, rel=1e-3)
    assert not set(view.links) & set(links) and "Your own masks are in place" in ui.said
    assert not ui.press("Ctrl+Z", ui.editor).settle().store.state.masks
    assert click_arrow(ui, 1, RIGHT).check().store.frame.masks.written() == {links[1]: "mean"}
    third = view.links[2]
    ui.press("Down", view.arrows).settle().press("Down").settle().press("Down").settle().press("M")
    assert third in ui.settle().store.frame.masks.written()


def test_the_first_arrows_come_after_one_round_and_none_outlives_its_text(small):
    ui = small("--view", "answer")
    seen = []
    ui.store.framed.connect(lambda: seen.append([x.strength for x in ui.view.arrows.data.arrows]))
    assert ui.press("End", ui.editor).type(" a").view.arrows.data is None
    ui.check()
    assert seen[:3] == [[], [None] * 2, [None] * 5] and None not in seen[-1]


def test_a_text_too_short_or_too_long_is_told_so(ui):
    ui.replace_text("The").open_view(View.ANSWER)
    assert "no link between two words" in ui.said
    assert "up to 256 tokens" in ui.replace_text(" a" * 256).said


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gpt2", "smollm2-135m"])
def test_twenty_links_in_sixty_tokens_are_readable_and_layers_fit(launch, model, monkeypatch):
    ui = launch(STORY, "--model", model, "--view", "layers")
    ui.window.resize(1280, 690)
    ui.settle().let_layout_rest()
    assert len(ui.store.frame.a) >= 55 and not ui.window.scroll_area.verticalScrollBar().maximum()
    assert not ui.view.stack.verticalScrollBar().maximum()
    assert faults(ui.view, monkeypatch, lambda _: False) == []
    ui.store.set(ui.store.state.choosing(AnswerChoices(20)))
    ui.open_view(View.ANSWER)
    ui.window.session.start_all()
    ui.settle().let_layout_rest()
    figure = ui.view.arrows.figure
    boxes = [figure.arrow_rect(n) for n in range(20)]
    assert not any(a.intersects(b) for a, b in combinations(boxes, 2))
    assert all(ui.view.arrows.viewport_rect.contains(box) for box in boxes)
    assert faults(ui.view.arrows, monkeypatch, lambda _: False) == []


@pytest.mark.slow
def test_every_next_token_offers_why(ui):
    table = ui.replace_text(JORDAN).window.predictions.table
    ui.click(table, table.offer_rect(0).center())
    assert ui.store.state.view is View.ANSWER and ui.store.state.question.target == ""
    ui.press("Ctrl+Z", ui.editor).click_token(2).settle()
    wanted = ui.store.frame.focus.predictions.ids[1]
    asked = ui.press("Down", table).type("?", table).check().store.frame.focus.question
    assert (asked.position, asked.target) == (2, ((wanted,),)) and ui.editor.text() == JORDAN


def test_why_in_write_takes_a_span_as_one_answer(ui):
    ui.replace_text("The Statue of Liberty is in").store.choose(WriteChoices, count=8)
    pane = ui.open_view(View.WRITE).panes[0]
    written = ui.store.frame.focus.view
    at = written.prompt
    first, last = (pane.prose.figure.token_rects(at + n)[0].center() for n in (0, 2))
    ui.drag(pane.prose, first, (last - first).toTuple())
    assert pane.prose.data.underlined == range(at, at + 3)
    asked = ui.click(pane.why).check().store.frame.focus.question
    assert asked[:2] == (at - 1, (written.texts[0].tokens.ids[at : at + 3],))
    assert "the whole answer" in ui.said


def test_why_in_read_explains_the_texts_own_token_also_in_b(small):
    ui = small("--view", "read", "--compare", " the cat in a dog")
    ui.store.show_side(Side.B)
    tokens = ui.settle().store.frame.b
    ui.store.pin(len(tokens) - 2)
    asked = ui.settle().click(ui.view.why).check().store.frame.focus.question
    assert ui.store.frame.a == tokens and asked[:3] == (len(tokens) - 3, (tokens.ids[-2:-1],), ())


@pytest.mark.slow
@pytest.mark.parametrize(("pane", "word"), [(0, "·Friday"), (1, "·Thursday")])
def test_why_in_write_explains_a_token_under_the_masks_that_wrote_it(ui, pane, word):
    view = ui.choose("A model that stutters").settle().view
    asked = ui.click(view.panes[pane].why).settle().store.frame.focus.question
    assert (asked.target_label, bool(ui.store.frame.masks)) == (word, bool(pane))
    assert ui.editor.text() == DAYS and len(ui.store.state.masks) == 1


@pytest.mark.slow
def test_why_in_write_takes_the_text_up_to_a_clicked_token(small):
    ui = small("--view", "write")
    ui.store.set(ui.store.state.choosing(WriteChoices(8)))
    pane = ui.settle().view.panes[0]
    written = ui.store.frame.focus.view
    at = written.prompt + 3
    ids = written.texts[0].tokens.ids
    pane.prose.clicked.emit(at)
    frame = ui.click(pane.why).check().store.frame
    assert frame.a.ids[:at] == ids[:at] and frame.focus.question[:2] == (at - 1, ((ids[at],),))
    assert ui.press("Ctrl+Z", ui.editor).store.state.view is View.WRITE


@pytest.mark.slow
def test_matters_shows_estimates_in_the_grid_and_the_wall(ui, tmp_path, answer):
    ui.click_head((0, 7)).replace_text(JORDAN)
    ui.store.update(grid=GridChoices(pattern=Pattern.MATTERS), wall=WallChoices(Show.MATTERS))
    values = ui.check().grid.data.values
    assert np.unravel_index(values.argmax(), values.shape) == (2, 1) and not ui.grid.data.can_drag
    assert "estimated effect on “basketball”" in ui.tooltip(ui.grid, ui.cell_point(2, 1))
    assert "estimated effect" in ui.tooltip(ui.wall, ui.wall.tile((0, 7)).center())
    assert_allclose(copied(ui)["grid"], values, atol=1e-4)
    assert "up to 256 tokens" in ui.replace_text(" a" * 256).check().grid.hint
    answer(tmp_path / "a.csv")
    assert "no numbers" in ui.choose("Grid as CSV").error


def test_the_numbers_export_and_the_script_gives_them(small, tmp_path, answer):
    ui = small("--view", "answer", "--mask", "0.1:2")
    path = answer(tmp_path / "a.csv")
    _, _, *rows = csv.reader(ui.choose("View as CSV") and path.read_text("utf-8-sig").splitlines())
    names = copied(ui)
    count = len(ui.view.links)
    assert names["links"] == list(ui.view.links) and len(rows) == 20
    assert float(rows[count - 1][7]) == pytest.approx(names["chance"], rel=1e-3)
    first = torch.from_numpy(names["trace"].attention(names["links"][0][:2]))[names["links"][0][2:]]
    assert float(rows[0][5]) == pytest.approx(float(first), rel=1e-3)
