"""What and where, in the window."""

import numpy as np
import pytest

from headscope.explorer.document.state import Side
from headscope.explorer.registry import View
from support.texts import CAT


def test_the_table_fills_in_and_a_click_puts_a_cells_text_in_b(ui):
    known = []
    view = ui.open_view(View.PROBE)
    ui.store.framed.connect(lambda: known.append(view.table.content.values[0]))
    ui.click_head((4, 0)).settle()
    assert [int((~np.isnan(row)).sum()) for row in known] == list(range(7))
    ui.click_head((3, 2)).settle()
    assert "goes by a word's place more" in view.finding.headline.text()
    table = view.table.content
    assert [table.values[cell] for cell in table.outlined if cell[1] == 5] == [
        pytest.approx(0.418, abs=1e-3)
    ]
    cell = table.rows.index("·a"), 4
    ui.click(view.table, view.table.cell_rect(cell).center()).check()
    assert ui.editors.b.text() == CAT.replace(" on", " a")
    ui.click(ui.editors.sides.buttons[Side.B]).settle()
    assert ui.ribbon.weights[5] == pytest.approx(table.values[cell], abs=1e-4)
    assert ui.press("Ctrl+Z", ui.editor).store.state.other is None


def test_words_can_be_added_and_those_of_several_tokens_are_named(ui):
    view = ui.open_view(View.PROBE)
    ui.type("those headscope", view.words).check()
    assert "·those" in view.table.content.rows
    assert "left out: headscope" in view.finding.summary.text()


def test_the_example_and_its_control(ui):
    view = ui.choose("A head that minds the word").settle().view
    table = view.table.content
    assert "goes by the word more" in view.finding.headline.text()
    assert table.rows[1] == "·cat" and table.values[1, :-1].min() > table.values[2:, :-1].max()
    ui.click_head((4, 11)).check()
    assert view.table.content.values[1:, 5].min() > 0.9
    assert (
        "gives no word here more than"
        in ui.click_head((7, 2)).replace_text(CAT).view.finding.headline.text()
    )
    assert "no word before" in ui.click_token(1).settle().view.finding.summary.text()
