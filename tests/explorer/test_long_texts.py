import random

import numpy as np
import pytest
from PySide6.QtGui import QTextLayout, QTextOption

from headscope.explorer.document.state import Side
from headscope.widgets.base.bidi import isolated
from support.driver import RIGHT
from support.texts import DRINK

FAR = f"Dr Quillfeather came. {DRINK} her. " + "It rained and we all sat about. " * 9 + "Dr Quill"


@pytest.mark.slow
def test_a_thumbnail_shows_a_strong_link_at_any_distance(ui, gpt2):
    weights = gpt2.run(FAR).attention((5, 5))[-1]
    assert len(weights) - weights.argmax() > 64 and weights.max() > 0.5
    row = ui.replace_text(FAR).check().wall.content.weights[5, 5, -1]
    assert row.max() == pytest.approx(weights.max(), abs=1e-4)
    assert "the strongest of tokens 1–" in ui.wall.content.describe((5, 5), 0, int(row.argmax()))
    for _ in range(9):  # past a stride
        ui.type(" a").check()
    ui.store.update(other=FAR.replace("came", "came in"), side=Side.DIFFERENCE)
    ui.check()


@pytest.mark.slow
def test_the_keys_can_be_sorted_and_the_strongest_always_show(ui, gpt2):
    view = ui.replace_text(FAR).click_head((5, 5)).arithmetic()
    trace = gpt2.run(FAR)
    strongest = int(trace.attention((5, 5))[-1].argmax())
    assert strongest in view.rows and len(view.rows) == 12
    assert ui.click(view.every_key).check() and view.rows == list(range(len(trace.ids)))
    ui.click(view.by_weight).check()
    assert (np.diff(view.keys.columns[5].values) <= 0).all() and not view.keys.scroll_offset.y()
    assert ui.click_row(view.keys, 0).store.selection.second == strongest
    assert view.keys.marked == 0


@pytest.mark.mechanics
def test_the_token_row_opens_out_and_closes_again(ui):
    button = ui.window.text.open_out
    bar = ui.ribbon.verticalScrollBar()
    assert not button.isVisible()
    height = ui.replace_text(FAR).ribbon.height()
    assert bar.maximum() and not ui.click(button).settle().ribbon.verticalScrollBar().maximum()
    assert ui.click(button).settle().ribbon.height() == height


def test_the_unmasked_favourite_is_always_in_sight(launch, tiny):
    ui = launch("--model", tiny("gpt2")).settle()
    rng = random.Random(0)
    table = ui.window.predictions.table
    hidden = 0
    favourite = table.columns[0].texts[0]
    for _ in range(8):
        ui.click_head((rng.randrange(3), rng.randrange(4)), RIGHT).settle()
        row = table.columns[0].texts.index(favourite)
        assert row < 2
        hidden += table.columns[1].values[row] < table.columns[1].values[2]
    assert hidden


def left_to_right(text, *parts):
    layout = QTextLayout(text)
    layout.beginLayout()
    line = layout.createLine()
    layout.endLayout()
    lefts = [line.glyphRuns(text.index(part), len(part))[0].boundingRect().x() for part in parts]
    return lefts == sorted(lefts)


@pytest.mark.mechanics
def test_right_to_left_tokens_leave_their_sentence_in_order(ui):
    sentence = "Strongest: “שלום” 0.41, “עולם” 0.22"
    parts = ("שלום", "0.41", "עולם", "0.22")
    assert left_to_right(isolated(sentence), *parts) and not left_to_right(sentence, *parts)
    ui.replace_text("של ול " * 9).click_head((0, 1)).settle()
    assert "\u2067" in ui.window.text.note.text()
    assert "\u2067" in ui.tooltip(ui.ribbon, ui.token_point(len(ui.ribbon.labels) - 2))


def test_one_huge_word_is_wrapped_anywhere(launch):
    ui = launch("--model", "toy").settle().replace_text("x" * 800_000)
    assert ui.editor.wordWrapMode() is QTextOption.WrapMode.WrapAnywhere
    assert max(map(len, ui.ribbon.labels)) < 200
    assert ui.replace_text("a cat").editor.wordWrapMode() is not QTextOption.WrapMode.WrapAnywhere
