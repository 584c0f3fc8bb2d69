import csv

import numpy as np
import pytest
import torch
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from headscope.explorer.compute import scheduler
from headscope.explorer.compute.engine import Engine
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import Method
from headscope.models.core.scoring import Stage
from headscope.models.masks import Mode
from headscope.widgets.base import theme
from headscope.widgets.controls.labels import Line
from support.driver import RIGHT
from support.fresh import close
from support.texts import DRINK
from support.tiny import windowed


def test_the_indirect_object_walk_through(ui):
    view = ui.choose("Which heads pick the name").settle().view
    assert "+3.36" in ui.said
    assert view.ranked[:3] == [(10, 7), (9, 9), (9, 6)]
    known = []
    ui.store.framed.connect(lambda: known.append(len(view.ranked)))
    ui.click(view.bar.methods.buttons[Method.ZERO])
    assert not view.ranked  # the direct effects are gone at once
    ui.settle()
    assert known == list(range(0, 145, 12))
    assert view.map.content.values[0, 10] == pytest.approx(-3.095, abs=0.01)
    assert ui.click_row(view.ranking, 0).wall.head == (0, 10)
    ui.click_row(view.ranking, 0, RIGHT)
    assert not view.ranked
    assert ui.settle().view.map.content.values[0, 10] == 0
    ui.press("Ctrl+Shift+M").click(view.bar.replacements.buttons[Method.PATCH]).check()
    assert "−2.48" in ui.said


def test_typing_goes_on_during_a_sweep_and_a_cancelled_one_resumes(ui):
    view = ui.open_view(View.EFFECTS)
    ui.click(view.bar.methods.buttons[Method.ZERO]).wait(lambda: view.ranked)
    ui.type(" today")
    assert not view.ranked
    ui.wait(lambda: view.ranked)
    assert ui.ribbon.labels[-1] == "today"
    ui.click(view.finding.cancel).settle()
    assert 0 < len(view.ranked) < 144
    ui.click(view.finding.start).check()
    assert len(view.ranked) == 144


def test_a_long_sweep_shows_an_estimate_and_waits(ui, monkeypatch):
    monkeypatch.setattr(scheduler, "LONG", 0)
    view = ui.open_view(View.EFFECTS)
    ui.click(view.bar.replacements.buttons[Method.MEAN]).settle()
    assert "takes about" in view.finding.summary.text()
    assert not view.ranked
    ui.click(view.finding.start).check()
    assert len(view.ranked) == 144


def test_a_bad_target_or_second_sentence_shows_how_it_splits(ui):
    view = ui.open_view(View.EFFECTS)
    assert "“,” has a chance of 17.1%" in ui.said and "“,” leads the average" in ui.said
    ui.type(" headscope", ui.fields["target"]).check()
    assert "·head | scope" in view.finding.summary.text()
    assert not view.ranked
    ui.press("Ctrl+A").press("Del").click(view.bar.replacements.buttons[Method.PATCH])
    ui.settle().click(view.finding.compare).press("Ctrl+A").type("A dog", ui.editors.b).check()
    assert "(⟨start⟩ | A | ·dog)" in view.finding.summary.text()


def test_the_layers_view_ends_where_the_prediction_panel_is(ui):
    view = ui.choose("An answer takes shape").settle().view
    assert "“Friday” is the top guess from layer 9 on" in ui.said
    assert "rises most in layer 9" in ui.said and "most from “Thursday”" in ui.said
    data = view.chart.data
    figure = view.chart.figure
    assert data.chances[-1] == pytest.approx(
        ui.window.predictions.table.columns[2].values[0], abs=1e-4
    )
    assert np.allclose(data.intake.sum(1), 1) and "9 × 768 = 6,912" in data.handed_words
    tips = [ui.tooltip(view.chart, figure.row(n).center() + QPointF(400, 0)) for n in (2, 11)]
    assert "An estimate" in tips[0] and "The model's own" in tips[1]
    assert ui.type(" Friday").check().view.chart.data.handed == 10
    assert ui.click(view.chart, figure.row(2).center()).wall.head[0] == 2


def test_the_plane_and_the_rank_slider(ui):
    view = ui.open_view(View.SPACE)
    ui.check()
    spots = view.plane.spots()
    assert spots[:, 0].argmax() == 6  # the strongest key lies farthest along the query
    assert "key 6: the" in ui.tooltip(view.plane, QPointF(*spots[6]))
    assert ui.click(view.plane, QPointF(*spots[6])).ribbon.marks.second == 6
    assert ui.store.frame.focus.view.poorer is None
    ui.click(view.fold.button).press("Home", view.slider).settle()
    assert "With 1 of 64" in view.verdict.text()
    assert not np.allclose(view.grid.data.values, ui.grid.data.values, atol=0.1)
    ui.press("End").settle()
    assert "100%" in view.verdict.text()
    assert "at most" in view.caveat.text()
    assert len(ui.choose("Hide the start token").settle().view.plane.spots()) == 7


def test_the_toy_names_its_dimensions_and_disowns_its_predictions(launch):
    ui = launch("--model", "toy").settle()
    table = ui.view.picture.cards[0].strip
    point = QPointF(table.spans()[0][0] + 3, table.row_rect(0).center().y())
    assert "dimension 0 (article)" in ui.tooltip(table, point)
    assert "hand-wired" in ui.window.predictions.note.text()
    assert "wired by hand" in ui.arithmetic().writes.text()
    view = ui.open_view(View.SPACE)
    ui.choose("Article and position", view.axes.menu()).check()
    assert view.plane.data.points[6].tolist() == [1, 6 / 32]
    for other in (View.LAYERS, View.EFFECTS):
        assert "hand-wired" in ui.open_view(other).finding.summary.text()


@pytest.mark.parametrize("view", View)
def test_every_control_has_a_name_and_a_tooltip_and_tab_reaches_it(ui, view):
    ui.click_head((0, 0), RIGHT).open_view(view)
    reached = []
    for _ in range(70):
        reached.append(ui.press("Tab").window.focusWidget())
    for widget in ui.window.body.findChildren(QWidget):
        is_button = isinstance(widget, QAbstractButton)
        if (
            widget.isVisible()
            and widget.isEnabled()
            and (is_button or widget.focusPolicy() & Qt.FocusPolicy.TabFocus)
        ):
            assert widget.accessibleName() and widget.toolTip(), widget
            widget = widget.focusProxy() or widget  # a spin box holds a field
            group = widget.group().buttons() if is_button and widget.group() else [widget]
            assert set(group) & set(reached), widget.accessibleName()  # arrows move within a group


@pytest.mark.parametrize("view", View)
def test_nothing_is_squeezed_at_1280_by_720(ui, view):
    ui.window.resize(1280, 720)
    ui.replace_text(DRINK * 5).click_head((9, 9)).click_head((9, 9), RIGHT).open_view(view)
    for _ in range(3):
        QApplication.processEvents()
    assert ui.window.minimumSizeHint().boundedTo(ui.window.size()) == ui.window.minimumSizeHint()
    for widget in ui.window.findChildren(QWidget):
        if widget.isVisible() and isinstance(widget, QAbstractButton):
            assert widget.width() >= widget.sizeHint().width(), widget.text()
        if widget.isVisible() and isinstance(widget, Line):
            assert widget.shown() == widget.text()


def test_the_theme_follows_the_system_unless_one_is_chosen(ui, monkeypatch):
    def background():
        return ui.grid.viewport().grab().toImage().pixelColor(1, 1).name()

    hints = QApplication.styleHints()
    for scheme, expected in [
        (Qt.ColorScheme.Dark, theme.DARK),
        (Qt.ColorScheme.Light, theme.LIGHT),
    ]:
        monkeypatch.setattr(type(hints), "colorScheme", lambda _, scheme=scheme: scheme)
        hints.colorSchemeChanged.emit(scheme)
        assert background() == expected.card
    ui.choose("Dark")
    assert background() == theme.DARK.card


def test_a_mask_that_needs_measuring_says_so_and_the_work_can_be_cancelled(
    launch, tmp_path, monkeypatch
):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "empty"))
    ui = launch("--model", "pythia-70m", "--mask", "1.1:mean")
    status = ui.window.status
    ui.wait(lambda: status.bar.isVisible() and ui.store.frame)
    assert ui.store.frame.running is Task.MEANS
    assert "not applied yet" in status.doing.text()
    ui.click(status.cancel).type(" today").settle()
    assert ui.ribbon.labels[-1] == "today"
    assert "not applied yet" in status.doing.text()
    ui.click(status.resume).settle()
    assert ui.store.frame.masks.heads == {(1, 1): Mode.MEAN}
    assert not status.doing.text()


def test_going_back_to_a_question_shows_its_answer_at_once(launch, tiny):
    ui = launch("--model", tiny("llama"), "--view", "effects").settle()
    before = ui.click(ui.view.bar.methods.buttons[Method.ZERO]).settle().view.map.content.values
    ui.type("!").settle().click_head((0, 0), RIGHT).settle()
    frames = []
    ui.store.framed.connect(lambda: frames.append(ui.store.frame))
    ui.press("Ctrl+Z", ui.editor).press("Ctrl+Z").settle()
    assert [np.array_equal(frame.focus.view.values, before) for frame in frames] == [True]


def test_a_window_and_another_scale_reach_every_view_and_export(launch, tiny, tmp_path, answer):
    ui = launch(DRINK, "--model", tiny("qwen2"), "--head", "0.1", "--token", "8").settle()
    model = windowed(tiny("qwen2"))
    ui.choose("Start token")  # a Qwen opens without it, so the token is now number 9
    ui.window.session.adopt(Engine(model, ui.store.state.model))
    trace = model.run(DRINK, start_token=True)
    view = ui.arithmetic()
    distant = QColor(theme.LIGHT.distant)
    weights = trace.attention((0, 1))[9, :10]
    assert np.flatnonzero(weights).tolist() == [6, 7, 8, 9]
    close(torch.from_numpy(view.keys.columns[3].values[6:]).softmax(0), weights[6:])
    assert view.keys.columns[3].title == "score: q·k ÷ 1.5"
    assert "This layer sees only the last 4 keys" in view.notes[0].text()

    def colour_at(widget, point):
        return widget.viewport().grab().toImage().pixelColor(point.toPoint())

    for key in (5, 6):
        cell = ui.grid.figure.cell_rect(9, key).center()
        token = ui.token_point(key)
        assert ("window" in ui.tooltip(ui.grid, cell)) == (key == 5)
        assert ("window" in ui.tooltip(ui.ribbon, token)) == (key == 5)
    assert colour_at(ui.grid, ui.grid.figure.cell_rect(12, 3).center()) == distant
    corners = [ui.wall.tile((layer, 3)).bottomLeft() + QPointF(3, -3) for layer in range(3)]
    assert [colour_at(ui.wall, corner) == distant for corner in corners] == [True, False, True]
    plane = ui.open_view(View.SPACE).plane.data
    close(torch.from_numpy(plane.scores).softmax(0), weights[plane.first :])
    path = answer(tmp_path / "a.csv")
    ui.click(ui.window.grid.stages.buttons[Stage.CAUSAL]).settle().choose("Grid as CSV")
    row = list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1 + 9][1:]
    assert [n for n, cell in enumerate(row) if cell] == [6, 7, 8, 9]
