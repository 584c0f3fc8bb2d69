"""Circuit, in the window."""

from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from headscope.explorer.compute import scheduler
from headscope.explorer.document.example import MARY_GIVES
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.circuit import compute
from headscope.explorer.views.circuit.choices import GREATER_THAN, CircuitChoices
from headscope.widgets.base.paint import text_width
from headscope.widgets.base.theme import Face
from support.driver import LEFT, RIGHT
from support.texts import CORRUPTED, DRINK
from support.window import copied, show, table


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
    assert view.feeds.heading.text() == "What feeds L9 H9 at “to”"
    assert view.feeds.table.columns[0].texts[0] == "L8 H6 at “to”"
    assert "“Mary” 67% in A, and that place 5% in B" in view.feeds.note.text()


@pytest.mark.slow
def test_the_slider_is_measured_is_undone_and_says_when_it_is_poor(ui, view):
    ui.press("PgDown", view.slider).press("PgDown").check()
    assert "10 heads make 41%" in view.finding.headline.text()
    assert "poor" in view.finding.headline.text()
    ui.press("Ctrl+Z").check()
    assert len(view.nodes) == 20 and "poor" not in view.finding.headline.text()


@pytest.mark.slow
def test_a_click_shows_a_head_and_one_more_follows_or_masks_it(ui, view):
    ui.click(view.canvas, spot(view, (8, 6, 14))).settle().click_row(view.feeds.table, 0).check()
    assert (ui.store.state.head, ui.grid.marks.chosen) == ((5, 5), 10)
    assert view.feeds.heading.text() == "What feeds L5 H5 at “John”"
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


@pytest.mark.slow
def test_with_nothing_to_show_it_says_what_to_change(ui):
    view = ui.open_view(View.CIRCUIT)
    finding = view.finding
    assert "Press Compare" in finding.summary.text() and finding.example.isVisible()
    ui.click(finding.compare).check()
    assert "do not differ" in finding.headline.text()
    ui.type(" again", ui.editors.b).check()
    assert "A has 8 tokens while B has 9. Change words one for one" in finding.summary.text()
    ui.type(" today").type(" the", ui.fields["target"]).type(" the", ui.fields["rival"]).check()
    assert "are the same" in finding.summary.text()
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


@pytest.mark.slow
def test_a_long_circuit_waits_to_be_started(ui, monkeypatch):
    monkeypatch.setattr(scheduler, "LONG", 1e-9)
    view = ui.choose("A circuit finds the name").settle().view
    assert "takes about" in view.finding.summary.text() and not view.nodes
    ui.click(view.finding.start).check()
    assert "81%" in view.finding.headline.text()


@pytest.mark.slow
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


def test_a_circuit_so_small_that_its_curve_is_its_check(launch, tiny, monkeypatch):
    monkeypatch.setattr(compute, "CURVE_TOKENS", 0)
    ui = launch("a b", "--compare", "a c", "--model", tiny("llama"), "--view", "circuit").check()
    assert list(ui.store.frame.focus.view.metrics) == [0, len(ui.view.nodes)] != [0, 0]


@pytest.mark.slow
def test_an_mlp_is_a_node_with_links_and_a_real_patch(ui):
    ui.store.try_example(GREATER_THAN)
    view = ui.check().view
    assert ui.said.startswith("These 14 heads and MLPs make 75% of the difference between A and B.")
    box = view.nodes.index((9, 12, 12))
    ui.click(view.canvas, view.canvas.box_rect(box).center()).settle()
    assert view.canvas.marked == box and view.feeds.links[0].sender == (9, 1, 12)
    assert "alone from B, it is +1.88" in view.feeds.note.text()
    measured = {row[1]: float(row[-1]) for row in table(ui) if row[0] == "real run"}
    assert measured["share of the difference"] == pytest.approx(copied(ui)["faithfulness"], 1e-3)
    assert measured["MLP 9"] == pytest.approx(1.88, abs=0.01)
    ui.click(view.canvas, view.canvas.box_rect(box).center(), RIGHT).settle()
    assert ui.store.frame.masks.written() == {"mlp 9": "zero"}
    ui.click(view.mlps).check()
    assert not ui.store.state.of(CircuitChoices).mlps and all(x[1] < 12 for x in view.nodes)


@pytest.mark.slow
def test_a_suggested_b_is_taken_with_one_click(ui):
    ui.replace_text("Monday, Tuesday, Wednesday,").open_view(View.CIRCUIT)
    ui.settle()
    offer = (offers := ui.view.suggestions).offered[0]
    ui.click_row(offers.table, 0).check()
    assert ui.store.state.other == offer.text and ui.view.nodes and not offers.isVisible()
    assert (
        ui.store.frame.focus.question.other_logit_diff
        < 0
        < ui.store.frame.focus.question.logit_diff
    )
    assert ui.press("Ctrl+Z", ui.editor).settle().store.state.other is None


@pytest.mark.slow
def test_what_feeds_a_head_adds_up_and_no_wire_passes_behind_a_box(ui):
    for size in ((1280, 690), (1440, 900)):
        ui.window.resize(*size)
        view = show(ui, State(text=DRINK, other=MARY_GIVES, head=(9, 9), view=View.CIRCUIT))
        effect = view.canvas.data.boxes[view.canvas.marked].effect
        assert view.feeds.table.columns[-1].values.sum() == pytest.approx(effect, abs=1e-4)
        figure = view.canvas.figure
        insides = [rect.adjusted(0.5, 0, -0.5, 0) for rect in figure.layout.rects]
        for path in figure.paths.values():
            points = map(path.pointAtPercent, np.linspace(0, 1, 200))
            assert not any(rect.contains(point) for point in points for rect in insides)
