"""A changed document has one draft, and what an action replaces can be had back."""

from dataclasses import replace

import pytest

from headscope.explorer import cli
from headscope.explorer.document import autosave, saved
from headscope.explorer.document.masks import MaskEntry, of_heads
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.models import HeadscopeError
from headscope.models.tokenizers.base import Anchor
from support.driver import RIGHT

IN_FILE = State(ModelChoice("toy"), "a dog sat", notes="my notes", masks=of_heads([(0, 1)]))


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSCOPE_HOME", str(tmp_path / "home"))
    saved.save(IN_FILE, path := tmp_path / "work.headscope")
    return path


@pytest.fixture
def kept(tmp_path):
    return lambda: [draft.state for draft in autosave.Autosave(tmp_path / "home").drafts()]


def restore(ui, words):
    return ui.choose(f"“{words}", ui.window.files.recent).settle()


def test_masks_added_to_a_file_are_offered_when_it_is_opened_again(launch, file, kept):
    ui = launch(file).settle().click_head((0, 0), RIGHT)
    work = ui.store.state
    ui.close()
    ui = launch(file)
    assert ui.store.state == IN_FILE and "never saved" in ui.error
    assert ui.click(ui.notices.error.buttons["Bring them back"]).store.state == work
    ui.settle().press("Ctrl+S", ui.editor).close()
    assert saved.read_file(file).state == work and kept() == []


def test_a_restart_goes_on_with_the_same_file_and_the_same_draft(launch, file, kept):
    for letter in "abc":
        ui = launch(file) if letter == "a" else launch()
        assert ui.window.document.path == file
        ui.press("End", ui.editor).type(letter).close()
    assert [state.text for state in kept()] == ["a dog satabc"]


def test_masks_that_the_disk_refuses_stop_the_closing(launch, file, monkeypatch):
    def refuse(path, content):
        raise HeadscopeError("No space left.")

    ui = launch(file).settle()
    monkeypatch.setattr(autosave, "write_whole", refuse)
    assert not ui.click_head((0, 0), RIGHT).window.close() and "would be lost" in ui.error
    assert ui.click_head((0, 0), RIGHT).window.close()


@pytest.mark.parametrize("way", ["typed", "argument", "second window"])
def test_another_document_with_the_same_text_leaves_the_draft_alone(launch, kept, tiny, way):
    ui = launch("the cat", "--model", "toy").settle().click_head((0, 1), RIGHT)
    work = ui.store.state
    ui.window.document.remember()
    if way == "second window":
        other = launch().settle().click_head((0, 1), RIGHT)
    else:
        ui.choose("New", ui.window.files)
        other = ui if way == "typed" else launch("the cat", "--model", tiny("llama"))
        other.replace_text("the cat")
    other.window.document.remember()
    other.type(" sat").close()
    assert work in kept()


def test_a_head_of_ones_own_outlives_gradient_descent(launch, kept):
    ui = launch("--model", "toy", "--view", "hand").settle().choose("A blank head").settle()
    design = ui.store.state.design
    mine = replace(design, key=((0.25, *design.key[0][1:]), *design.key[1:]))
    ui.store.set(ui.store.state.with_design(mine))
    checks = ui.settle().view.checks
    ui.click(checks.descend).wait(lambda: not checks.is_descending)
    found = ui.store.state.design
    ui.close()
    assert [state.design for state in kept()] == [found, mine] and found != mine


def test_answers_that_one_key_replaces_can_be_had_back(launch, kept):
    ui = launch("--model", "toy", "--view", View.EFFECTS.value).settle()
    ui.store.ask(target="cat, dog, fox")
    ui.store.ask(target="c")
    ui.close()
    assert {state.question.target for state in kept()} == {"cat, dog, fox", "c"}


def test_masks_whose_whole_text_is_typed_over_can_be_had_back(launch, kept):
    ui = launch("--model", "toy").settle()
    ui.store.masks.set_link(3, 1, 0.5)
    masks = ui.store.state.masks
    ui.press("Ctrl+A", ui.editor).type("x").close()
    assert masks in [state.masks for state in kept()]


def test_looking_at_pairs_after_a_restart_makes_no_earlier_versions(launch, kept):
    ui = launch("--model", "toy").settle().choose("Subject-verb")
    ui.store.update(notes="mine")
    for number in range(3):
        ui.store.open_pair(number)
        ui.close()
        ui = launch()
    assert len(kept()) == 1


def test_edits_make_no_earlier_versions(launch, kept):
    ui = launch("the fat cat sat on the mat", "--model", "toy").settle()
    ui.press("End", ui.editor).press("Ctrl+Backspace").press("Backspace").type(" rug").settle()
    for head in [(0, 0), (0, 1), (0, 0), (0, 1)]:
        ui.click_head(head, RIGHT)
    ui.press("Ctrl+Z", ui.editor).close()
    assert len(kept()) == 1


@pytest.mark.parametrize(
    ("flags", "lost"),
    [
        (["--open={}", "--mask=0.0"], "its masks"),
        (["--open={}", "--mask=0.1:2"], "its masks"),
        (["other text", "--mask=0.1"], "its notes"),
    ],
)
def test_the_save_flag_refuses_to_lose_a_files_work(file, capsys, flags, lost):
    assert cli.main([*(x.format(file) for x in flags), "--model=toy", f"--save={file}"]) == 2
    assert f"would lose {lost}." in capsys.readouterr().err
    assert saved.read_file(file).state == IN_FILE


def test_the_save_flag_keeps_the_text_that_it_replaces(qapp, file, kept, capsys):
    assert cli.main(["the cat ran", f"--open={file}", f"--save={file}"]) == 0
    assert saved.read_file(file).state == replace(IN_FILE, text="the cat ran")
    assert kept() == [IN_FILE] and "Open recent" in capsys.readouterr().err


def test_the_warning_of_other_weights_outlives_a_restart_and_a_language(launch, tiny, tmp_path):
    state = State(ModelChoice(str(tiny("llama"))))
    saved.save(state, file := tmp_path / "a.headscope", Weights("0123"))
    ui = launch(file).settle()
    assert "different model" in ui.error
    assert "different model" in ui.speak("en").settle().error
    ui.close()
    ui = launch().settle()
    assert "different model" in ui.error
    ui.press("Ctrl+S", ui.editor).close()
    assert not launch().settle().error


def test_many_full_tables_are_saved_and_open_again(tmp_path):
    keys = tuple(map(Anchor, range(128)))
    table = tuple(tuple(1 / (n + m + 3) for m in range(n + 1)) for n in range(128))
    state = State(masks=tuple(MaskEntry((0, 0), n, keys=keys, table=table) for n in range(12)))
    saved.save(state, path := tmp_path / "tables")
    assert saved.read_file(path).state == state


@pytest.mark.slow
def test_a_switch_of_language_leaves_the_tours_stop_as_the_user_made_it(launch):
    ui = launch("--model", "toy").settle().press("F1").settle()
    ui.click(ui.window.tour.next).settle().type(" dog").settle()
    work = ui.store.state
    ui.speak("zh").settle()
    assert (ui.store.state, ui.window.tour.number) == (work, 1) and ui.window.tour.isVisible()


def test_the_work_of_two_windows_can_both_be_got_back(launch):
    first = launch("--model", "toy").settle().replace_text("the first cat")
    first.click_head((0, 1), RIGHT).wait(lambda: any(first.window.document.autosave.drafts()))
    work = first.store.state
    launch().settle().replace_text("the second dog").window.close()
    first.window.close()
    ui = launch().settle()
    assert ui.store.state == work
    assert restore(ui, "the second dog").editor.text() == "the second dog"
    assert restore(ui, "the first cat").store.state == work


def test_work_that_an_argument_or_an_example_replaced_is_under_open_recent(launch):
    launch("my <b>&amp; work", "--model", "toy").window.close()
    launch("new text").choose("The previous token").window.close()
    ui = launch().settle()
    assert restore(ui, "new text").editor.text() == "new text"
    assert restore(ui, "my <b>").editor.text() == "my <b>&amp; work"
