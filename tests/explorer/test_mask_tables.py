"""A pasted table of weights lands on the tokens that it names, and its rows sum to 1."""

import pytest
from PySide6.QtWidgets import QApplication

from headscope.explorer.document.mask_placing import PlacementProblem
from headscope.widgets.charts.sheet_figure import Cell
from support.fresh import close

ROWS = ["1,0,0", "0.25,0.75,0", "0.5,0.1,0.4"]


def labelled(rows, columns):
    return "\n".join([f",{columns}", *map("{},{}".format, rows.split(","), [*ROWS, "2,1,0.4"])])


def paste(ui, text):
    QApplication.clipboard().setText(text)
    return ui.settle().choose("Paste a table").check()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "said"),
    [
        (labelled("The,·fat,[2] cat", "the,Ġfat,CAT"), ""),
        (labelled("0,1,2", "0,1,2"), ""),
        (labelled("the,fat,cat,Total", "the,fat,cat"), "Row 4 is labelled 'Total'"),
        (labelled("the,fat,cat", "the,cat,fat"), "Column 2 is labelled 'cat', but is for '·fat'"),
        (labelled("fat,the,cat", "the,fat,cat"), "Row 1 is labelled 'fat'"),
    ],
)
def test_labels_are_checked_against_the_tokens(launch, tiny, table, said):
    ui = paste(launch("the fat cat", "--model", "gpt2"), table)
    assert said in ui.error and bool(said) == bool(ui.error) != bool(ui.store.state.masks)
    if not said:
        close(ui.grid.data.values[3], [0, 0.5, 0.1, 0.4])


def test_the_grids_own_export_can_be_pasted_back(launch, tmp_path, answer):
    ui = launch("the fat, 5 cats", "--model", "toy").settle()
    path = answer(tmp_path / "grid.csv")
    before = ui.choose("Grid as CSV").grid.data.values
    assert not paste(ui, path.read_text("utf-8")).error and ui.store.state.masks
    close(ui.grid.data.values, before)


@pytest.mark.slow
def test_a_table_whose_tokens_are_joined_is_set_aside(launch):
    ui = paste(launch("a base ball", "--model", "gpt2"), "1,0,0\n0,1,0\n0,1,0")
    ui.press("End", ui.editor).press("Ctrl+Left").press("Backspace").check()
    assert list(ui.store.frame.placed[0].problems.values()) == [PlacementProblem.JOINED]
    close(ui.grid.data.values.sum(1), [1] * 3)


def test_a_row_of_zeros_needs_a_start_token(launch):
    ui = paste(launch("the fat cat", "--model", "toy"), "1,0,0\n0,0,0\n0,1,0")
    close(ui.grid.data.values[2], [1, 0, 0, 0])
    ui.choose("Start token").check()
    assert list(ui.store.frame.placed[0].problems.values()) == [PlacementProblem.EMPTY_ROW]
    assert "Row 2 is all zeros" in paste(ui, "1,0,0\n0,0,0\n0,1,0").error


def test_a_row_sums_to_1_when_its_only_weight_is_dragged_down(launch):
    ui = paste(launch("the fat cat", "--model", "toy"), "1,0,0\n0,1,0\n0,1,0")
    ui.store.masks.set_link(3, 2, 0.3)
    row = ui.check().grid.data.values[3]
    close([row[2], row.sum()], [0.3, 1])


def test_by_hand_checks_labels_too(launch):
    ui = launch("--model", "toy", "--view", "hand").settle().choose("A blank head").settle()
    design = ui.store.state.design
    numbers = ",1" * len(design.key_names)
    for names, is_taken in ((design.dimensions[::-1], False), (design.dimensions, True)):
        QApplication.clipboard().setText("\n".join(name + numbers for name in names))
        ui.view.sheet.pasted.emit(Cell("query", 0, 0))
        assert (ui.store.state.design != design) == is_taken
        assert is_taken or "Row 1 is labelled" in ui.view.line.text()
