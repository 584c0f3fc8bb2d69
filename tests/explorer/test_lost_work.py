"""Ways in which work could be lost, tried in the window."""

import shutil
from dataclasses import replace

import pytest
import torch
from PySide6.QtWidgets import QInputDialog

from headscope.explorer import cli
from headscope.explorer.compute import scheduler
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from support.checkpoints import Book
from support.driver import RIGHT

IN_FILE = State(ModelChoice("toy"), "a dog")


@pytest.fixture
def file(tmp_path):
    saved.save(IN_FILE, path := tmp_path / "work.headscope")
    return path


def restore(ui, words):
    return ui.choose(f"“{words}", ui.window.files.recent).settle()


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


def test_a_saved_file_as_the_text_opens(launch, file):
    ui = launch(file)
    assert (ui.store.state, ui.window.document.path) == (IN_FILE, file)


def test_any_other_file_as_the_text_gets_an_offer(launch, tmp_path):
    (path := tmp_path / "notes.txt").write_text("a bird")
    ui = launch(path, "--model", "toy")
    assert ui.editor.text() == str(path)
    assert ui.click(ui.notices.error.buttons["Open"]).editor.text() == "a bird"


def test_a_file_keeps_its_model_if_loading_that_is_cancelled(launch, tiny, file, answer):
    saved.save(state := replace(IN_FILE, model=ModelChoice(str(tiny("llama")))), file)
    other = answer(file.with_stem("other"))
    ui = launch("--model", "toy").settle().drop(file)
    ui.click(ui.notices.model.buttons["Cancel"]).settle().press("Ctrl+S", ui.editor)
    assert saved.read_file(file).state == state
    assert saved.read_file(other).state == IN_FILE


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


@pytest.mark.parametrize("content", [b"my notes", b'{"cells": []}', b"\x89PNG\0", b"caf\xe9"])
@pytest.mark.parametrize("name", ["notes.txt", "notes.headscope"])
def test_the_save_flag_never_replaces_a_file_that_is_not_ours(capsys, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    assert cli.main(["--model=toy", f"--open={path}", f"--save={path}"]) == 2
    assert "left as it is" in capsys.readouterr().err
    assert path.read_bytes() == content


def test_a_tilde_in_any_path_flag_is_the_home_folder(qapp, file, monkeypatch):
    monkeypatch.setenv("HOME", str(file.parent))
    flags = ["--open=~/work.headscope", "--save=~/work.headscope", "--export=~/a.csv"]
    assert cli.main([*flags, "--screenshot=~/a.png", "--head=0.1"]) == 0
    assert saved.read_file(file).state == replace(IN_FILE, head=(0, 1))
    assert {"a.csv", "a.png"} <= {path.name for path in file.parent.iterdir()}


def test_a_file_that_moved_with_its_model_opens(launch, tiny, tmp_path):
    model = shutil.copytree(tiny("llama"), tmp_path / "lesson" / "mine")
    saved.save(State(ModelChoice(str(model))), model.with_name("a.headscope"))
    moved = shutil.move(model.parent, tmp_path / "moved")
    assert launch(moved / "a.headscope").settle().store.opened.about.title == "mine"


@pytest.mark.parametrize("other", [b"PK", Book(width=24, heads=3)], ids=["broken", "odd"])
def test_the_head_count_is_that_of_the_open_model(launch, gpt2, tmp_path, monkeypatch, other):
    torch.save(Book().state_dict(), book := tmp_path / "book.pth")
    path = tmp_path / "other.pth"
    path.write_bytes(other) if isinstance(other, bytes) else torch.save(other.state_dict(), path)
    ui = launch("--model", book, "--n-heads", 2).settle().drop(path).settle()
    monkeypatch.setattr(QInputDialog, "getInt", lambda *_: (4, True))
    assert ui.choose("Set the head count").settle().store.opened.choice == ModelChoice(str(book), 4)
    if not isinstance(other, bytes):  # its own banner sets the count of the one that was refused
        ui.drop(path).settle().click(ui.notices.model.buttons["Set the head count…"]).settle()
        assert ui.store.opened.choice == ModelChoice(str(path), 4)


def test_writing_that_is_stopped_does_not_stop_the_perplexity(launch, tiny, monkeypatch):
    ui = launch("--model", tiny("llama")).settle()
    hold = scheduler.JobOrders.hold
    monkeypatch.setattr(
        scheduler.JobOrders, "hold", lambda self, job: job.task is Task.VIEW or hold(self, job)
    )
    view = ui.open_view(View.WRITE)
    rules = ui.window.views.rules
    said = []
    ui.store.framed.connect(lambda: said.append(rules.headline.text()))
    ui.press("PgUp", rules.slider).settle()
    assert view.finding.start.isVisible()
    assert "4 of 12 heads replaced" in said[-1]
    assert not any("Stopped" in text for text in said)
