"""Opening and saving in the window, and coming back as it was left."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from headscope.explorer.document import saved
from headscope.explorer.document import state as choices
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.models import HeadscopeError
from support.driver import RIGHT
from support.frozen import VERSION_1
from support.window import IN_FILE

TEXT = "Café 猫 🙂\nsecond line\n"


@pytest.mark.mechanics
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"PK\3\4\0\0\0\0", "not a text file"),
        ("a.txt", b"a" * 1_000_001, "1 MB"),
        ("a.headscope", b'{"format": "headscope", "version": 7}', "newer"),
        ("a.headscope", VERSION_1.read_bytes()[:200], "damaged"),
        ("a.headscope", VERSION_1.read_bytes().replace(b'"9.6"', b"9.6"), "in head"),
        ("a.headscope", b'{"cells": []}', "not a headscope file"),
        ("a.headscope", b"[" * 100_000, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message_and_changes_nothing(ui, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    before = ui.type("!").store.state
    assert message in ui.drop(tmp_path / name).error
    assert ui.store.state == before


@pytest.mark.mechanics
def test_save_and_open_through_the_menu_and_the_recent_files(ui, tmp_path, answer):
    answer(tmp_path / "a & b")
    work = ui.click_token(3).click_head((4, 11), RIGHT).press("Ctrl+S").store.state
    ui.replace_text("something else").choose("a  b.headscope", ui.window.files.recent).check()
    assert ui.store.state == work
    assert ui.press("Ctrl+Z").editor.text() == "something else"


@pytest.mark.mechanics
def test_save_never_overwrites_a_text_file_that_was_opened(ui, tmp_path, answer):
    answer(tmp_path / "a.txt").write_text(TEXT, "utf-16")
    assert ui.press("Ctrl+O").editor.text() + "\n" == TEXT
    ui.press("Ctrl+S")
    assert (tmp_path / "a.txt").read_text("utf-16") == TEXT
    assert saved.read_file(tmp_path / "a.txt.headscope").state.text + "\n" == TEXT


@pytest.mark.linux("limit on a file's size")
def test_a_full_disk_leaves_the_old_file_whole_and_says_why(tmp_path):
    import resource

    saved.save(State(), path := tmp_path / "a.headscope")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in (2000, 200_000):  # the smaller one fails only when it is flushed
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
        try:
            with pytest.raises(HeadscopeError, match="not written: File too large"):
                saved.save(State(text="a" * size), path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert saved.read_file(path).state == State()
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file_whole_and_says_why(tmp_path):
    saved.save(State(), path := tmp_path / "a.headscope")
    with pytest.raises(HeadscopeError, match="over 50 MB"):
        saved.save(State(text="\n" * 26_000_000), path)
    with pytest.raises(HeadscopeError, match=r"No such file|(?i:path)"):
        saved.save(State(), tmp_path / "missing" / "a.headscope")
    assert saved.read_file(path).state == State()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere an open file can be replaced")
def test_a_file_that_is_open_in_another_program_is_left_whole(tmp_path):
    saved.save(State(), path := tmp_path / "a.headscope")
    with path.open("rb"), pytest.raises(HeadscopeError, match=r"\w\. If it is open in another"):
        saved.save(State(text="new"), path)
    assert saved.read_file(path).state == State() and list(tmp_path.iterdir()) == [path]


def test_a_file_that_may_not_be_written_says_so(tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        saved.save(State(), path := Path(folder, "a.headscope"))
        code = (
            "import os, sys, pathlib, PySide6.QtCore\n"
            "from headscope.explorer.document import saved; saved.encode(saved.State())\n"
            "if os.name == 'posix' and not os.getuid(): os.setuid(65534)  # root may write all\n"
            "saved.save(saved.State(text='new'), pathlib.Path(sys.argv[1]))"
        )
        path.chmod(0o444)
        result = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
        assert "not writable" in result.stderr
        assert saved.read_file(path).state == State()


def test_the_app_comes_back_as_it_was_left_and_arguments_win(launch):
    ui = launch("the cat", "--model", "toy", "--mask", "0.1", "--token", "1").settle()
    ui.window.splitters["right"].setSizes([300, 350])
    state = ui.store.state
    sizes = ui.window.splitters["right"].sizes()
    ui.window.close()
    ui = launch().settle()
    assert (ui.store.state, ui.window.splitters["right"].sizes()) == (state, sizes)
    ui.window.close()
    assert launch("a dog").store.state == replace(
        state, text="a dog", pinned=None, question=choices.Question(), masks=()
    )


def test_a_damaged_memory_is_set_aside(launch, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "last.headscope").write_text('{"format": "headscope", "version": 9, "text": "mine"}')
    (home / "settings.ini").write_bytes(b"[recent]\nfiles=3\nmodels=[[\n[layout]\nrows=\xff")
    ui = launch("--model", "toy")
    ui.check()
    assert "newer" in ui.error
    assert "mine" in (home / "unreadable.headscope").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("at_start", [True, False])
def test_a_file_asks_before_its_model_is_downloaded(launch, hub, tiny, tmp_path, at_start):
    hub.repos["test/tiny"] = tiny("llama")
    path = tmp_path / "a.headscope"
    saved.save(state := State(ModelChoice("test/tiny"), "a dog", masks=of_heads([(2, 3)])), path)
    ui = launch("--open", path) if at_start else launch("--model", "toy").settle().drop(path)
    assert "Download it?" in ui.settle().error
    assert ui.editor.text() == "a dog"
    assert not hub.requests
    ui.click(ui.notices.error.buttons["Download"]).settle()
    assert ui.store.state == state
    assert set(ui.wall.badges) == {(2, 3)}


@pytest.mark.mechanics
def test_a_file_whose_model_is_gone_gives_back_its_text(ui, tmp_path):
    saved.save(State(ModelChoice(str(tmp_path / "gone.pt")), "a dog"), tmp_path / "a.headscope")
    ui.drop(tmp_path / "a.headscope").check()
    assert "no model at" in ui.notices.model.label.text()
    assert ui.ribbon.labels[-1] == "dog"


@pytest.mark.parametrize(
    ("source", "then"),
    [
        ("test/missing", lambda ui: ui),
        ("/gone.pt", lambda ui: ui),
        ("toy", lambda ui: ui.press("F1", ui.editor)),
        ("toy", lambda ui: ui.press("Ctrl+Z", ui.editor)),
    ],
    ids=["not downloaded", "gone", "in the tour", "opening undone"],
)
def test_save_asks_for_a_name_once_the_state_is_not_the_files(
    launch, hub, tmp_path, answer, source, then
):
    state = State(ModelChoice(source), "a dog", masks=of_heads([(4, 11)]))
    saved.save(state, path := tmp_path / "a.headscope")
    other = answer(tmp_path / "other.headscope")
    then(launch("--model", "toy").settle().drop(path).settle()).press("Ctrl+S")
    assert saved.read_file(path).state == state
    assert other.exists()


def test_save_writes_back_the_whole_state_also_what_this_model_lacks(launch, tmp_path):
    state = State(ModelChoice("toy"), "a dog", masks=of_heads([(4, 11)]))
    saved.save(state, path := tmp_path / "a.headscope")
    launch("--open", path).settle().type("!").press("Ctrl+S")
    assert saved.read_file(path).state == replace(state, text="a dog!")


def test_undo_brings_back_the_work_that_the_command_line_replaced(launch):
    launch("my work", "--model", "toy").window.close()
    assert launch("hello").press("Ctrl+Z").editor.text() == "my work"


@pytest.mark.slow
def test_remembering_goes_on_after_a_failed_write(launch, tmp_path):
    (blocker := tmp_path / "home" / "last.headscope").mkdir(parents=True)
    ui = launch("my work", "--model", "toy")
    ui.wait(lambda: "cannot be remembered" in ui.error)
    blocker.rmdir()
    ui.wait(blocker.is_file)
    assert saved.read_file(blocker).state.text == "my work"


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        ("The café served “thé au lait” with crème brûlée.", "cp1252", "windows-1252"),
        ("那只胖猫坐在垫子上，看着窗外的小鸟。", "gbk", "gb18030"),
        ("1 +AGE- 2, ~{<:Ky~} and x+y-z", "utf-8", ""),
        ("a" * 300_000 + "é", "utf-8", ""),
    ],
    ids=["western", "chinese", "like escapes", "late accent"],
)
def test_an_old_encoding_opens_and_is_named(launch, tmp_path, text, encoding, named):
    (path := tmp_path / "a.txt").write_text(text, encoding)
    ui = launch("--model", "toy").drop(path)
    assert ui.store.state.text == text
    assert named in ui.error.lower() and bool(ui.error) == bool(named)


def test_a_saved_file_as_the_text_opens(launch, file):
    ui = launch(file)
    assert (ui.store.state, ui.window.document.path) == (IN_FILE, file)


def test_any_other_file_as_the_text_gets_an_offer(launch, tmp_path):
    (path := tmp_path / "notes.txt").write_text("a bird")
    ui = launch(path, "--model", "toy")
    assert ui.editor.text() == str(path)
    assert ui.click(ui.notices.error.buttons["Open"]).editor.text() == "a bird"


def test_the_title_shows_unsaved_changes(launch, file, tiny):
    ui = launch("--open", file).settle()

    def title():
        return ui.window.windowHandle().title()

    assert title() == "work.headscope – headscope"
    assert ui.type("!") and title() == "work.headscope* – headscope"
    assert ui.press("Ctrl+S") and title() == "work.headscope – headscope"
    ui.window.models.open(str(tiny("llama")))
    assert title() == "work.headscope* – headscope"
    assert ui.settle().press("F1") and title() == "headscope"


def test_saving_over_a_file_that_changed_on_disk_asks_first(launch, file):
    ui = launch("--open", file).settle().type("!")
    saved.save(theirs := replace(IN_FILE, text="theirs"), file)
    assert "has changed on disk" in ui.press("Ctrl+S").error
    assert saved.read_file(file).state == theirs
    assert not ui.click(ui.notices.error.buttons["Replace"]).error
    assert saved.read_file(file).state.text == "a dog!"


def test_notes_are_saved_and_undone(launch, tmp_path):
    ui = launch("--model", "toy").settle()
    notes = ui.window.notes
    assert not notes.isVisible()
    ui.choose("Write notes").type("Look at <b>cat</b>", notes.editor)
    ui.window.document.save_as(tmp_path / "a.headscope")
    assert not ui.click(notes.remove).window.notes.isVisible()
    assert ui.press("Ctrl+Z", ui.editor).window.notes.editor.text() == "Look at <b>cat</b>"
    again = launch("--open", tmp_path / "a.headscope").window.notes
    assert again.isVisible() and again.editor.text() == "Look at <b>cat</b>"
