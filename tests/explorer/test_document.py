"""The history, the file and the autosave, with no window."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from headscope.explorer.document import autosave, saved
from headscope.explorer.document.document import ChangedOnDiskError, Document
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.models import HeadscopeError
from support.frozen import FROZEN

TOY = State(ModelChoice("toy"))


@pytest.fixture
def begin(tmp_path):
    """A Document as a new window has it."""

    def make():
        preferences = Preferences(tmp_path / "home")
        return Document(autosave.Autosave(preferences.folder).recall() or TOY, preferences)

    return make


@pytest.fixture
def file(tmp_path):
    saved.save(replace(TOY, text="in the file"), path := tmp_path / "a.headscope")
    return path


def write(document, text):
    document.set(document.state.with_text(text))
    document.remember()


def drafts(document):
    return sorted(draft.state.text for draft in document.autosave.drafts())


def test_undo_puts_back_only_what_the_change_touched(begin):
    document = begin()
    document.set(TOY.with_text("example").choosing(SpaceChoices(9)), UndoLabel.EXAMPLE)
    document.set(replace(document.state, head=(1, 1)).choosing(StepsChoices(True)))
    assert document.history.undoes is UndoLabel.EXAMPLE
    document.undo()
    assert document.state == replace(TOY, head=(1, 1)).choosing(StepsChoices(True))
    assert (document.history.undoes, document.history.redoes) == (None, UndoLabel.EXAMPLE)
    document.redo()
    assert (document.state.text, document.state.of(SpaceChoices).rank) == ("example", 9)


def test_work_that_is_put_aside_keeps_its_history_and_its_file(begin, file):
    document = begin()
    document.open(file, saved.read_file(file))
    write(document, "mine")
    document.borrow(TOY)
    write(document, "borrowed")
    assert (document.path, document.own.text, drafts(document)) == (
        None,
        "mine",
        ["borrowed", "mine"],
    )
    document.take_back()
    document.undo()
    assert (document.path, document.state.text) == (file, "in the file")


def test_typing_keeps_one_draft_and_other_work_leaves_it_behind(begin, file):
    document = begin()
    for text in ("m", "my", "my work"):
        write(document, text)
    document.set(document.state.with_text("my work!"))  # less than a second ago
    document.open(file, saved.read_file(file))
    document.remember()
    assert drafts(document) == ["my work!"]
    write(document, "in the file, changed")
    assert drafts(document) == ["in the file, changed", "my work!"]
    document.save()
    document.remember()
    assert drafts(document) == ["my work!"]


def test_windows_never_take_away_each_others_drafts(begin):
    write(first := begin(), "first")
    second = begin()
    write(first, "first, and more")
    second.remember()
    assert drafts(first) == ["first, and more"]
    write(second, "first, or second")
    assert drafts(first) == ["first, and more", "first, or second"]


def test_no_draft_is_ever_pushed_out_and_a_damaged_one_is_passed_over(begin, tmp_path):
    texts = [f"{n:02}" for n in range(45)]
    for text in texts:
        write(document := begin(), text)
    (tmp_path / "home" / "unsaved" / "damaged.headscope").write_text("{")
    assert drafts(document) == texts


def test_undoing_an_example_returns_to_the_file(begin, file):
    document = begin()
    document.open(file, saved.read_file(file))
    document.begin(example := TOY.with_text("example"), UndoLabel.EXAMPLE, supplied=example)
    assert document.path is None
    document.undo()
    assert (document.path, document.state.text, drafts(document)) == (file, "in the file", [])
    document.redo()
    assert (document.path, document.state) == (None, example)


def test_what_a_click_pushed_out_of_a_file_is_kept_when_that_is_saved(begin, file):
    document = begin()
    document.open(file, saved.read_file(file))
    document.set(document.state.with_text("a pair"), UndoLabel.PAIRS, supplied=True)
    document.remember()
    assert drafts(document) == []
    document.save()
    assert drafts(document) == ["in the file"]


def test_a_text_that_one_key_wipes_out_is_kept(begin):
    document = begin()
    for text in ("word", "wor", "work", "x"):
        write(document, text)
    assert drafts(document) == ["work", "x"]


def test_work_whose_file_is_gone_gets_a_draft(begin, file):
    (document := begin()).open(file, saved.read_file(file))
    file.unlink()
    document.begin(TOY, UndoLabel.NEW)
    assert drafts(document) == ["in the file"]


def test_a_draft_keeps_its_model_until_that_is_downloaded(begin):
    document = begin()
    document.set(mine := State(ModelChoice("nobody/nothing"), "mine"))
    document.begin(TOY, UndoLabel.NEW)
    assert document.restore(next(document.autosave.drafts())) == mine.model
    document.remember()
    assert [each.state for each in document.autosave.drafts()] == [mine]


def test_a_draft_keeps_its_model_when_that_does_not_open(begin):
    (first := begin()).set(mine := State(ModelChoice("/unplugged/model"), "mine"))
    first.remember()
    first.autosave.release()
    (second := begin()).fall_back(TOY.model)
    second.remember()
    assert mine in [each.state for each in second.autosave.drafts()]


@pytest.mark.linux("symbolic links, which Windows keeps for administrators")
def test_a_file_saved_through_a_link_finds_its_model_by_either_path(tmp_path):
    for folder in ("project/model", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/out").symlink_to(tmp_path / "elsewhere")
    state = State(ModelChoice(str(tmp_path / "project/model")))
    saved.save(state, tmp_path / "project/out/a.headscope")
    for folder in ("project/out", "elsewhere"):
        assert saved.read_file(tmp_path / folder / "a.headscope").state == state


def test_a_state_that_an_older_release_remembered_gets_a_draft(begin, tmp_path):
    (home := tmp_path / "home").mkdir()
    shutil.copy(FROZEN / "version-2-every-field.headscope", home / "last.headscope")
    document = begin()
    before = document.state
    document.begin(TOY, UndoLabel.NEW)
    assert [draft.state for draft in document.autosave.drafts()] == [before]


def test_a_draft_of_an_older_release_opens_whole_and_stays_one_draft(begin, tmp_path):
    (folder := tmp_path / "home" / "unsaved").mkdir(parents=True)
    frozen = FROZEN / "version-4-every-field.headscope"
    shutil.copy(frozen, folder / "0123456789abcdef.headscope")
    document = begin()
    document.restore(next(document.other_drafts()))
    assert document.state == saved.decode(frozen.read_text("utf-8"), "").state
    write(document, f"{document.state.text}!")
    assert drafts(document) == [document.state.text]


@pytest.mark.parametrize(
    ("model", "written"),
    [
        ("home/lesson/mine", "./mine"),
        ("home/lesson/week/../../lesson/a/b.pt", "./a/b.pt"),
        ("home/secret/mine", "~/secret/mine"),
    ],
)
def test_a_file_names_its_model_without_this_machines_folders(tmp_path, set_home, model, written):
    set_home(tmp_path / "home")
    for folder in (source := (tmp_path / model).resolve(), tmp_path / "home/lesson"):
        folder.mkdir(parents=True, exist_ok=True)
    state = State(ModelChoice(str(source), tokenizer=str(source)))
    saved.save(state, path := tmp_path / "home/lesson/a.headscope")
    assert str(tmp_path) not in path.read_text("utf-8")
    assert json.loads(path.read_text("utf-8"))["model"]["source"] == written
    assert saved.read_file(path).state == state


def test_a_file_that_changed_on_disk_is_not_saved_over(begin, file):
    document = begin()
    document.open(file, saved.read_file(file))
    os.utime(file, (0, 0))  # touched, but the same
    write(document, "mine")
    document.save()
    saved.save(replace(TOY, text="theirs"), file)
    with pytest.raises(ChangedOnDiskError):
        document.save()
    assert saved.read_file(file).state.text == "theirs"
    file.unlink()
    document.save()
    assert saved.read_file(file).state.text == "mine"


def test_only_the_failure_of_the_files_own_model_lets_go_of_the_file(begin, file):
    document = begin()
    document.open(file, saved.read_file(file))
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
    assert saved.read_file(moved / "a.headscope").state.model.source == str(
        moved / "models" / "mine"
    )


@pytest.mark.parametrize(
    "extra",
    [{"colour": 1}, {"grid": {"colour": 1}}, {"view": "future"}, {"masks": {"1.1": "noise"}}],
)
def test_what_this_release_does_not_know_may_be_from_a_newer_one(extra):
    text = json.dumps({"format": "headscope", "version": 1, "text": ""} | extra)
    with pytest.raises(HeadscopeError, match="A newer headscope may have written it") as caught:
        saved.decode(text, "a")
    assert "damaged" not in str(caught.value)
