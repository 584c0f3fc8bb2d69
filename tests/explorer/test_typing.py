import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QInputMethodEvent, QTextCursor
from PySide6.QtWidgets import QApplication

from headscope.widgets.controls.dimming import DimmingOverlay
from support.driver import RIGHT
from support.texts import CAT, DRINK, MARKUP


def test_it_opens_on_the_cat_and_head_3_2_with_the_editor_in_focus(ui):
    assert QApplication.focusWidget() is ui.editor
    assert ui.editor.text() == CAT
    assert "“mat”" in ui.window.text.heading.text()
    assert ui.ribbon.weights[6] == pytest.approx(0.418, abs=1e-3)
    ui.check()


@pytest.mark.mechanics
def test_every_view_follows_each_keystroke(ui):
    for character in " by\n猫":
        ui.type(character).check()
    ui.press("Backspace").press("Shift+Return").check()
    assert ui.store.state.text == CAT + " by\n\n"


@pytest.mark.mechanics
def test_an_input_method_changes_the_text_only_when_it_commits(ui):
    QApplication.sendEvent(ui.editor, QInputMethodEvent("mao", []))
    assert ui.store.state.text == CAT
    commit = QInputMethodEvent()
    commit.setCommitString("猫")
    QApplication.sendEvent(ui.editor, commit)
    assert ui.settle().ribbon.labels[-1] == "猫 3/3"


@pytest.mark.mechanics
def test_pasted_blanks_are_kept(ui):
    ui.replace_text("a\r\n\nb\t\u00a0c  ")
    assert ui.store.state.text == "a\n\nb\t\u00a0c  "
    assert "".join(ui.ribbon.labels[1:]) == "a↵↵b⇥⟨U+00A0⟩c··"


@pytest.mark.slow
@pytest.mark.mechanics
def test_the_last_edit_wins_while_a_long_text_computes(ui):
    shown = []
    ui.store.framed.connect(lambda: shown.append(ui.store.latest.state.text))
    ui.press("Ctrl+A").paste(" cat" * 511).type(" dog")
    assert not ui.window.session.is_settled
    ui.check()
    assert set(shown) == {" cat" * 511 + " dog"}


@pytest.mark.mechanics
def test_the_start_token_switches_off_and_a_pin_stays_on_its_word(ui):
    ui.click_token(3).choose("Start token").check()
    assert ui.ribbon.labels[0] == "The"
    assert ui.ribbon.marks.chosen == 2


def test_a_click_pins_and_a_second_click_or_esc_releases(ui):
    assert ui.click_token(3).ribbon.marks.chosen == 3  # at once, before the worker answers
    assert ui.settle().ribbon.weights[1] == pytest.approx(0.754, abs=1e-3)
    assert ui.type(" today").settle().ribbon.marks.chosen == 3
    assert ui.click_token(3).ribbon.marks.chosen == 8
    assert ui.click_token(2).press("Esc", ui.editor).ribbon.marks.chosen == 8


@pytest.mark.mechanics
def test_arrow_keys_move_the_chosen_token(ui):
    assert ui.press("Left", ui.ribbon).press("Left").ribbon.marks.chosen == 5
    assert ui.press("Up", ui.grid).ribbon.marks.chosen == 4
    assert ui.press("Alt+Right", ui.editor).ribbon.marks.chosen == 5
    ui.press("Home", ui.ribbon).press("Left").check()
    assert ui.ribbon.weights.tolist() == [1]


@pytest.mark.mechanics
def test_a_pin_stays_the_same_token_among_repeats(ui):
    ui.replace_text(" the cat the cat the cat")
    assert len(ui.grid.data.labels) == 1 + 6
    assert ui.click_token(5).ribbon.marks.chosen == 5
    ui.press("Home", ui.editor).paste(" the cat").check()
    assert ui.ribbon.marks.chosen == 7
    for _ in " the cat":
        ui.press("Backspace")
    assert ui.settle().ribbon.marks.chosen == 5


@pytest.mark.mechanics
def test_a_click_in_the_editor_finds_the_token_after_an_emoji(ui):
    ui.replace_text("🙂🙂 cat sat down")
    cursor = QTextCursor(ui.editor.document())
    cursor.setPosition(8)  # after the t of cat, in UTF-16 units
    ui.click(ui.editor, ui.editor.cursorRect(cursor).center() - QPoint(2, 0)).settle()
    assert ui.ribbon.labels[ui.ribbon.marks.chosen] == "cat"
    (tint,) = ui.editor.extraSelections()
    assert tint.cursor.selectedText() == " cat"
    ui.click(ui.editor, QPoint(600, 12))
    assert ui.store.state.pinned is None


@pytest.mark.mechanics
def test_markup_stays_text(ui):
    ui.replace_text(MARKUP)
    for token, label in enumerate(ui.ribbon.labels):
        assert f"Token {token}: {label}\n" in ui.tooltip(ui.ribbon, ui.token_point(token))
    ui.store.complained.emit(MARKUP)
    assert ui.notices.error.label.textFormat().name == "PlainText"


@pytest.mark.mechanics
def test_an_empty_text_gets_a_hint_and_no_error(ui):
    ui.replace_text("").check()
    assert "Type some text" in ui.window.text.note.text()
    assert ui.grid.data.values.tolist() == [[1]]
    ui.choose("Start token").check()
    assert "Type some text" in ui.ribbon.hint
    assert not ui.error


@pytest.mark.slow
@pytest.mark.mechanics
def test_text_past_the_context_is_kept_and_counted(ui):
    ui.replace_text(" cat" * 1026)
    assert len(ui.ribbon.labels) == 1024
    assert ui.editor.text() == " cat" * 1026
    assert "last 3 of the text are left out" in ui.window.remarks.label.text()
    assert ui.ribbon.viewport_rect.contains(ui.token_point(1023))


@pytest.mark.mechanics
def test_a_paste_past_1_mb_is_refused_and_loses_nothing(ui):
    ui.paste("a" * 1_000_000)
    assert "1 MB" in ui.error
    assert ui.editor.text() == ui.store.state.text == CAT


def test_an_example_shows_its_hint_and_one_mask_moves_its_output(ui):
    ui.choose("One head holds up the answer").check()
    assert "Switch L0 H7 off" in ui.window.text.note.text()
    shown = ui.press("Ctrl+M").check().window.predictions.table.columns[1].values
    assert shown[0] == pytest.approx(0.162, abs=0.001)
    ui.press("Ctrl+M").click_head((0, 10), RIGHT).replace_text(DRINK).check()
    labels, masked, plain, _ = ui.window.predictions.table.columns
    mary = labels.texts.index("Mary")
    john = labels.texts.index("John")
    assert np.log(plain.values[mary] / plain.values[john]) == pytest.approx(3.362, abs=0.01)
    assert np.log(masked.values[mary] / masked.values[john]) == pytest.approx(0.267, abs=0.01)


def test_a_prediction_is_appended_or_takes_the_place_of_the_rest(ui):
    table = ui.window.predictions.table
    ui.click_row(table, table.columns[0].texts.index("for")).click_row(table, 0).check()
    assert ui.editor.text() == CAT + " for"  # the second click came before there were new ones
    guess = ui.click_token(2).settle().store.frame.focus.predictions.labels[0]
    assert ui.click_row(table, 0).check().ribbon.labels == (
        "⟨start⟩",
        "The",
        "fat",
        f"…{guess}",
    )
    assert ui.press("Ctrl+Z", ui.editor).editor.text() == CAT + " for"


@pytest.mark.mechanics
def test_hovering_marks_a_token_everywhere_and_never_runs_the_model(ui):
    keys = ui.arithmetic().keys
    frame = ui.store.frame
    ui.hover(ui.ribbon, ui.token_point(2))
    assert ui.grid.marks.hovered == keys.lit == 2
    ui.hover(ui.wall, ui.wall.tile((1, 1)).center())
    assert ui.window.session.is_settled
    assert ui.settle().store.frame is frame


@pytest.mark.mechanics
def test_a_second_token_is_marked_in_every_view(ui):
    ui.click_row(ui.arithmetic().keys, 6)
    assert ui.ribbon.marks.second == ui.grid.marks.second == ui.arithmetic().keys.marked == 6
    assert ui.click_token(6, RIGHT).grid.marks.second is None


@pytest.mark.mechanics
def test_a_key_paints_the_chosen_head_first_and_nothing_flickers(ui):
    seen = []

    def look(_):
        is_old = len(ui.store.latest.tokens) == 8
        dimmed = [veil for veil in ui.children(DimmingOverlay) if veil.isVisible()]
        seen.append(
            (is_old, ui.ribbon.labels[-1], ui.grid.marks.chosen, ui.grid.data.values, dimmed)
        )
        ui.click_token(8)  # the Store does not know that token yet

    ui.store.previewed.connect(look)
    ui.store.lagged.disconnect()  # on a busy machine, the other panels would be dimmed as late
    ui.paste(" today").check()
    ((is_old, word, chosen, values, dimmed),) = seen
    assert (is_old, word, chosen, dimmed) == (True, "today", 8, [])
    assert values is ui.grid.data.values and ui.store.state.pinned is None


@pytest.mark.mechanics
def test_the_rest_of_a_keys_frame_does_not_paint_the_grid_again(ui, monkeypatch):
    painted = []
    paint = ui.grid.paint
    monkeypatch.setattr(ui.grid, "paint", lambda x: (painted.append(ui.grid.data), paint(x)))
    ui.store.previewed.connect(lambda _: QApplication.sendPostedEvents())
    ui.store.lagged.disconnect()  # a busy machine must bring no dimming and no early Frames
    monkeypatch.setattr("headscope.explorer.compute.frame_builder.SLOW", np.inf)
    ui.paste(" today").settle().let_layout_rest()
    assert sum(data is ui.grid.data for data in painted) == 1
