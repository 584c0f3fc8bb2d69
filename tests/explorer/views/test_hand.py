"""By hand, driven as a user would."""

import csv
import json

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document import saved
from headscope.explorer.exports.script import script
from headscope.explorer.exports.textbook import textbook
from headscope.explorer.registry import View
from headscope.explorer.views.hand import checks
from headscope.explorer.views.hand.choices import STARTS, TASKS
from headscope.models.designs import starts
from headscope.widgets.charts.sheet_figure import LABEL, Cell
from support import chapter3
from support.driver import RIGHT
from support.frozen import FROZEN
from support.legible import faults, painted_texts

NOUN = 1
ARTICLE = 0
POSITION = 3
KIND = 0
PLACE = 1
SOLUTIONS = [
    {("query", NOUN, KIND): 4, ("key", ARTICLE, KIND): 3},
    {("query", NOUN, PLACE): 1, ("key", POSITION, PLACE): 2},
    {("query", n + 2, n): 8 for n in range(4)},
]
MISTAKES = [
    ({("query", ARTICLE, KIND): 4, ("key", NOUN, KIND): 3}, "to articles"),
    ({("query", NOUN, PLACE): 5, ("key", POSITION, PLACE): 5}, "to itself"),
    ({("query", n + 1, n): 8 for n in range(5)}, "to itself"),
]


@pytest.fixture
def hand(launch):
    def start(caption, *arguments):
        return (
            launch("--model", "toy", "--view", "hand", *arguments).settle().choose(caption).check()
        )

    return start


def point(ui, *cell):
    sheet = ui.view.sheet
    sheet.reveal(sheet.cell_rect(Cell(*cell)))
    return sheet.cell_rect(Cell(*cell)).center()


def put(ui, *cell, text):
    """Clicks a cell, and types over it."""
    sheet = ui.view.sheet
    text = str(text)
    ui.click(sheet, point(ui, *cell)).settle().type(text[0], sheet).type(text[1:], sheet.editor)
    return ui.press("Return", sheet.editor).settle()


def paste(ui, table, text):
    QApplication.clipboard().setText(text)
    return (
        ui.click(ui.view.sheet, point(ui, table, 0, 0))
        .settle()
        .press("Ctrl+V", ui.view.sheet)
        .settle()
    )


def design(ui):
    return ui.store.state.design


@pytest.mark.parametrize(
    ("start", "numbers"),
    [
        (2, "0.1385 0.2379 0.2333 0.1240 0.1082 0.1581 0.4419 0.6515 0.5683"),
        (3, "0.4306 1.4551 1.8524 0.1500 0.2264 0.2199 0.1311 0.0906 0.1820 0.3061 0.8210"),
    ],
)
def test_the_books_numbers_are_on_screen_to_four_decimals(hand, monkeypatch, start, numbers):
    ui = hand(STARTS[start].caption)
    ui.window.resize(1280, 690)
    ui.let_layout_rest()
    sheet = ui.view.sheet
    assert set(numbers.split()) <= {text for text, *_ in painted_texts(sheet, monkeypatch)}
    assert not sheet.horizontalScrollBar().maximum() and not sheet.verticalScrollBar().maximum()
    assert faults(ui.window.body, monkeypatch, lambda _: False) == []


def test_another_model_is_invited_to_begin_and_comes_back_with_undo(launch, tiny):
    ui = launch("--model", tiny("gpt2"), "--view", "hand").check()
    assert "wire by hand" in ui.said and not ui.view.editing.isEnabled()
    before = ui.store.state
    assert ui.choose("A blank head").check().store.model_info.metadata.title == "My head"
    assert ui.press("Ctrl+Z", ui.editor).check().store.state == before


def test_a_drag_moves_everything_and_is_one_step_to_undo(hand):
    ui = hand("A head that finds articles")
    seen = []
    assert "It works, on all 40" in ui.said and ui.grid.data.values[6, 5] > 0.99

    def note():
        seen.append(float(ui.settle().grid.data.values[6, 5]))

    ui.drag(ui.view.sheet, point(ui, "query", NOUN, PLACE), (0, 15), (0, 24), (0, 30), between=note)
    assert design(ui).query[NOUN] == (4, 0) and seen == sorted(set(seen), reverse=True)
    assert "“mat” gives 50% to the nearest “the”, and 50% to the other “the”" in ui.check().said
    assert design(ui.press("Ctrl+Z", ui.editor).check()) == starts.NEAREST_ARTICLE


def test_a_product_marks_its_row_and_column_and_spells_its_sum(hand):
    ui = hand("A head that finds articles")
    sheet = ui.view.sheet
    ui.hover(sheet, point(ui, "keys", 5, PLACE))
    assert ui.view.line.text().endswith("1 × 0 + 0 × 0 + 0 × 0 + 6 × 2 = 12")
    made_from = {
        *(Cell("inputs", 5, n) for n in range(4)),
        *(Cell("key", n, PLACE) for n in range(4)),
    }
    assert set(sheet.figure.data.made_from(sheet.marked)) == made_from
    assert ui.tooltip(sheet, point(ui, "looks", 0, 5)).endswith("4 × 3 + 1 × 12 = 24")
    assert ui.tooltip(sheet, point(ui, "looks", 1, 5)).endswith("24 ÷ √2 = 16.9706")
    for table in sheet.figure.data.tables:  # every sum that is spelled out adds up
        for row, column in np.ndindex(table.values.shape):
            told = sheet.figure.data.describe(Cell(table.name, row, column))
            if table.name in ("queries", "keys", "values", "context"):
                terms = told.split(": ")[1].split(" = ")[0].replace("×", "*")
                assert eval(terms) == pytest.approx(table.values[row, column], abs=3e-4)


@pytest.mark.parametrize("number", range(3))
def test_each_task_can_be_solved_here_and_the_obvious_mistake_fails(hand, number):
    ui = hand(TASKS[number].caption)
    (mistake, fault) = MISTAKES[number]
    assert ui.said.startswith("Not yet") and "W " not in ui.view.line.text()
    assert "W " in ui.click(ui.view.hint).view.line.text()
    for cell, value in mistake.items():
        put(ui, *cell, text=value)
    assert ui.check().said.startswith("Not yet") and fault in ui.said
    ui.choose(TASKS[number].caption).settle()
    for cell, value in SOLUTIONS[number].items():
        put(ui, *cell, text=value)
    assert (
        ui.check().said.startswith("It works, on all 40")
        and "40 of 40" in ui.view.checks.heading.text()
    )


def test_a_head_that_fits_only_the_sentence_on_screen_is_caught(hand):
    ui = hand(TASKS[0].caption).replace_text("the fat cat")
    put(put(ui, "query", NOUN, KIND, text=4), "key", POSITION, KIND, text=-3)  # the first word
    assert ui.said.startswith("It works here, but not in “")
    failing = ui.view.checks.listed[0]
    ui.click_row(ui.view.checks.table, 0).check()
    assert (
        ui.editor.text() == " ".join(failing.words) and ui.store.selection.chosen == failing.query
    )
    assert ui.grid.data.values[failing.query, failing.target_key].sum() == pytest.approx(
        failing.share, abs=1e-5
    )


@pytest.mark.slow
def test_gradient_descent_is_watched_stopped_and_undone(hand, monkeypatch):
    monkeypatch.setattr(checks, "TICK", 5)
    ui = hand("A blank head")
    seen = set()
    aside = ui.view.checks
    ui.store.framed.connect(
        lambda: seen.add(ui.view.sheet.figure.data.table("query").values.tobytes())
    )
    ui.click(aside.descend).wait(lambda: len(seen) > 2)
    stopped = design(ui.click(aside.descend).check())
    assert (
        not aside.is_descending and stopped != starts.BLANK and "not there yet" in aside.note.text()
    )
    ui.click(aside.descend).wait(lambda: not aside.is_descending)
    assert (
        "It works" in ui.check().said and "unlike our hint's, and work as well" in aside.note.text()
    )
    assert design(ui.press("Ctrl+Z", ui.editor).check()) == stopped and not aside.note.text()
    ui.click(aside.descend).wait(lambda: design(ui) != stopped)
    assert design(ui.press("Ctrl+Z", ui.editor).check()) == stopped and not aside.is_descending
    assert design(ui.press("Ctrl+Z", ui.editor).check()) == starts.BLANK


def test_what_is_no_number_or_of_the_wrong_shape_is_refused_in_place(hand):
    ui = hand("The book's example, with its")
    view = ui.view
    for text in ("nan", "1e999", "abc", "2e7"):
        put(ui, "query", 0, 0, text=text)
        assert view.sheet.editor.isVisible() and view.sheet.editor.text() == text
        assert "finite number" in view.line.text()
        ui.press("Esc", view.sheet.editor)
    for table, text, why in (
        ("query", "1 2 3\n4 5 6", "2 rows of 3, and this table has 3 rows of 2. nn.Linear"),
        ("query", "1,2\n3,inf\n5,6", "Row 2, column 2"),
        ("query", "tensor([0.4306, 1.4551])", "1 row of 2"),
        ("queries", "1", "is computed"),
    ):
        assert why in paste(ui, table, text).view.line.text()
    assert design(ui) == starts.BOOK and not ui.error and ui.store.selection.pinned


@pytest.mark.parametrize(
    "text",
    [
        str(torch.nn.Parameter(torch.tensor([[1, -2.5], [0, 4], [0.5, 6]]))),
        "W\n\td1\td2\r\nx1\t1\t-2,5\r\n\r\nx2\t0\t4\r\nx3\t0,5\t6\r\n",
    ],
)
def test_a_matrix_is_pasted_as_it_is_printed_and_copied_back(hand, text):
    ui = paste(hand("The book's example, with its"), "value", text).check()
    assert design(ui).value == ((1, -2.5), (0, 4), (0.5, 6))
    ui.press("Ctrl+C", ui.view.sheet)
    assert design(paste(ui, "key", QApplication.clipboard().text())).key == design(ui).value


def test_inputs_belong_to_their_word_or_their_position(hand):
    ui = put(
        put(hand("A blank head"), "inputs", 0, NOUN, text="0,5"), "inputs", 0, POSITION, text=9
    )
    inputs = ui.check().view.sheet.figure.data.table("inputs").values
    assert inputs[[0, 5]].tolist() == [[1, 0.5, 0, 9], [1, 0.5, 0, 6]]
    before = design(ui)
    rows = "\n".join(f"{n} 0 0 {n}" for n in range(7))
    assert "“the” is in the text twice" in paste(ui, "inputs", rows).view.line.text()
    assert design(ui) == before


def test_words_and_dimensions_are_added_renamed_and_removed(hand):
    ui = hand("A head that finds articles").replace_text("a zebra")
    assert "does not know “zebra”" in ui.said
    assert put(ui, "inputs", 1, NOUN, text=1).check().grid.data.values[1, 0] > 0.99
    assert put(ui, "inputs", 1, LABEL, text="Okapi").check().editor.text() == "a Okapi"
    ui.type("yak\n", ui.view.word).check()
    assert ui.editor.text() == "a Okapi yak" and design(ui).words[-2:] == ("Okapi", "yak")
    assert "already" in ui.type("CAT\n", ui.view.word).view.line.text()
    put(ui.choose("To values").settle(), "value", LABEL, 2, text="<b>=1")
    assert (
        design(ui.check()).value_names == ("article", "noun", "<b>=1")
        and len(design(ui).key_names) == 2
    )
    assert "already" in put(ui, "query", LABEL, 0, text="place").view.line.text()
    ui.press("Esc", ui.view.sheet.editor).press("Del", ui.view.sheet).check()
    assert design(ui).key == ((0,), (0,), (0,), (2,))
    put(ui.click(ui.view.all_words).check(), "embeddings", 2, NOUN, text=7)
    ui.click(ui.view.sheet, point(ui, "embeddings", 3, LABEL), RIGHT).choose("Remove", ui.view.menu)
    ui.view.menu.close()
    assert (
        design(ui.activate().check()).embedding_of("cat")[NOUN] == 7
        and "dog" not in design(ui).words
    )
    assert "needs the word “dog”" in ui.said
    ui.view.word.clear()
    assert "किताब" in design(ui.type("किताब\n", ui.view.word).check()).words


def test_the_next_task_keeps_the_users_head_and_another_start_says_that_it_does_not(hand):
    ui = put(hand(TASKS[0].caption), "value", 0, 0, text=7)
    assert design(ui.choose(TASKS[1].caption).check()).value[0][0] == 7
    assert "Undo brings it back" in ui.choose(STARTS[2].caption).check().view.line.text()
    square = str(torch.nn.Linear(3, 3).weight)
    assert ".weight.T" in paste(ui, "query", square).check().view.line.text()
    assert "two ways" in put(ui, "query", 0, 0, text="1,000").view.line.text()
    ui.press("Ctrl+A", ui.view.sheet.editor).type("2", ui.view.sheet.editor).press("Tab").check()
    assert design(ui).query[0][0] == 2 and ui.view.sheet.current == Cell("query", 0, 1)


def test_the_keyboard_alone_reaches_and_changes_a_number(hand):
    ui = hand("A blank head")
    for keys in ("Down", "Down", "Right", "Right", "Up", "Shift+Up", "Shift+Up"):
        ui.press(keys, ui.view.sheet).settle()
    assert design(ui.check()).key[0] == (0.2, 0)


def test_the_switches_say_what_they_are_for_and_a_visible_future_is_not_analysed(hand):
    ui = hand("The book's example, with no")
    assert (
        "gives 62% to later words" in ui.said
        and "√3 would soften its largest weight, from 24% to 21%" in ui.said
    )
    before = ui.grid.data.values[0].copy()
    assert not np.allclose(
        ui.press("End", ui.editor).type(" one").check().grid.data.values[0, :6], before
    )
    ui.store.masks.set(0, 0, 2.0)
    for view in View:
        ui.open_view(view)
        assert (ui.check().grid.data is None) == (view is not View.HAND)
    ui.click(ui.open_view(View.HAND).causal).settle().click(ui.view.scaled).check()
    assert (
        "future" not in ui.said
        and "soften" not in ui.said
        and not np.triu(ui.grid.data.values, 1).any()
    )


@pytest.mark.slow
@pytest.mark.parametrize("start", [*STARTS[::3], TASKS[2]])
def test_the_other_views_work_on_it(hand, start):
    ui = hand(start.caption)
    if not design(ui).causal:
        ui.click(ui.view.causal).settle()
    ui.store.update(other=ui.editor.text().replace("fat", "cat").replace("one", "step"))
    for view in View:
        ui.open_view(view)
        assert ui.check().grid.data and not ui.error, view


def test_the_toy_is_shown_and_its_first_change_makes_it_the_users_own(launch):
    ui = launch("--model", "toy", "--head", "0.1").settle()
    weights = ui.click(ui.view.by_hand).check().grid.data.values
    ui.drag(ui.view.sheet, point(ui, "value", 0, 0), (0, -30), (0, -60), between=ui.settle)
    assert design(ui.check()).value[0][0] == 3 and not ui.notices.model.isVisible()
    assert_allclose(ui.grid.data.values, weights, atol=1e-6)
    assert ui.press("Ctrl+Z", ui.editor).check().store.model_info.choice.source == "toy"


@pytest.mark.parametrize("start", STARTS)
def test_both_scripts_give_the_numbers_on_screen(hand, start):
    ui = put(hand(start.caption), "query", 0, 0, text=-0.25)
    frame = ui.store.frame
    plain = textbook(ui.store.frame)
    assert "headscope" not in plain and len([*filter(None, plain.splitlines())]) <= 13
    for code in (script(frame), plain):
        exec(code, names := {})
        assert_allclose(names["grid"], ui.grid.data.values, atol=1e-6)
    assert_allclose(names["context"], frame.focus.head.context, atol=1e-6)


def test_the_head_is_saved_exported_and_never_lost(hand, launch, tmp_path):
    ui = put(put(hand("A blank head"), "key", 0, 0, text=1.5), "key", LABEL, 0, text="=1+<i>")
    mine = design(ui)
    document = ui.window.document
    assert not list(document.autosave.drafts())[1:]
    ui.choose("A head that finds articles").settle()
    assert mine in [each.state.design for each in document.autosave.drafts()]
    ui.press("Ctrl+Z", ui.editor).window.models.open("toy")
    document.save_as(path := tmp_path / "a.headscope")
    assert "made by hand" in saved.unseen_in(ui.settle().store.state, path)
    ui.choose("My head", ui.window.models.menu()).check().window.document.save()
    assert design(launch("--open", path).check()) == mine
    for name in ("a.svg", "a.csv"):
        assert cli.main(["--open", str(path), "--export-view", str(tmp_path / name)]) == 0
    assert "=1+&lt;i&gt;" in (tmp_path / "a.svg").read_text("utf-8")
    rows = list(csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert ["key", "[0] article", "[0] =1+<i>", "1.5"] in rows

    values = json.loads(path.read_bytes())
    values["design"]["key"].pop()
    path.write_text(json.dumps(values))
    with pytest.raises(saved.HeadscopeError, match=r"is damaged\. W_key has 3 rows"):
        saved.read_file(path)


def test_a_frozen_file_with_a_head_opens_whole(launch):
    ui = launch("--open", FROZEN / "version-4-by-hand.headscope").check()
    assert design(ui).query[NOUN] == (4, 1) and "It works, on all 40" in ui.said


def test_a_file_from_chapter_3_opens_on_the_books_words(launch, tmp_path):
    torch.manual_seed(123)
    torch.save(chapter3.WithParameters(3, 2).state_dict(), path := tmp_path / "sa_v1.pth")
    ui = launch("--model", path).check()
    assert (
        ui.store.state.view is View.HAND and ui.editor.text() == "Your journey starts with one step"
    )
    assert "reads the book's six" in ui.notices.model.label.text()
    assert_allclose(ui.store.frame.focus.head.context[1], [0.3061, 0.821], atol=5e-5)
