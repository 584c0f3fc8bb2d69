"""1280 × 720, less a title bar, at the usual text size and at 150%."""

import re

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from headscope.explorer.document.state import Fold, State
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.shell.presenter import SCALES
from headscope.explorer.shell.tour.stops import STOPS
from headscope.language import LANGUAGES
from headscope.widgets.base import sizes
from headscope.widgets.base.layout import Scroller
from headscope.widgets.controls.labels import ElidedLabel
from support.driver import LEFT
from support.english import english_in
from support.legible import faults, painted_texts, texts_of
from support.texts import CAT

pytestmark = pytest.mark.slow


def walk(ui, monkeypatch, *folds):
    """The faults at both sizes, folded and with `folds` open. Tokens may be shortened."""
    ui.window.resize(1280, 690)
    ui.settle().window.session.start_all()
    labels = ui.settle().store.frame.tokens.labels + ui.ribbon.labels
    found = []
    for scale in (1.5, 1):
        ui.window.presenter.set_scale(scale)
        for unfolded in dict.fromkeys([folds or ui.store.state.unfolded, ui.store.state.unfolded]):
            ui.store.update(unfolded=unfolded)
            ui.settle().let_layout_rest()
            found += faults(ui.window.body, monkeypatch, lambda x: x in labels or "\u2068" in x)
    assert ui.window.height() == 690
    return found


@pytest.mark.parametrize("code", LANGUAGES)
@pytest.mark.parametrize("view", View)
def test_no_text_of_a_view_is_cut_or_overprinted(ui, view, code, monkeypatch):
    ui.speak(code)
    states = (each.state for each in EXAMPLES if each.state.view is view)
    ui.store.reset(next(states, State(view=view)))
    assert walk(ui, monkeypatch, *Fold) == []


@pytest.mark.parametrize("code", LANGUAGES)
def test_nor_any_of_the_tour(ui, code, monkeypatch):
    ui.speak(code)
    for number, stop in enumerate(STOPS):
        ui.window.tour.go(number)
        assert walk(ui, monkeypatch) == [], stop.title
        if code == "zh":  # a walk of its own would train the tour's models once more
            assert english_in(texts_of(ui.window, monkeypatch), ui.store.frame) == [], stop.title


def test_the_walk_can_fail(launch, monkeypatch):
    ui = launch("--model", "toy").settle()
    ui.window.text.examples.setFixedWidth(20)
    ui.window.heads.findChild(ElidedLabel).setText("word " * 99)
    assert {each.split(":")[0] for each in walk(ui, monkeypatch)} >= {"narrow", "shortened"}


def test_the_first_screen_needs_no_scrolling_and_no_list_scrolls_inside_another(ui, monkeypatch):
    ui.window.resize(1280, 690)
    ui.click_token(3).settle().let_layout_rest()
    assert not any(x.verticalScrollBar().maximum() for x in ui.children(Scroller) if x.isVisible())
    view = ui.press("Esc", ui.editor).arithmetic()
    assert walk(ui.replace_text(f"{CAT}. " * 3), monkeypatch) == []
    assert view.keys.count == 12 and "strongest" in view.notes[0].text()


def test_the_layout_rests_at_every_height_at_which_a_scroll_bar_comes_or_goes(ui):
    widths = set()
    for height in range(600, 720, 6):
        ui.window.resize(1280, height)
        ui.let_layout_rest()
        widths.add(ui.view.picture.width())
    assert len(widths) == 1


def test_headers_never_overprint_as_a_splitter_moves(ui, monkeypatch):
    for view in (View.STEPS, View.SOURCES, View.LAYERS):
        ui.open_view(view)
        for width in (1, 430, 560):
            ui.window.splitters["columns"].setSizes([300, width, 1100 - width])
            QTest.qWait(20)
            assert not [x for x in faults(ui.window.body, monkeypatch, bool) if "overprinted" in x]


def test_the_window_scales_and_still_takes_clicks_and_keys(launch):
    ui = launch("--model", "toy").settle()
    controls = ui.window.tour_button, ui.window.status, ui.editor, ui.window.heads.all.legend
    before = [each.height() for each in controls]
    for _ in range(3):
        ui.press("Ctrl+=", ui.editor)
    ui.let_layout_rest()
    assert sizes.scale() == 1.5
    assert [each.height() for each in controls] == pytest.approx([1.5 * x for x in before], abs=4)
    point = (ui.token_point(3) * 1.5).toPoint()
    QTest.mouseClick(ui.ribbon.viewport(), LEFT, pos=point)
    assert ui.settle().store.selection.chosen == 3
    assert ui.tooltip(ui.ribbon, ui.token_point(3)).startswith("Token 3: cat")
    assert ui.press("F2", ui.ribbon).type("s").check().editor.text() == f"{CAT}s"
    plane = ui.open_view(View.SPACE).plane
    ui.let_layout_rest()
    spot = plane.mapFromScene(plane.getViewBox().mapViewToScene(QPointF(*plane.data.points[2])))
    assert (
        plane.tooltip_at(QPointF(spot) / 1.5) == plane.tooltip_at(QPointF(*plane.spots()[2])) != ""
    )
    ui.press("Ctrl+-", ui.editor)
    assert sizes.scale() == 1.25
    ui.press("Ctrl+0", ui.editor)
    ui.let_layout_rest()
    assert [each.height() for each in controls] == before


def test_every_panel_grows_in_a_large_window(launch):
    ui = launch("--model", "toy").settle()
    panels = ui.window.text, ui.window.heads, ui.window.grid
    before = [each.size() for each in panels]
    ui.window.resize(2400, 1400)
    QTest.qWait(50)
    assert all(
        x.width() > 1.3 * y.width() and x.height() > y.height()
        for x, y in zip(panels, before, strict=True)
    )


@pytest.mark.parametrize(
    ("size", "words"), [((1280, 690), 7), ((1280, 690), 3), ((2400, 1400), 15)]
)
def test_no_scale_takes_the_numbers_out_of_the_grid(launch, monkeypatch, size, words):
    ui = launch("--model", "toy", "cat " * (words - 1) + "cat").settle()
    ui.window.resize(*size)
    for scale in SCALES:
        ui.window.presenter.set_scale(scale)
        if not ui.grid.isVisible():  # it folds away last
            assert scale > 1.5
            ui.window.presenter.fill(ui.window.grid)
        ui.let_layout_rest()
        texts = [text for text, *_ in painted_texts(ui.grid, monkeypatch)]
        assert any(re.fullmatch(r"0?\.\d\d", text) for text in texts), scale
        assert ui.window.size().toTuple() == size


def test_what_does_not_fit_folds_away_and_comes_back(launch):
    ui = launch("--model", "toy").settle()
    window = ui.window
    window.resize(1280, 690)
    window.presenter.set_scale(1.5)
    assert not window.heads.isVisible() and not window.predictions.isVisible()
    window.presenter.fill(window.heads)
    assert window.heads.isVisible() and not window.grid.isVisible()
    window.presenter.fill(None)
    window.resize(2400, 1400)
    assert window.heads.isVisible() and window.predictions.isVisible()
    window.resize(1280, 690)
    window.presenter.set_scale(3)
    ui.let_layout_rest()
    assert window.scroll_area.horizontalScrollBar().maximum() > 0
    window.presenter.set_scale(1)
    ui.let_layout_rest()
    assert window.heads.isVisible() and not window.scroll_area.horizontalScrollBar().maximum()
    assert ui.grid.zoom == 1
