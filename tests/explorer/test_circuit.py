"""Circuit and Why there?, in the window."""

from itertools import combinations

import pytest
from PySide6.QtCore import QRectF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from headscope.explorer.compute import scheduler
from headscope.explorer.document.masks import of_heads
from headscope.explorer.registry import View
from headscope.explorer.views.circuit import compute
from headscope.widgets.base.paint import text_width
from headscope.widgets.base.theme import Face
from support.driver import LEFT, RIGHT
from support.texts import CORRUPTED, DRINK


@pytest.fixture
def view(ui):
    return ui.choose("A circuit finds the name").settle().view


def spot(view, node):
    return view.canvas.box_rect(view.nodes.index(node)).center()


def test_the_example_opens_on_the_known_circuit_and_its_hint_is_true(ui, view):
    ui.check()
    assert (
        view.finding.headline.text() == "These 20 heads make 81% of the difference between A and B."
    )
    assert "with every other head taken from B, by +2.24" in ui.said
    wires = {
        (view.nodes[w.sender], view.nodes[w.receiver or 0], w.port) for w in view.canvas.data.wires
    }
    assert {((5, 5, 10), (8, 6, 14), "value"), ((8, 6, 14), (9, 9, 14), "query")} <= wires
    assert view.feeds.heading.text() == "What feeds 9.9 at “to”"
    assert view.feeds.table.columns[0].texts[0] == "8.6 at “to”"
    assert "“Mary” 67% in A, and that place 5% in B" in view.feeds.note.text()


def test_the_slider_is_measured_is_undone_and_says_when_it_is_poor(ui, view):
    ui.press("PgDown", view.slider).press("PgDown").check()
    assert "10 heads make 41%" in view.finding.headline.text()
    assert "poor" in view.finding.headline.text()
    ui.press("Ctrl+Z").check()
    assert len(view.nodes) == 20 and "poor" not in view.finding.headline.text()


def test_a_click_shows_a_head_and_one_more_follows_or_masks_it(ui, view):
    ui.click(view.canvas, spot(view, (8, 6, 14))).settle().click_row(view.feeds.table, 0).check()
    assert (ui.store.state.head, ui.grid.marks.chosen) == ((5, 5), 10)
    assert view.feeds.heading.text() == "What feeds 5.5 at “John”"
    ui.click(view.feeds.switch_off)
    assert view.canvas.data is None  # at once
    ui.check()
    assert (5, 5, 10) not in view.nodes
    ui.click(ui.masks.rows[0].remove).settle().click(view.canvas, spot(view, (3, 0, 10)), RIGHT)
    assert ui.store.state.masks == of_heads([(3, 0)])
    ui.press("Ctrl+Z").settle()
    QTest.mouseDClick(view.canvas.viewport(), LEFT, pos=spot(view, (3, 0, 10)).toPoint())
    ui.check()
    assert (ui.store.state.view, ui.wall.head, ui.ribbon.marks.chosen) == (View.STEPS, (3, 0), 10)


def test_the_keyboard_walks_the_heads_in_order(ui, view):
    assert ui.press("Home", view.canvas).store.state.head[0] == 0
    assert ui.press("End").store.state.head == (11, 10)
    assert ui.press("Left").press("Return").store.state.view is View.STEPS


def test_an_early_head_says_that_its_effect_goes_through_an_mlp(ui, view):
    early = [box for box in view.canvas.data.boxes if box.layer < 2]
    wired = {view.canvas.data.boxes[wire.sender] for wire in view.canvas.data.wires}
    assert all(box.through_mlps or box in wired for box in view.canvas.data.boxes)
    box = next(box for box in early if box.through_mlps)
    point = view.canvas.box_rect(view.canvas.data.boxes.index(box)).center()
    assert "takes the most" in ui.tooltip(view.canvas, point)


def test_with_nothing_to_show_it_says_what_to_change(ui):
    view = ui.open_view(View.CIRCUIT)
    finding = view.finding
    assert "Press Compare" in finding.summary.text() and finding.example.isVisible()
    ui.click(finding.compare).check()
    assert "do not differ" in finding.headline.text()
    ui.type(" again", ui.editors.b).check()
    assert "A has 8 tokens while B has 9. Change words one for one" in finding.summary.text()
    ui.type(" today").type(" the", ui.fields["target"]).type(" the", ui.fields["rival"]).check()
    assert "the same token" in finding.summary.text()
    ui.press("Ctrl+Z", ui.editor)
    ui.type(" a" * 250).type(" a" * 250, ui.editors.b).settle()
    assert "up to 256 tokens" in finding.summary.text()
    ui.click(finding.example).check()
    assert len(view.nodes) == 20


def test_no_share_is_given_of_a_difference_that_the_heads_do_not_make(launch):
    ui = launch("the cat sat", "--compare", "a cat sat", "--model", "toy", "--view", "circuit")
    assert "almost no difference" in ui.settle().view.finding.headline.text()


def test_a_head_that_is_kept_at_two_tokens_is_not_counted_twice(ui, view):
    ui.press("PgUp", view.slider).press("PgUp").settle()
    assert len({node[:2] for node in view.nodes}) == 28
    assert view.finding.headline.text().startswith("Heads in these 30 places make 86%")


def test_a_long_circuit_waits_to_be_started(ui, monkeypatch):
    monkeypatch.setattr(scheduler, "LONG", 1e-9)
    view = ui.choose("A circuit finds the name").settle().view
    assert "takes about" in view.finding.summary.text() and not view.nodes
    ui.click(view.finding.start).check()
    assert "81%" in view.finding.headline.text()


@pytest.mark.parametrize("model", ["gpt2", "smollm2-135m"])
def test_thirty_heads_are_all_legible_at_1280_by_720(launch, real, model):
    ui = launch(DRINK, "--compare", CORRUPTED, "--view", "circuit", "--model", model)
    ui.window.resize(1280, 720)
    view = ui.press("PgUp", ui.view.slider).press("PgUp").view
    ui.wait(lambda: " 30 " in view.finding.headline.text())
    QApplication.processEvents()
    canvas = view.canvas
    rects = [canvas.box_rect(n) for n in range(30)]
    assert canvas.figure.layout.two_lines and ui.window.height() == 720
    assert all(QRectF(canvas.viewport().rect()).contains(rect) for rect in rects)
    assert not any(a.intersects(b) for a, b in combinations(rects, 2))
    for box, rect in zip(canvas.data.boxes, rects, strict=True):
        assert text_width(box.name, Face.SMALL_BOLD) <= rect.width()


def test_why_there_follows_a_head_to_its_sources_and_back(ui):
    view = ui.choose("One head feeds another").settle().view
    ui.check()
    assert "MLP 0 helps the query most, and head 4.11 the key" in view.finding.headline.text()
    names, looks, _, shares = view.lists[1].columns
    assert (names.texts[0], looks.texts[0]) == ("4.11", "→urs")
    assert shares.values[0] == pytest.approx(3.902, abs=0.005)
    before = ui.store.state
    assert ui.click_row(view.lists[0], 0).store.state == before  # an MLP has no query
    ui.click_row(view.lists[1], 0).click_row(view.lists[1], 0).check()
    assert "In layer 4, head 11, “…ley” gives “…urs” #1" in view.finding.summary.text()
    assert view.back.text() == "Back to 5.5"
    assert ui.click(view.back).store.state == before
    ui.settle().click_row(view.lists[1], 0, RIGHT).check()
    assert "4.11" not in view.lists[1].columns[0].texts
    ui.type("ley").check()
    assert "In layer 5, head 5, “…ley” #2 gives" in view.finding.summary.text()


def test_why_there_compares_two_chosen_keys(ui):
    view = ui.replace_text(DRINK).click_head((9, 9)).open_view(View.SOURCES)
    ui.choose("“John”", view.versus.menu()).check()
    assert "leads “John” #1 by +2.25" in ui.said
    ui.press("Home", ui.editor).type("So: ").check()
    assert "leads “John”" in ui.said
    ui.choose("The mean of", view.versus.menu()).click_token(9, RIGHT).check()
    assert "does not favour" in view.finding.headline.text()
    ui.click_token(6, RIGHT).check()
    assert view.finding.headline.text().startswith("For “John”")
    ui.click_token(0).check()
    assert "sees only itself" in view.finding.summary.text()


def test_why_there_names_no_winner_where_the_parts_cancel(ui):
    view = ui.open_view(View.SOURCES)
    seen = set()
    for head in [(layer, h) for layer in (1, 2, 3) for h in range(12)]:
        ui.store.choose_head(head)
        sources = ui.settle().store.frame.focus.view.sources
        largest = max(map(abs, [*sources.query.values(), *sources.key.values()]))
        if sources.lead > 0:
            seen.add(cancels := largest > 2 * sources.lead)
            assert ("helps the query most" in view.finding.headline.text()) != cancels
    assert seen == {True, False}


def test_a_circuit_so_small_that_its_curve_is_its_check(launch, tiny, monkeypatch):
    monkeypatch.setattr(compute, "CURVE_TOKENS", 0)
    ui = launch("a b", "--compare", "a c", "--model", tiny("llama"), "--view", "circuit").check()
    assert list(ui.store.frame.focus.view.metrics) == [0, len(ui.view.nodes)] != [0, 0]
