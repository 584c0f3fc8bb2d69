"""The history, the file and the autosave, with no window."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from headscope.explorer.document import autosave, saved
from headscope.explorer.document.document import ChangedOnDiskError, Document
from headscope.explorer.document.history import Deed
from headscope.explorer.document.memory import Memory
from headscope.explorer.document.state import ModelChoice, State
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.models import HeadscopeError

TOY = State(ModelChoice("toy"))


@pytest.fixture
def begin(tmp_path):
    """A Document as a new window has it."""

    def make():
        memory = Memory(tmp_path / "home")
        document = Document(autosave.Autosave(memory.folder).recall() or TOY, memory)
        document.turn_to(document.state, Deed.COMMAND_LINE)
        return document

    return make


@pytest.fixture
def file(tmp_path):
    saved.save(replace(TOY, text="in the file"), path := tmp_path / "a.headscope")
    return path


def write(document, text):
    document.set(document.state.with_text(text))
    document.autosave.keep(document.own)


def drafts(document):
    return sorted(draft.state.text for draft in document.autosave.drafts())


def test_undo_puts_back_only_what_the_change_touched(begin):
    document = begin()
    document.set(TOY.with_text("example").choosing(SpaceChoices(9)), Deed.EXAMPLE)
    document.set(replace(document.state, head=(1, 1)).choosing(StepsChoices(True)))
    assert document.history.undoes is Deed.EXAMPLE
    document.undo()
    assert document.state == replace(TOY, head=(1, 1)).choosing(StepsChoices(True))
    assert (document.history.undoes, document.history.redoes) == (None, Deed.EXAMPLE)
    document.redo()
    assert (document.state.text, document.state.of(SpaceChoices).rank) == ("example", 9)


def test_work_that_is_put_aside_keeps_its_history_and_its_file(begin, file):
    document = begin()
    document.open(file)
    write(document, "mine")
    document.borrow(TOY)
    write(document, "borrowed")
    assert (document.path, document.own.text, drafts(document)) == (None, "mine", ["mine"])
    document.take_back()
    document.undo()
    assert (document.path, document.state.text) == (file, "in the file")


def test_typing_keeps_one_draft_and_other_work_leaves_it_behind(begin, file):
    document = begin()
    for text in ("m", "my", "my work"):
        write(document, text)
    document.set(document.state.with_text("my work!"))  # less than a second ago
    document.open(file)
    document.autosave.keep(document.own)
    assert drafts(document) == ["my work!"]
    write(document, "changed")
    assert drafts(document) == ["changed", "my work!"]
    document.save()
    document.autosave.keep(document.own)
    assert drafts(document) == ["my work!"]


def test_windows_never_take_away_each_others_drafts(begin):
    write(first := begin(), "first")
    second = begin()
    write(first, "first, and more")
    second.autosave.keep(second.own)
    assert drafts(first) == ["first", "first, and more"]
    write(second, "second")
    assert {"first, and more", "second"} <= set(drafts(first))


def test_only_the_oldest_drafts_go_and_a_damaged_one_is_passed_over(begin, tmp_path):
    folder = tmp_path / "home" / "unsaved"
    for n in range(autosave.DRAFTS + 5):
        write(document := begin(), f"{n:02}")
        for path in folder.iterdir():
            os.utime(path, (0, int(saved.read_file(path).text) + 10**6))
    assert drafts(document) == [f"{n + 5:02}" for n in range(autosave.DRAFTS)]
    (folder / "damaged.headscope").write_text("{")
    assert document.autosave.drafts()[0].state.text == "24"


def test_a_file_that_changed_on_disk_is_not_saved_over(begin, file):
    document = begin()
    document.open(file)
    os.utime(file, (0, 0))  # touched, but the same
    write(document, "mine")
    document.save()
    saved.save(replace(TOY, text="theirs"), file)
    with pytest.raises(ChangedOnDiskError):
        document.save()
    assert saved.read_file(file).text == "theirs"
    file.unlink()
    document.save()
    assert saved.read_file(file).text == "mine"


def test_only_the_failure_of_the_files_own_model_lets_go_of_the_file(begin, file):
    document = begin()
    document.open(file)
    document.reset(replace(document.state, model=ModelChoice("/broken.pt")))
    document.fall_back(TOY.model)
    assert (document.path, document.is_modified) == (file, False)
    document.fall_back(ModelChoice("gpt2"))
    assert document.path is None


@pytest.mark.parametrize(
    "was", [None, r"C:\Users\me\lesson\models\mine", "/gone/lesson/models/mine"]
)
def test_a_model_that_moved_with_its_file_is_found(tmp_path, was):
    (model := tmp_path / "lesson" / "models" / "mine").mkdir(parents=True)
    (tmp_path / "lesson" / "mine").mkdir()  # a worse match
    saved.save(State(ModelChoice(was or str(model))), tmp_path / "lesson" / "a.headscope")
    moved = shutil.move(tmp_path / "lesson", tmp_path / "moved")
    assert saved.read_file(moved / "a.headscope").model.source == str(moved / "models" / "mine")


@pytest.mark.parametrize(
    "extra",
    [{"colour": 1}, {"grid": {"colour": 1}}, {"view": "future"}, {"masks": {"1.1": "noise"}}],
)
def test_what_this_release_does_not_know_may_be_from_a_newer_one(extra):
    text = json.dumps({"format": "headscope", "version": 1, "text": ""} | extra)
    with pytest.raises(HeadscopeError, match="A newer headscope may have written it") as caught:
        saved.decode(text, "a")
    assert "damaged" not in str(caught.value)
