"""1280 × 720, less a title bar, at the usual text size and at the largest."""

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.shell.tour_script import STOPS
from headscope.widgets.controls.labels import Line
from support.driver import LEFT
from support.legible import faults
from support.texts import CAT


def walk(ui, monkeypatch):
    """The faults at both sizes. A token, or a line of tokens, may be shortened."""
    ui.window.resize(1280, 690)
    ui.settle().window.session.start_all()
    labels, found = ui.settle().store.frame.tokens.labels, []
    for scale in (3, 1):
        ui.window.magnifier.magnify(scale)
        QTest.qWait(60)
        found += faults(ui.window.body, monkeypatch, lambda x: x in labels or "\u2068" in x)
    assert ui.window.height() == 690
    return found


@pytest.mark.parametrize("view", View)
def test_no_text_of_a_view_is_cut_or_overprinted(ui, view, monkeypatch):
    states = (each.state for each in EXAMPLES if each.state.view is view)
    ui.store.reset(next(states, State(view=view)))
    assert walk(ui, monkeypatch) == []


def test_nor_any_of_the_tour(ui, monkeypatch):
    for number, stop in enumerate(STOPS):
        ui.window.tour.go(number)
        assert walk(ui, monkeypatch) == [], stop.title


def test_the_walk_can_fail(launch, monkeypatch):
    ui = launch("--model", "toy").settle()
    ui.window.text.findChild(type(ui.window.text.start_token)).setFixedWidth(20)
    ui.window.heads.findChild(Line).setText("word " * 99)
    assert {each.split(":")[0] for each in walk(ui, monkeypatch)} >= {"narrow", "shortened"}


def test_match_shows_all_eight_keys_and_no_list_scrolls_inside_another(ui, monkeypatch):
    walk(ui, monkeypatch)
    keys = ui.view.keys
    assert (
        keys.count == 8
        and keys.viewport().visibleRegion().boundingRect().height() >= keys.full_height
    )
    assert walk(ui.replace_text(f"{CAT}. " * 3), monkeypatch) == []
    assert keys.count == 12 and "strongest" in ui.view.notes[2].text()


def test_headers_never_overprint_as_a_splitter_moves(ui, monkeypatch):
    for view in (View.STEPS, View.SOURCES, View.LAYERS):
        ui.open_view(view)
        for width in (1, 430, 560):
            ui.window.splitters["columns"].setSizes([300, width, 1100 - width])
            QTest.qWait(20)
            assert not [x for x in faults(ui.window.body, monkeypatch, bool) if "overprinted" in x]


def test_the_window_scales_and_still_takes_clicks_and_keys(launch):
    ui = launch("--model", "toy").settle()
    magnifier, size = ui.window.magnifier, ui.window.body.size()
    assert ui.press("Ctrl+=", ui.editor).press("Ctrl+=").settle().window.magnifier.scale == 1.25
    view = magnifier.layout().currentWidget()
    point = ui.ribbon.mapTo(ui.window.body, ui.token_point(3)) * 1.25
    QTest.mouseClick(view.viewport(), LEFT, pos=QPointF(point).toPoint())
    assert ui.settle().store.selection.chosen == 3
    assert ui.tooltip(view, point).startswith("Token 3: cat")
    ui.press("F2", view)
    QTest.keyClicks(view, "s")
    assert ui.check().editor.text() == f"{CAT}s"
    assert ui.press("Ctrl+-", view).window.magnifier.scale == pytest.approx(1.1)
    assert ui.press("Ctrl+0", view).settle().window.body.size() == size
    assert ui.window.focusWidget() is ui.editor


def test_every_panel_grows_in_a_large_window(launch):
    ui = launch("--model", "toy").settle()
    panels = ui.window.text, ui.window.heads, ui.window.grid
    before = [each.size() for each in panels], ui.view.keys.row_height
    ui.window.resize(2400, 1400)
    QTest.qWait(50)
    assert all(
        x.width() > 1.3 * y.width() and x.height() > y.height()
        for x, y in zip(panels, before[0], strict=True)
    )
    assert ui.view.keys.row_height > before[1]


@pytest.mark.parametrize("view", ["steps", "space"])
def test_the_scale_comes_to_rest_in_a_window_of_any_height(launch, view):
    """A larger scale makes the bars taller and wraps lines, and so may no longer fit."""

    def note():
        scales.append(magnifier.scale)
        if len(scales) > 12:
            magnifier.wanted = 1  # or the test would hang

    ui, scales = launch("--model", "toy", "--view", view).settle(), []
    magnifier = ui.window.magnifier
    magnifier.scaled.connect(note)
    magnifier.magnify(3)
    for height in range(690, 730):
        scales.clear()
        ui.window.resize(1700, height)
        QTest.qWait(20)
        assert len(scales) <= 12, f"{height}: {scales}"
        assert magnifier.scale > 1
        assert ui.window.body.minimumSizeHint().height() * magnifier.scale <= magnifier.height()


def test_a_panel_that_fills_the_window_grows_each_time(launch):
    ui, scales = launch("--model", "toy").settle(), []
    ui.window.magnifier.magnify(3)
    for _ in range(4):
        ui.press("Ctrl+F", ui.editor)
        QTest.qWait(60)
        scales.append(ui.window.magnifier.scale)
    assert scales[:2] == scales[2:] and scales[0] > scales[1] > 1
