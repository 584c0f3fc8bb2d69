"""Q·K space, in the window."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PySide6.QtCore import QPointF

from headscope.explorer.document import saved
from headscope.explorer.exports.export import export_view
from headscope.explorer.exports.script import script
from headscope.explorer.registry import View
from headscope.widgets.charts import plane_figure
from support.window import copied


def test_the_plane_and_the_rank_slider(ui):
    view = ui.open_view(View.SPACE)
    ui.check()
    spots = view.plane.spots()
    assert spots[:, 0].argmax() == 6  # the strongest key lies farthest along the query
    assert "key 6: the" in ui.tooltip(view.plane, QPointF(*spots[6]))
    assert ui.click(view.plane, QPointF(*spots[6])).ribbon.marks.second == 6
    assert ui.store.frame.focus.view.low_rank is None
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


def test_the_strongest_key_keeps_its_label_in_a_small_plane(ui, monkeypatch):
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
        label = plane.data.labels[plane.data.weights.argmax()]
        assert any(text.startswith(f"{label}  ") for text in drawn), head


@pytest.mark.slow
def test_a_file_and_a_script_name_the_revision_and_the_plane_exports(ui, answer, tmp_path):
    ui.open_view(View.SPACE)
    revision = ui.settle().store.model_info.metadata.revision
    assert len(revision) == 40 and f"revision={revision!r}" in script(ui.store.frame)
    assert_allclose(copied(ui)["points"], ui.view.plane.data.points, atol=2e-3)
    drawn = export_view(ui.store.frame, ".svg").decode()
    assert "x: along the query" in drawn and drawn.count("<circle") == len(
        ui.view.plane.data.points
    )
    answer(path := tmp_path / "a.headscope")
    ui.choose("Save as")
    file = saved.read_file(path)
    assert file.weights.revision == revision and revision in file.model_remark("other weights")
