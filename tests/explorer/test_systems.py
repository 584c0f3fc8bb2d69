"""What each system lacks or names otherwise, and how run.py installs."""

import platform
import runpy
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from headscope.explorer import system
from headscope.explorer.shell import keys, menus


def test_wayland_says_which_library_it_lacks(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "wayland")
    monkeypatch.setattr(system, "_loads", lambda library: "wayland-cursor" not in library)
    monkeypatch.setattr(system, "is_debian", lambda: True)
    assert system.qt_start_problem().endswith("install libwayland-cursor0")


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
