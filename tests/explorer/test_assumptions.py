"""What a model's files leave unsaid, in the window and on the command line."""

import pickle
import platform
import runpy
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from PySide6.QtWidgets import QApplication, QInputDialog, QPushButton

from headscope.explorer import cli, system
from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.exports.script import script
from headscope.explorer.exports.textbook import textbook
from headscope.explorer.registry import View
from headscope.explorer.shell import keys, menus
from support.checkpoints import Book, Nano
from support.fresh import close
from support.learners import Lecture, Rotating
from support.texts import DRINK
from support.tiny import change_config


def test_assumptions_are_on_stderr_and_in_captions(qapp, gpt2, tmp_path, capsys):
    torch.save(Book(heads=4).state_dict(), path := tmp_path / "book.pth")
    for flags, assumed in [([], True), (["--tokenizer=gpt2"], False)]:
        for figure in (tmp_path / "a.svg", tmp_path / "a.html"):
            assert cli.main([f"--model={path}", "--n-heads=4", f"--export={figure}", *flags]) == 0
            assert ("assumed to use GPT-2's" in capsys.readouterr().err) == assumed
            assert ("comes with no" in figure.read_text("utf-8")) == assumed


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
    assert names["model"].config == ui.store.opened.config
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
    assert ui.window.text.remarks.text().endswith("left out: c")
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
    assert ui.click(ui.notices.error.buttons["Download"]).settle().store.opened.choice == choice


def test_the_revision_flag(qapp, hub, tiny, tmp_path):
    hub.repos |= {"test/tiny": tiny("llama"), "test/tiny@step10": tiny("neox")}
    path = tmp_path / "a.headscope"
    assert cli.main(["--model=test/tiny", "--revision=step10", f"--save={path}"]) == 0
    assert saved.read_file(path).state.model.source == "test/tiny@step10"


@pytest.mark.parametrize("name", ["neo", "gemma"])
def test_every_view_is_true_for_a_model_with_windows(launch, tiny, name):
    other = DRINK.replace("the", "a")
    ui = launch(DRINK, "--compare", other, "--model", tiny(name), "--head=2.1", "--mask=2.0:rule")
    for view in View:
        ui.settle().open_view(view)
        ui.check()
    assert "window" in ui.tooltip(ui.grid, ui.grid.figure.cell_rect(12, 2).center())


def test_wayland_says_which_library_it_lacks(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "wayland")
    monkeypatch.setattr(system, "_loads", lambda library: "wayland-cursor" not in library)
    monkeypatch.setattr(system, "is_debian", lambda: True)
    assert system.obstacle().endswith("install libwayland-cursor0")


def test_systems_that_pip_would_fail_on_are_told_why(monkeypatch):
    assert system.unsupported() is None
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.31"))
    assert "2.34" in system.unsupported()
    monkeypatch.setattr(system, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    assert "Intel" in system.unsupported()


def test_the_keys_for_macos_are_free_and_work(launch, monkeypatch):
    monkeypatch.setattr(menus, "KEYS", keys.shortcuts("darwin"))
    ui = launch("--model", "toy").settle().press("Ctrl+M").press("Alt+Left")
    assert not ui.store.state.masks and ui.ribbon.marks.chosen == 7
    assert ui.press("Ctrl+K").store.state.masks and ui.press("Ctrl+[").ribbon.marks.chosen == 6


@pytest.mark.parametrize(
    ("machine", "build", "glibc", "why"),
    [
        ("aarch64", "linux-aarch64", "2.36", "glibc 2.39"),
        ("aarch64", "linux-aarch64", "2.39", None),
        ("ARM64", "win-arm64", "", "x64 build of Python"),
        ("ARM64", "win-amd64", "", None),
    ],
)
def test_an_arm_system_is_told_its_own_obstacle(monkeypatch, machine, build, glibc, why):
    monkeypatch.setattr(system.platform, "machine", lambda: machine)
    monkeypatch.setattr(system.platform, "libc_ver", lambda: ("glibc" * bool(glibc), glibc))
    monkeypatch.setattr(system.sysconfig, "get_platform", lambda: build)
    assert why in system.unsupported() if why else system.unsupported() is None


@pytest.mark.parametrize(
    ("works", "outcome"),
    [
        ({"torch from its makers"}, None),
        ({"index torch", "torch"}, None),
        ({"index pip", "index PySide6-Essentials"}, "torch cannot be had for Python 3"),
        (set(), "PIP_INDEX_URL"),
    ],
)
def test_run_py_finds_a_torch_that_exists_or_names_the_cause(works, outcome):
    def succeeds(*command, quiet=False):
        verb, *rest = command[3:]
        name = f"index {rest[1]}" if verb == "index" else rest[0]
        return name + " from its makers" * ("--index-url" in rest) in works

    provide = runpy.run_path(str(Path(__file__).parents[2] / "run.py"))["provide_torch"]
    provide.__globals__["succeeds"] = succeeds
    with pytest.raises(SystemExit, match=outcome) if outcome else nullcontext():
        provide()


def test_a_script_in_bytes_is_told_once_with_a_model_that_reads_it(ui):
    banner = ui.notices.model
    for fine in ("The café 猫 sat", "Привет, как дела сегодня"):
        assert not ui.replace_text(fine).notices.model.isVisible()
    ui.replace_text("猫坐在垫子上")
    assert (
        "cuts Chinese characters into bytes" in banner.label.text()
        and "uer/gpt2-chinese" in banner.label.text()
    )
    banner.hide()
    assert not ui.type("睡觉").settle().notices.model.isVisible()
    assert "Korean" in ui.replace_text("고양이가 앉았다").notices.model.label.text()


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


def test_every_view_is_true_for_the_lectures_model(launch, tmp_path):
    torch.save(Lecture().state_dict(), path := tmp_path / "model.pt")
    ui = launch("the cat sat", "--compare", "the dog sat", "--model", path, "--mask=0.1")
    for view in View:
        ui.settle().open_view(view)
        ui.check()
    assert ui.store.opened.choice.source == str(path)
