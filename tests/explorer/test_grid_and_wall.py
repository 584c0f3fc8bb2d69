"""The attention grid, and the wall of all heads."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor

from headscope.explorer.document.state import Pattern, Show, State
from headscope.models.core.scoring import Stage
from headscope.widgets.base import theme
from support.driver import RIGHT
from support.legible import painted_texts
from support.texts import CAT, DRINK


def colour_at(widget, point):
    return widget.viewport().grab().toImage().pixelColor(point.toPoint())


def test_a_click_or_the_arrows_choose_a_head(ui):
    assert ui.click_head((4, 10)).wall.head == (4, 10)
    ui.press("Right").press("Right").check()
    assert ui.card.heading.text() == "Layer 4, head 11"
    assert ui.ribbon.weights.argmax() == 6


@pytest.mark.mechanics
@pytest.mark.parametrize("stage", Stage)
def test_each_stage_of_the_grid(ui, stage):
    ui.click(ui.window.grid.stages.buttons[stage]).check()
    future = ui.grid.figure.cell_rect(1, 3)
    hidden = colour_at(ui.grid, future.topLeft() + QPointF(4, 4)) == QColor(theme.LIGHT.future)
    assert hidden == (stage in (Stage.CAUSAL, Stage.SOFTMAX))
    assert ("−∞" in ui.tooltip(ui.grid, future.center())) == (stage is Stage.CAUSAL)


@pytest.mark.slow
@pytest.mark.parametrize("text", [CAT, CAT + " and the" * 30], ids=["cells", "image"])
def test_rows_are_queries_on_the_rendered_grid(ui, text):
    ui.replace_text(text)
    cell = ui.grid.figure.cell_rect

    def shade(row, column):
        rect = cell(row, column)
        return colour_at(ui.grid, rect.center() - QPointF(0, rect.height() / 3 * (text == CAT)))

    assert shade(3, 1).lightness() < 160 < shade(3, 3).lightness()  # cat looks at The, not itself
    assert shade(1, 3) == QColor(theme.LIGHT.future)
    assert ui.tooltip(ui.grid, cell(3, 1).center()).startswith(
        "query 3: cat\nkey 1: The\nweight 0.75"
    )
    assert ui.click(ui.grid, cell(3, 1).center()).ribbon.marks.chosen == 3


def test_rows_are_queries_on_the_rendered_wall(ui):
    tile = ui.wall.tile((4, 11))

    def shade(row, column):
        inside = QPointF(tile.width() * (column + 0.4) / 7, tile.height() * (row + 0.4) / 7)
        return colour_at(ui.wall, tile.topLeft() + inside)

    assert shade(5, 4).lightness() < 140 < shade(5, 2).lightness()
    assert shade(2, 5) == QColor(theme.LIGHT.future)


@pytest.mark.mechanics
def test_a_long_grid_zooms_in_to_the_chosen_token_and_back(ui):
    ui.replace_text(DRINK * 10).check()
    assert 24 < ui.wall.content.weights.shape[-2] <= 32
    for _ in range(9):
        ui.click(ui.window.grid.zoom_in)
    last = len(ui.ribbon.labels) - 1
    corner = ui.grid.figure.cell_rect(last, last)
    assert corner.width() > 40
    assert ui.grid.figure.cell_at(corner.center()) == (last, last)
    assert ui.click(ui.window.grid.fit).grid.zoom == 1
    assert ui.type("++", ui.grid).type("!").settle().grid.zoom > 2
    assert ui.replace_text(DRINK * 2).grid.zoom == 1  # another text starts whole


def test_hiding_the_start_token_changes_scales_and_no_number(ui):
    before = ui.grid.data.values
    ui.choose("Hide the start token").check()
    assert np.array_equal(ui.grid.data.values, before)
    assert ui.grid.data.scale.limit == before[1:, 1:].max()
    assert ui.wall.content.weights.shape == (12, 12, 7, 7)


@pytest.mark.mechanics
def test_the_wall_and_the_grid_show_what_the_masks_changed(ui):
    ui.window.heads.all.choice.options[Show.CHANGE].trigger()
    ui.window.grid.pattern.options[Pattern.CHANGE].trigger()
    ui.click_head((2, 2), RIGHT).check()
    assert not ui.wall.content.values[:3].any()
    assert ui.wall.content.values[3:].all()
    assert ui.grid.data.values.min() < 0 < ui.grid.data.values.max()


@pytest.mark.mechanics
def test_the_wall_leaves_out_the_start_token_and_grows_with_its_room(ui):
    assert ui.wall.content.weights.shape[-2:] == (7, 7)
    width = ui.wall.tile((0, 0)).width()
    ui.press("Ctrl+F", ui.wall).let_layout_rest()
    assert ui.wall.tile((0, 0)).width() > 3 * width


@pytest.mark.mechanics
def test_rows_too_low_for_words_still_name_the_chosen_one(ui, monkeypatch):
    ui.store.reset(State(ui.store.state.model, text=" the" * 60 + " cat"))
    grid = ui.settle().window.grid.grid
    texts = {text: box for text, box, _ in painted_texts(grid, monkeypatch)}
    word = grid.data.labels[-1]
    row = grid.figure.cell_rect(len(grid.data.labels) - 1, 0)
    assert "0" in texts and grid.data.labels[1] not in texts
    assert texts[word].center().y() == pytest.approx(row.center().y(), abs=1)
    assert not any(box.intersects(texts[word]) for text, box in texts.items() if text != word)
