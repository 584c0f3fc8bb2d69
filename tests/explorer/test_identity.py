"""A document has an identity: no written text is lost, and no file gains another's content."""

import os
import re
from dataclasses import replace
from itertools import chain, count
from random import Random

import pytest

from headscope.explorer import cli, notebook
from headscope.explorer.document import autosave, saved
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Side, State
from headscope.explorer.registry import View
from headscope.explorer.tables.pairs import bundled
from headscope.explorer.views.evidence.choices import EvidenceChoices
from headscope.models import HeadscopeError, load
from headscope.models.designs.starts import BLANK
from support.window import drafts, paste_pairs

TOY = ModelChoice("toy")
LESSON = State(TOY, "a dog", notes="my notes", pairs=bundled("agreement"))
ACTS = """type type type_over_all note undo_notes_and_type add_word mask mask clear_masks design
pairs built_in_pairs open_pair example new tour leave_tour open open_text restore save save
save_by_flag other_window other_window quit wait"""


class User:
    """Makes numbered pieces of work, and knows which document each went into.

    A piece is a word, or a number that is a mask's strength or a cell of a hand-made head.
    """

    def __init__(self, launch, answer, folder, seed):
        self.launch = launch
        self.answer = answer
        self.folder = folder
        self.random = Random(seed)
        self.numbers = count(100)
        self.written = set()
        self.files = {}  # the pieces that each saved file held
        self.words = set()  # all that the document on screen may hold
        self.aside = None  # the same for the tour's host
        self.ui = launch("--model", "toy")
        self.other = None  # a second window, with its `words` and `aside`

    def piece(self, spelling):
        self.words.add(piece := spelling.format(next(self.numbers)))
        self.written.add(piece)
        return piece

    def word(self):
        return self.piece("w{}x")

    def begin(self, words=()):
        self.words = set(words)
        self.aside = None

    def type(self):
        self.ui.press("Ctrl+End", self.ui.editor).type(f" {self.word()}")

    def type_over_all(self):
        self.ui.press("Ctrl+A", self.ui.editor).type(self.word())

    def note(self):
        self.leave_tour()
        self.ui.choose("Write notes").press("Ctrl+End")
        self.ui.type(f" {self.word()}", self.ui.window.notes.editor)

    def undo_notes_and_type(self):
        self.leave_tour()
        if not self.ui.store.state.notes:
            self.ui.choose("Write notes").type(self.word(), self.ui.window.notes.editor)
            while self.ui.store.state.notes:
                self.ui.choose("Undo")
            self.type()

    def add_word(self):
        menu = self.ui.action("View", exact=True).menu()  # the tour may hide the tabs
        self.ui.choose(View.STEPS.caption, menu).store.update(view=View.PROBE)
        field = self.ui.settle().view.words
        self.ui.press("End", field).type(f" {self.word()}", field)

    def mask(self):
        strength = self.piece("0.{}77")
        self.ui.store.masks.set(0, int(strength[2:5]), float(strength))

    def clear_masks(self):
        self.mask()
        self.mask()
        self.ui.store.masks.clear()

    def design(self):
        number = float(self.piece("0.{}77"))
        design = self.ui.store.state.design or BLANK
        query = tuple((number,) * len(row) for row in design.query)
        self.ui.store.update(design=replace(design, query=query))

    def pairs(self):
        paste_pairs(self.ui, f"prompt,target\nthe {self.word()},dog\nthe dog,cat")

    def built_in_pairs(self):
        self.ui.choose("Subject-verb")

    def open_pair(self):
        if self.ui.store.state.shows_pairs:
            self.ui.settle().click_row(self.ui.view.study.pairs, 1)

    def example(self):
        self.ui.choose("The previous token")
        self.begin()

    def new(self):
        self.ui.choose("New", self.ui.window.files)
        self.begin()

    def tour(self):
        self.ui.press("F1", self.ui.editor)
        if self.aside is None:
            self.aside = self.words
        self.words = set()

    def leave_tour(self):
        if self.aside is not None:
            self.ui.click(self.ui.window.tour.leave)
            self.begin(self.aside)

    def open(self):
        if self.files:
            self.ui.drop(path := self.random.choice(sorted(self.files)))
            self.begin(self.files[path])

    def open_text(self):
        (path := self.folder / "public.txt").write_text("a bird")
        self.ui.drop(path)
        self.begin()

    def restore(self):
        document = self.ui.window.document
        if found := list(document.autosave.drafts()):
            document.restore(draft := self.random.choice(found))
            self.begin(pieces_in(saved.encode(draft.state).decode()))

    def save(self):
        self.answer(self.folder / f"{next(self.numbers)}.headscope")
        self.ui.press("Ctrl+S", self.ui.editor)
        if "has changed on disk" not in self.ui.error:
            path = self.ui.window.document.path
            self.files[path] = pieces_in(path.read_text("utf-8"))
            assert self.files[path] <= self.words

    def save_by_flag(self):
        """A script writes over one of the files. It may be refused, but may lose nothing."""
        if self.files:
            path = self.random.choice(sorted(self.files))
            flags = self.random.choice(
                [["other text"], ["other text", f"--open={path}"], [f"--open={path}", "--mask=0.0"]]
            )
            cli.main([*flags, "--model=toy", f"--save={path}"])
            assert pieces_in(path.read_text("utf-8")) <= self.files[path]
            self.files[path] = pieces_in(path.read_text("utf-8"))

    def other_window(self):
        """Goes to the other window, and opens that if need be."""
        self.wait()
        here = self.ui, self.words, self.aside
        if self.other:
            self.ui, self.words, self.aside = self.other
            self.ui.activate()
        else:
            self.ui = self.launch()
            self.begin(self.words if self.aside is None else self.aside)
        self.other = here

    def quit(self):
        self.ui.close()
        self.begin(self.words if self.aside is None else self.aside)
        if self.random.random() < 0.5:
            self.ui = self.launch()
        else:
            self.begin()
            self.ui = self.launch(self.word())

    def wait(self):
        self.ui.window.document.remember(is_leaving=True)


def pieces_in(text):
    return set(re.findall(r"w\d{3}x|0\.\d{3}77\b", text))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("WORK_SEEDS", "6"))))
def test_all_work_can_be_had_back_and_no_file_gains_anothers(
    launch, answer, tmp_path, monkeypatch, seed
):
    monkeypatch.setenv("HEADSCOPE_HOME", str(tmp_path / "home"))
    user = User(launch, answer, tmp_path, seed)
    for act in user.random.choices(ACTS.split(), k=70):
        getattr(user, act)()
    user.ui.close()
    if user.other:
        user.other[0].close()
    kept = [*tmp_path.glob("*.headscope"), *(tmp_path / "home" / "unsaved").iterdir()]
    assert user.written <= pieces_in("".join(path.read_text("utf-8") for path in kept))
    assert all(pieces_in(path.read_text("utf-8")) == words for path, words in user.files.items())


def test_an_example_is_a_new_unnamed_document(launch, tmp_path, answer):
    saved.save(LESSON, file := tmp_path / "lesson.headscope")
    other = answer(tmp_path / "other.headscope")
    launch(file).choose("The previous token").press("Ctrl+S")
    assert saved.read_file(file).state == LESSON
    assert "my notes" not in other.read_text("utf-8")


def test_looking_around_makes_no_drafts(launch):
    ui = launch("--model", "toy").settle().choose("Write notes")
    ui.type("mine", ui.window.notes.editor).choose("Subject-verb")
    for number in range(20):
        ui.store.open_pair(number)
        ui.store.masks.toggle((0, number % 2))
        assert [draft.notes for draft in drafts(ui)] == ["mine"]
    ui.choose("The previous token").settle().click_head((0, 1)).click_token(2)
    ui.open_view(View.WRITE)
    ui.click(ui.view.panes[0].why).settle().window.close()
    assert len(drafts(launch().choose("Looking back"))) == 1


def test_older_drafts_are_in_a_submenu_until_the_user_deletes_them(launch):
    ui = launch("--model", "toy")
    for number in range(25):
        ui.choose("New", ui.window.files).type(f"text {number}.")
    recent = ui.window.files.recent
    recent.aboutToShow.emit()
    ui.choose("“text 0.", ui.action("Older", recent).menu())
    assert ui.editor.text() == "text 0."
    ui.choose("Delete the drafts", recent).click(ui.notices.error.buttons["Delete"])
    assert [draft.text for draft in drafts(ui)] == ["text 0."]


def test_with_a_full_disk_closing_asks(launch, monkeypatch, answer, tmp_path):
    def refuse(path, content):
        raise HeadscopeError("No space left.")

    ui = launch("--model", "toy").settle()
    monkeypatch.setattr(autosave, "write_whole", refuse)
    ui.replace_text("the first").choose("The previous token").replace_text("the second")
    assert not ui.window.close() and "would be lost" in ui.error
    answer(tmp_path / "second.headscope")
    ui.click(ui.notices.error.buttons["Save as…"])
    assert not ui.window.close()  # the first is still only in memory
    assert ui.choose("“the first", ui.window.files.recent).editor.text() == "the first"
    ui.window.close()
    assert not ui.click(ui.notices.error.buttons["Close anyway"]).window.isVisible()


@pytest.mark.parametrize("start", [["--open", "public.txt"], ["a bird"], ["--pairs", "pairs.csv"]])
def test_a_new_start_carries_nothing_from_the_last(launch, answer, tmp_path, monkeypatch, start):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "public.txt").write_text("a bird")
    (tmp_path / "pairs.csv").write_text("the cat,a cat,dog\n")
    answer(tmp_path / "secret.txt").write_text("the secret cat")
    ui = launch("secret", "--model", "toy", "--compare", "secret", "--mask", "0.1").settle()
    ui.open_view(View.EVIDENCE)
    paste_pairs(ui.choose("Search a text file"), "the secret,a secret,cat").window.close()
    file = answer(tmp_path / "new.headscope")
    ui = launch(*start)
    ui.press("Ctrl+S", ui.editor)
    assert "secret" not in file.read_text("utf-8") and not saved.read_file(file).state.masks


def test_saving_says_what_the_file_holds_beyond_the_screen(launch, tmp_path, capsys):
    state = LESSON.choosing(EvidenceChoices(name="diary.txt", text="the cat"))
    saved.save(state, file := tmp_path / "a.headscope")
    ui = launch(file).settle()
    assert cli.main([f"--open={file}", f"--save={tmp_path / 'b.headscope'}"]) == 0
    for said in (ui.press("Ctrl+S", ui.editor).error, capsys.readouterr().err):
        assert "whole text of diary.txt" in said and "20 pairs" in said


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--model", "--compare-model"])
def test_saving_from_show_keeps_the_model(launch, tiny, answer, tmp_path, flag):
    model = load(tiny("llama-bfloat16-sharded"))
    flags = {"--model": tiny("llama-bfloat16-sharded"), flag: notebook._handed_over(model).source}
    ui = launch("the cat", *chain(*flags.items())).settle()
    ui.store.show_side(Side.B)
    ui.settle()
    file = answer(tmp_path / "a.headscope")
    assert "a-model" in ui.press("Ctrl+S", ui.editor).error
    assert not ui.settle().window.isWindowModified()
    for _ in range(notebook.KEPT):
        notebook._handed_over(model)
    ui = launch(file).settle()
    assert not ui.error
    assert ui.grid.data.values == pytest.approx(
        model.run("the cat").attention(ui.store.shown.head), abs=1e-5
    )
