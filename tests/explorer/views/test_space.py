"""Q·K space, in the window."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PySide6.QtCore import QPointF

from headscope.explorer.document import saved
from headscope.explorer.exports.export import export_view
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.explorer.views.steps.choices import TABLES
from headscope.widgets.charts import plane_figure
from support.driver import RIGHT
from support.window import copied, show


@pytest.mark.slow
def test_the_map_has_countries_in_one_corner_and_a_click_puts_one_in_the_text(ui, every_word):
    plane = show(ui, replace(TABLES[0].state, view=View.SPACE)).plane
    data = ui.check().view.plane.data
    india = data.labels.index("India")
    assert len(data.labels) > 150 and data.points[india, 0] > np.quantile(data.points[:, 0], 0.9)
    nearest = np.argsort(np.linalg.norm(plane.spots() - plane.spots()[india], axis=1))[:10]
    assert sum(data.labels[n][0].isupper() for n in nearest) >= 8  # names of places
    spot = QPointF(*plane.spots()[india])
    assert ui.tooltip(plane, spot).startswith("India\nscore: q·k ÷ √64")
    assert "India" in ui.click(plane, spot).check().editor.text()
    scores = ui.arithmetic().keys.columns[4].values
    assert scores[5] == pytest.approx(data.points[india, 0], abs=1e-3)


def test_the_map_zooms_and_takes_keys_and_the_rank_slider_thins_the_grid(ui):
    view = ui.open_view(View.SPACE)
    plane = ui.check().view.plane
    spread = np.ptp(plane.spots()[:, 0])
    assert np.ptp(ui.press("+", plane).view.plane.spots()[:, 0]) > 1.4 * spread
    ui.press("0").press("Left").press("Left").press("Right").press("Right")
    word = plane.data.labels[plane.hovered]
    assert ui.press("Return").check().ribbon.labels[6] == word
    assert ui.store.frame.focus.view.low_rank is None
    ui.click(view.fold.button).press("Home", view.slider).settle()
    assert "With 1 of 64" in view.verdict.text()
    assert not np.allclose(view.grid.data.values, ui.grid.data.values, atol=0.1)
    ui.press("End").settle()
    assert "100%" in view.verdict.text()
    assert "at most" in view.caveat.text()


def test_a_zoom_stays_while_more_words_come(small, every_word):
    ui = small("--view", "space", text=" the cat of the dog" * 8)
    plane = ui.view.plane
    ranges = []

    def zoom_once():
        if plane.data and ui.store.latest.focus.second is not None:
            if not ranges:
                ui.press("+", plane)
            ranges.append(plane.viewRange())

    ui.store.framed.connect(zoom_once)
    ui.click_token(2, RIGHT).settle()
    assert len(ranges) > 3 and all(each == ranges[0] for each in ranges)


def test_the_toy_names_its_dimensions_and_disowns_its_predictions(launch):
    ui = launch("--model", "toy").settle()
    picture = ui.view.picture
    point = picture.figure.cell_rect(0, -3).topLeft() + QPointF(7, 8)
    assert "dimension 0 (article)" in ui.tooltip(picture, point)
    assert "hand-wired" in ui.window.predictions.note.text()
    view = ui.open_view(View.SPACE)
    ui.choose("Article and position", view.axes.menu()).check()
    assert view.plane.data.points[view.plane.data.named[0]].tolist() == [1, 6 / 32]
    assert_allclose(list(copied(ui)["points"].values()), view.plane.data.points, atol=1e-5)
    for other in (View.LAYERS, View.EFFECTS):
        assert "hand-wired" in ui.open_view(other).finding.summary.text()


def test_the_users_word_keeps_its_label_in_a_small_plane(ui, monkeypatch):
    drawn = []
    draw = plane_figure.draw_text
    monkeypatch.setattr(plane_figure, "draw_text", lambda *x: drawn.append(x[2]) or draw(*x))
    ui.window.resize(1000, 560)
    plane = ui.open_view(View.SPACE).plane
    for head in [(layer, 2) for layer in range(12)]:
        ui.store.choose_head(head)
        ui.settle()
        drawn.clear()
        plane.grab()
        label = plane.data.labels[plane.data.named[0]]
        assert label in drawn, head


@pytest.mark.slow
def test_a_file_and_a_script_name_the_revision_and_the_plane_exports(ui, answer, tmp_path):
    ui.open_view(View.SPACE)
    revision = ui.settle().store.model_info.metadata.revision
    assert len(revision) == 40 and f"revision={revision!r}" in script(ui.store.frame)
    assert_allclose(list(copied(ui)["points"].values()), ui.view.plane.data.points, atol=2e-3)
    drawn = export_view(ui.store.frame, ".svg").decode()
    assert "x: score: q·k" in drawn and drawn.count("<circle") == 1 + len(ui.view.plane.data.points)
    answer(path := tmp_path / "a.headscope")
    ui.choose("Save as")
    file = saved.read_file(path)
    assert file.weights.revision == revision and revision in file.model_remark("other weights")
