"""A model that is run by its own code, in the window and from the command line."""

import json

import pytest
from PySide6.QtWidgets import QInputDialog

from headscope.explorer import notebook, system
from headscope.explorer.compute.results import NoResult
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice, OtherModel
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import load
from headscope.models.loading import scripts
from support import own_code, tiny

TEXT = "The cat sat on the mat"
NEEDS_BLOCKS = View.SOURCES, View.LAYERS, View.EFFECTS, View.CIRCUIT


@pytest.fixture
def source(tmp_path):
    return own_code.save_script(tmp_path)


def is_open(ui, source):
    return ui.settle().store.model_info.choice.source == source


def test_every_view_works_or_says_that_it_needs_the_inside_of_a_block(launch, source):
    ui = launch(TEXT, "--model", source, "--head", "1.2").settle()
    assert "run by its own code" in ui.notices.model.label.text()
    ui.type(" again").press("Ctrl+M").check()
    for view in set(View) - {View.HAND, View.TRAINING}:
        ui.open_view(view)
        result = ui.store.frame.focus.view
        is_refused = isinstance(result, NoResult) and "inside of a block" in result.problem
        assert is_refused == (view in NEEDS_BLOCKS) and not ui.error, view
    ui.open_view(View.EFFECTS)
    ui.store.choose(EffectsChoices, method=Method.ZERO)
    assert abs(ui.settle().store.frame.focus.view.values).max() > 0


def test_a_layer_with_no_attention_cannot_be_chosen(launch, tmp_path):
    ui = launch(TEXT, "--model", own_code.save_family("jamba", tmp_path), "--head", "1.1").settle()
    assert "in these layers: 0 and 2" in ui.notices.model.label.text()
    assert ui.click_head((2, 3)).press("Up", ui.wall).settle().store.shown.head == (1, 1)
    assert "no attention" in ui.tooltip(ui.wall, ui.wall.tile((0, 0)).center())


def test_the_dialog_asks_for_the_name_and_runs_the_script(small, source, answer, monkeypatch):
    answer(source.removesuffix(":build"))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *args: (args[3][0], True))
    ui = small()
    assert is_open(ui.choose("Open file…", ui.window.models.menu()), source)


def test_a_saved_file_asks_before_its_script_runs(launch, source, tmp_path):
    saved.save(State(ModelChoice(source), TEXT), file := tmp_path / "work.headscope")
    assert json.loads(file.read_text("utf-8"))["model"]["source"] == "./mine.py:build"
    ui = launch("--open", file).settle()
    assert not (tmp_path / "ran").exists() and ui.store.state.text == TEXT
    assert is_open(ui.click(ui.notices.model.buttons["Run it"]), source)


def test_a_saved_file_asks_before_the_script_of_model_b_runs(launch, source, tmp_path):
    (folder := tmp_path / "b").mkdir()
    other = OtherModel(ModelChoice(own_code.save_script(folder)))
    state = State(ModelChoice(source), TEXT, other_model=other)
    saved.save(state, file := tmp_path / "work.headscope")
    ui = launch("--open", file, "--model", source).settle()
    editors = ui.type(" again").settle().window.text.editors
    assert "runs only if you say so" in ui.window.remarks.label.text()
    assert editors.fetch.text() == "Run it" and not (folder / "ran").exists()
    assert ui.click(editors.fetch).settle().store.frame.other.metadata
    assert "runs only if you say so" not in ui.window.remarks.label.text()


def test_the_remembered_state_asks_too(launch, source, tmp_path, monkeypatch):
    launch(TEXT, "--model", source).settle().close()
    (tmp_path / "ran").unlink()
    monkeypatch.setattr(scripts, "_handed_over", set())  # as in a new process
    ui = launch().settle()
    assert "Run it" in ui.notices.model.buttons and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("as_b", [False, True])
def test_the_writing_flags_refuse_a_script_that_only_a_file_names(run, source, tmp_path, as_b):
    choice = ModelChoice(source)
    state = State(ModelChoice("toy"), other_model=OtherModel(choice)) if as_b else State(choice)
    saved.save(state, tmp_path / "work.headscope")
    code, said = run("--open", "work.headscope", "--export", "grid.csv")
    assert code == 2 and "runs only if you say so" in said and not (tmp_path / "ran").exists()


def test_the_flag_hands_a_script_over(run, source, tmp_path):
    flags = (
        "--export",
        "page.html",
        "--lesson",
        "--export-view",
        "steps.svg",
        "--save",
        "a.headscope",
    )
    assert run(TEXT, "--model", "mine.py:build", "--mask", "0.1", *flags)[0] == 0
    assert saved.read_file(tmp_path / "a.headscope").state.model.source == source
    assert run("--open", "a.headscope", "--model", "mine.py:build", "--export", "a.csv")[0] == 0


def test_a_fault_in_the_script_loses_nothing(launch, source, tmp_path):
    ui = launch(TEXT, "--model", source).settle().type("!").press("Ctrl+M").settle()
    before = ui.store.state
    own_code.save_script(tmp_path, "def build():\n    return 1 / 0")
    ui.press("Ctrl+R").settle()
    assert "mine.py, line 2: ZeroDivisionError" in ui.notices.model.label.text()
    assert ui.store.state == before
    assert ui.type("?").settle().store.frame.tokens.text == TEXT + "!?"


FUSSY = """
class Fussy(own_code.Written):
    def forward(self, ids):
        assert ids.shape[1] != 2, "not two"
        return super().forward(ids)

def build():
    return tiny.scrambled(Fussy()), tiny.tokenizer()._tokenizer
"""


def test_a_fault_on_one_text_goes_with_that_text(launch, tmp_path):
    source = own_code.save_script(tmp_path, own_code.SCRIPT + FUSSY)
    ui = launch(TEXT, "--model", source).settle()
    assert "AssertionError: not two" in ui.replace_text("a").error and not ui.grid.hint
    ui.store.changed.emit()  # as when the work is saved, with no new run
    assert "not two" in ui.error
    assert not ui.replace_text(TEXT).error and ui.grid.data


@pytest.mark.slow
def test_show_sends_a_notebooks_own_class_through_a_pipe(monkeypatch, tmp_path):
    class OnlyHere(own_code.Written):
        def embedded(self, ids):
            return 2 * super().embedded(ids)

    model = load(tiny.scrambled(OnlyHere()), tokenizer=tiny.tokenizer()._tokenizer)
    writing = f"cli.main(['--head=1.2', '--export={tmp_path.as_posix()}/a.csv', *arguments])"
    script = notebook.CHILD_SCRIPT.replace("cli.main(arguments)", writing)
    monkeypatch.setattr(notebook, "CHILD_SCRIPT", script)
    monkeypatch.setattr(system, "qt_start_problem", lambda: "")
    notebook.show(model, TEXT)
    window = notebook._windows[-1]
    assert window.wait(120) == 0
    last_row = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[-1].split(",")
    expected = model.run(TEXT).attention((1, 2))[-1]
    assert list(map(float, last_row[-len(expected) :])) == pytest.approx(expected, abs=1e-4)
