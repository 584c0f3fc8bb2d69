"""A mask stays on its tokens, however the text around them is replaced."""

import pytest

from headscope.explorer.document import saved
from headscope.explorer.document.mask_placing import PlacementProblem
from headscope.widgets.charts.sheet_figure import LABEL, Cell

TEXT = "the fat cat sat on the mat"


def masked_words(ui):
    """The query and the key of the one mask, as the run has them."""
    frame = ui.check().store.frame
    (site,) = (site for site, _ in frame.masks.entries)
    return [frame.a.labels[n].strip("·") for n in (site.position, site.key)]


@pytest.fixture
def masked(launch):
    return lambda *flags: launch(TEXT, "--model=toy", "--mask=0.0@4/3", *flags).settle()


def test_a_text_pasted_back_with_other_ends_keeps_its_masks(masked):
    ui = masked().replace_text("a very fat cat sat on the rug")
    assert masked_words(ui) == ["sat", "cat"]


def test_a_text_that_was_cut_and_is_pasted_later_keeps_its_masks(masked):
    ui = masked().replace_text("")
    assert b"fat" not in saved.encode(ui.store.state)
    assert masked_words(ui.type("so ").paste(f"{TEXT} too")) == ["sat", "cat"]


def test_a_mask_does_not_move_to_another_copy_of_its_word(launch):
    ui = launch("the cat the cat the cat", "--model=toy", "--mask=0.0@1").settle()
    ui.press("Ctrl+Home", ui.editor).press("Ctrl+Del").press("Ctrl+Del").press("Ctrl+End")
    ui.paste(" the cat").check()
    assert list(ui.store.frame.placed[0].problems.values()) == [PlacementProblem.DELETED]


@pytest.mark.parametrize("waits", [True, False])
def test_swapping_twice_changes_no_mask(masked, waits):
    ui = masked("--compare", "the mat")
    before = ui.store.state.masks
    ui.click(ui.editors.swap)
    if waits:
        ui.settle()
    assert ui.click(ui.editors.swap).store.state.masks == before


def test_a_word_that_is_renamed_by_hand_keeps_its_masks_and_those_between(launch):
    ui = launch("--model=toy", "--view=hand").settle().choose("A blank head").settle()
    ui.replace_text(TEXT).store.masks.set_link(5, 2, 0.5)
    ui.settle().view.sheet.typed.emit(Cell("inputs", 0, LABEL), "that")
    assert ui.editor.text() == "that fat cat sat on that mat"
    assert masked_words(ui) == ["that", "cat"]
