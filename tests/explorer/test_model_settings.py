"""What a model's files do not say, in the window and on the command line."""

import csv
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QInputDialog, QPushButton

from headscope.explorer import cli, notebook
from headscope.explorer.compute.engine import Engine
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.exports.script import script
from headscope.explorer.exports.textbook import textbook
from headscope.explorer.registry import View
from headscope.models import (
    load,
)
from headscope.models.core.scoring import Stage
from headscope.widgets.base import theme
from support.checkpoints import Book, Nano
from support.fresh import close
from support.learners import Lecture, Rotating
from support.texts import DRINK
from support.tiny import change_config, windowed


@pytest.mark.slow
def test_assumptions_are_on_stderr_and_in_captions(qapp, gpt2, tmp_path, capsys):
    torch.save(Book(heads=4).state_dict(), path := tmp_path / "book.pth")
    for flags, assumed in [([], True), (["--tokenizer=gpt2"], False)]:
        for figure in (tmp_path / "a.svg", tmp_path / "a.html"):
            assert cli.main([f"--model={path}", "--n-heads=4", f"--export={figure}", *flags]) == 0
            assert ("assumed to use GPT-2's" in capsys.readouterr().err) == assumed
            assert ("comes with no" in figure.read_text("utf-8")) == assumed


@pytest.mark.slow
def test_each_assumption_can_be_changed_and_is_saved_and_copied(
    launch, gpt2, tiny, tmp_path, answer, monkeypatch
):
    torch.save(Nano(width=64, heads=2).state_dict(), path := tmp_path / "mine.pt")
    ui = launch("--model", path, "--n-heads", 4).settle()
    assert list(ui.notices.model.buttons) == ["Activation…", "Change…", "Tokenizer…", "Dismiss"]
    monkeypatch.setattr(QInputDialog, "getInt", lambda *_: (2, True))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: ("gelu_tanh", True))
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: (str(tiny("gpt2")), True))
    for caption in ("Change…", "Activation…", "Tokenizer…", "Start token…"):
        ui.click(ui.notices.model.buttons[caption]).settle()
    ui.check()
    choice = ModelChoice(str(path), 2, str(tiny("gpt2")), "gelu_tanh", 2)
    file = answer(tmp_path / "a.headscope")
    ui.press("Ctrl+S", ui.editor).press("Ctrl+Shift+C")
    assert saved.read_file(file).state.model == choice == ui.window.preferences.recent_models[0]
    exec(QApplication.clipboard().text(), names := {})
    assert names["model"].config == ui.store.model_info.config
    assert "id 2" in ui.tooltip(ui.ribbon, ui.token_point(0))


def test_recent_models_from_the_first_release_are_still_listed(tmp_path):
    (preferences := Preferences(tmp_path)).set(
        "recent/models", '[["/a.pth", 4], ["b/c", null], 3, [7]]'
    )
    assert preferences.recent_models == [ModelChoice("/a.pth", 4), ModelChoice("b/c")]


def test_a_refusal_offers_what_would_open_the_model(launch, tmp_path, monkeypatch):
    state = {"model": Nano(vocabulary=3).state_dict(), "model_args": {"n_head": 2}}
    torch.save(state, path := tmp_path / "ckpt.pt")
    (meta := tmp_path / "data.pkl").write_bytes(pickle.dumps({"stoi": {"a": 0, "b": 1, " ": 2}}))
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: (str(meta), True))
    ui = launch("ab ca", "--model", "toy").settle()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1))
    for caption in ("Open anyway", "Choose a tokenizer…"):
        (ui if caption != "Open anyway" else ui.drop(path)).settle()
        ui.click(ui.notices.model.buttons[caption])
    assert ui.settle().ribbon.labels == ("a", "b", "·", "a")
    assert ui.window.remarks.label.text().endswith("left out: c")
    assert not ui.action("Start token", exact=True).isEnabled()


def test_qwen_starts_without_the_start_token_unless_a_file_says_otherwise(launch, tiny, tmp_path):
    ui = launch("--model", tiny("qwen3")).settle()
    assert (
        not ui.store.frame.a.has_start and "takes no start token" in ui.notices.model.label.text()
    )
    ui.window.models.open("toy")
    assert ui.settle().store.frame.a.has_start
    saved.save(
        State(ModelChoice(str(tiny("qwen3"))), start_token=True), path := tmp_path / "a.headscope"
    )
    assert ui.drop(path).settle().store.frame.a.has_start


def test_a_files_tokenizer_is_not_downloaded_unasked(launch, hub, tiny, tmp_path):
    hub.repos["test/words"] = shutil.copytree(tiny("gpt2"), tmp_path / "words")
    change_config(hub.repos["test/words"], model_type="anything")
    choice = ModelChoice(str(tiny("llama")), tokenizer="test/words")
    saved.save(State(choice), path := tmp_path / "a.headscope")
    ui = launch(path).settle()
    assert "test/words" in ui.error and not hub.requests
    assert ui.click(ui.notices.error.buttons["Download"]).settle().store.model_info.choice == choice


def test_the_revision_flag(qapp, hub, tiny, tmp_path):
    hub.repos |= {"test/tiny": tiny("llama"), "test/tiny@step10": tiny("neox")}
    path = tmp_path / "a.headscope"
    assert cli.main(["--model=test/tiny", "--revision=step10", f"--save={path}"]) == 0
    assert saved.read_file(path).state.model.source == "test/tiny@step10"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["neo", "gemma"])
def test_every_view_is_true_for_a_model_with_windows(launch, tiny, name):
    other = DRINK.replace("the", "a")
    ui = launch(DRINK, "--compare", other, "--model", tiny(name), "--head=2.1", "--mask=2.0:rule")
    for view in View:
        ui.settle().open_view(view)
        ui.check()
    assert "further back" in ui.tooltip(ui.grid, ui.grid.figure.cell_rect(12, 2).center())


@pytest.mark.slow
def test_the_window_asks_for_a_rotary_base_and_its_scripts_give_the_numbers(
    launch, tiny, tmp_path, monkeypatch
):
    torch.save(Rotating("llama2.c", 300).state_dict(), path := tmp_path / "model.pth")
    ui = launch("--model", path, "--n-heads=4", "--tokenizer", tiny("gpt2"), "--head=1.3").settle()
    assert "does not record its rotary base" in ui.notices.model.label.text()
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("300", True))
    ui.click(
        next(x for x in ui.notices.model.findChildren(QPushButton) if "rotary" in x.text())
    ).check()
    assert ui.store.state.model.rotary == (300,)
    for write in (script, textbook):
        exec(write(ui.store.frame), names := {})
        close(names["grid"], ui.grid.data.values)


@pytest.mark.slow
def test_every_view_is_true_for_the_lectures_model(launch, tmp_path):
    torch.save(Lecture().state_dict(), path := tmp_path / "model.pt")
    ui = launch("the cat sat", "--compare", "the dog sat", "--model", path, "--mask=0.1")
    for view in View:
        ui.settle().open_view(view)
        ui.check()
    assert ui.store.model_info.choice.source == str(path)


@pytest.mark.slow
def test_a_setting_that_is_not_understood_can_be_ignored_in_the_banner(launch, tmp_path):
    torch.save({"model": Book().state_dict(), "cfg": {"n_heads": 2, "odd": 1}}, tmp_path / "a.pt")
    ui = launch("--model", tmp_path / "a.pt").settle()
    ui.click(ui.notices.model.buttons["Ignore and open"]).check()
    assert ui.store.model_info.choice.ignore == ("odd",)
    assert "odd = 1, which is ignored" in ui.notices.model.label.text()


def test_a_window_and_another_scale_reach_every_view_and_export(launch, tiny, tmp_path, answer):
    ui = launch(DRINK, "--model", tiny("qwen2"), "--head", "0.1", "--token", "8").settle()
    model = windowed(tiny("qwen2"))
    ui.choose("Start token")  # a Qwen opens without it, so the token is now number 9
    ui.window.session.adopt(Engine(model, ui.store.state.model))
    trace = model.run(DRINK, start_token=True)
    view = ui.arithmetic()
    distant = QColor(theme.LIGHT.distant)
    weights = trace.attention((0, 1))[9, :10]
    assert np.flatnonzero(weights).tolist() == [6, 7, 8, 9]
    close(torch.from_numpy(view.keys.columns[3].values[6:]).softmax(0), weights[6:])
    assert view.keys.columns[3].title == "score: q·k ÷ 1.5"
    assert "sees only 4 of the keys" in view.notes[0].text()

    def colour_at(widget, point):
        return widget.viewport().grab().toImage().pixelColor(point.toPoint())

    for key in (5, 6):
        cell = ui.grid.figure.cell_rect(9, key).center()
        token = ui.token_point(key)
        assert ("further back" in ui.tooltip(ui.grid, cell)) == (key == 5)
        assert ("further back" in ui.tooltip(ui.ribbon, token)) == (key == 5)
    assert colour_at(ui.grid, ui.grid.figure.cell_rect(12, 3).center()) == distant
    corners = [ui.wall.tile((layer, 3)).bottomLeft() + QPointF(3, -3) for layer in range(3)]
    assert [colour_at(ui.wall, corner) == distant for corner in corners] == [True, False, True]
    plane = ui.open_view(View.SPACE).plane.data
    close(plane.weights[plane.named[0]], weights[ui.store.frame.focus.view.table.link.key])
    path = answer(tmp_path / "a.csv")
    ui.click(ui.window.grid.stages.buttons[Stage.CAUSAL]).settle().choose("Grid as CSV")
    row = list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1 + 9][1:]
    assert [n for n, cell in enumerate(row) if cell] == [6, 7, 8, 9]


def test_qwen_has_the_same_ids_by_every_route(run, launch, tiny, tmp_path):
    model = load(tiny("qwen2"))
    ids = model.tokenizer.encode_continuation("the man")
    assert model.run("the man").ids == ids == model.run("the man", start_token=True).ids[1:]
    for source in (tiny("qwen2"), notebook._handed_over(model).source):
        assert run("the man", "--model", source, "--export", "a.npz")[0] == 0
        assert np.load("a.npz")["ids"].tolist() == ids
        ui = launch("the man", "--model", source).settle()
        assert list(ui.store.frame.a.ids) == ids
    assert not ui.choose("The previous token").settle().store.frame.a.has_start


@pytest.mark.slow
@pytest.mark.parametrize("other", [b"PK", Book(width=24, heads=3)], ids=["broken", "odd"])
def test_the_head_count_is_that_of_the_open_model(launch, gpt2, tmp_path, monkeypatch, other):
    torch.save(Book().state_dict(), book := tmp_path / "book.pth")
    path = tmp_path / "other.pth"
    path.write_bytes(other) if isinstance(other, bytes) else torch.save(other.state_dict(), path)
    ui = launch("--model", book, "--n-heads", 2).settle().drop(path).settle()
    monkeypatch.setattr(QInputDialog, "getInt", lambda *_: (4, True))
    assert ui.choose("Set the head count").settle().store.model_info.choice == ModelChoice(
        str(book), 4
    )
    if not isinstance(other, bytes):  # its own banner sets the count of the one that was refused
        ui.drop(path).settle().click(ui.notices.model.buttons["Set the head count…"]).settle()
        assert ui.store.model_info.choice == ModelChoice(str(path), 4)
