"""What each system lacks or does otherwise, and what a start that cannot work says."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QCoreApplication, Qt
from PySide6.QtGui import QAction, QFont, QFontInfo, QRawFont
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli, desktop, system
from headscope.explorer.shell import keys
from headscope.explorer.shell.manual import Manual
from headscope.widgets.base import theme


@pytest.fixture
def pretend(monkeypatch):
    """Makes `system` see another platform. Off Linux, asking for glibc can fail."""

    def be(name, machine="x86_64", version="", build=""):
        def libc_ver():
            assert name == "linux"
            return "glibc", version

        answers = {"machine": lambda: machine, "mac_ver": lambda: (version, "", machine)}
        monkeypatch.setattr(system, "sys", SimpleNamespace(platform=name, maxsize=2**63))
        monkeypatch.setattr(system, "platform", SimpleNamespace(libc_ver=libc_ver, **answers))
        monkeypatch.setattr(system, "sysconfig", SimpleNamespace(get_platform=lambda: build))
        monkeypatch.setattr(system, "_loads", lambda library: True)

    return be


@pytest.fixture
def mac(launch, monkeypatch):
    monkeypatch.setattr(keys, "is_mac", lambda: True)
    return launch("--model", "toy").settle()


def test_this_system_is_supported():
    assert system.unsupported() is None


@pytest.mark.parametrize(
    ("as_if", "why"),
    [
        (("linux", "x86_64", "2.31"), "glibc 2.34"),
        (("linux", "aarch64", "2.36"), "glibc 2.39"),
        (("linux", "aarch64", "2.39"), None),
        (("win32", "ARM64", "", "win-arm64"), "x64 build of Python"),
        (("win32", "ARM64", "", "win-amd64"), None),
        (("darwin", "x86_64", "15.1"), "Intel"),
        (("darwin", "arm64", "12.7.6"), "macOS 14"),
        (("darwin", "arm64", "10.16"), None),
        (("darwin", "arm64", "26.0"), None),
    ],
)
def test_a_system_is_told_its_own_obstacle(pretend, as_if, why):
    pretend(*as_if)
    assert why in system.unsupported() if why else system.unsupported() is None


def test_wayland_says_which_library_it_lacks(pretend, monkeypatch):
    pretend("linux")
    monkeypatch.setenv("QT_QPA_PLATFORM", "wayland")
    monkeypatch.setattr(system, "_loads", lambda library: "wayland-cursor" not in library)
    monkeypatch.setattr(system, "is_debian", lambda: True)
    assert system.qt_start_problem().endswith("install libwayland-cursor0")


def test_with_no_console_a_missing_runtime_is_named_in_a_dialog(pretend, monkeypatch):
    pretend("win32")
    monkeypatch.setattr(system, "_loads", lambda library: "threads" not in library)
    monkeypatch.setattr(desktop, "show_dialog", (dialogs := []).append)
    monkeypatch.setattr(sys, "argv", ["headscope"])
    assert desktop.main() == 2
    assert "vcruntime140_threads.dll" in dialogs[0] and "vc_redist.x64.exe" in dialogs[0]
    monkeypatch.setattr(cli, "main", lambda report: 1 / 0)
    assert desktop.main() == 1 and "ZeroDivisionError" in dialogs[1]


@pytest.mark.parametrize("library", ["pydantic", "PySide6"])
def test_a_library_that_does_not_load_is_named_in_one_line(library):
    code = f"import sys; sys.modules[{library!r}] = None\n"
    code += "from headscope.explorer.cli import main; sys.exit(main([]))"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and library in line and "delete .venv" in line


def test_the_keys_for_macos_are_free_and_work(mac):
    ui = mac.press("Ctrl+M").press("Alt+Left").press("F11")
    assert not ui.store.state.masks and ui.ribbon.marks.chosen == 7
    assert ui.press("Ctrl+K").store.state.masks and ui.press("Ctrl+[").ribbon.marks.chosen == 6
    assert not ui.window.isFullScreen() and ui.press("Ctrl+Meta+F").window.isFullScreen()


def test_on_a_mac_closing_the_window_leaves_the_application_running(mac):
    manual = mac.choose("Manual").window.findChild(Manual)
    manual.activateWindow()
    mac.wait(manual.isActiveWindow)
    mac.action("Close window").trigger()
    assert not manual.isVisible() and mac.window.isVisible()
    assert not mac.activate().press("Ctrl+W", mac.editor).window.isVisible()
    QApplication.instance().applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    assert mac.window.isVisible() and mac.type(" sat").check()
    mac.action("Close window").trigger()
    assert not mac.window.isVisible() and mac.choose("Undo").window.isVisible()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_macs_menu_bar_knows_our_captions(mac, language):
    """Qt finds the editing roles by a caption's words, as it translates them itself."""
    menu_bar = mac.speak(language).window.menuBar()
    menus = [action.menu() for action in menu_bar.actions()]
    for menu in menus:
        menus += [action.menu() for action in menu.actions() if action.menu()]
        menu.aboutToShow.emit()
    actions = [action for menu in menus for action in menu.actions()]
    captions = [action.text().replace("&", "").lower() for action in actions]
    assert any("toy" in x or "玩具" in x for x in captions) and "\t" not in "".join(captions)
    for role in ("Cut", "Copy", "Paste", "Select All"):
        assert QCoreApplication.translate("QCocoaMenuItem", role).lower() in captions
    assert {QAction.MenuRole.QuitRole, QAction.MenuRole.AboutRole} <= {
        x.menuRole() for x in actions
    }


def test_the_window_has_its_own_icon_and_typeface(launch):
    ui = launch("--model", "toy").settle()
    assert ui.window.windowIcon().pixmap(32).toImage().pixelColor(16, 3).name() == "#5b3fd6"
    widgets = ui.editor, ui.card.switch, ui.window.menuBar(), ui.window.text.heading
    assert {QFontInfo(widget.font()).family() for widget in widgets} == {"Inter"}
    for font in (ui.editor.font(), theme.font(theme.Face.TOKEN)):
        assert font.featureValue(font.Tag("calt")) == 0 and font.isFeatureSet(font.Tag("calt"))
    regular, bold = (QRawFont.fromFont(x.font()) for x in (ui.editor, ui.window.text.heading))
    assert (regular.styleName(), bold.styleName()) == ("Regular", "SemiBold")


def test_every_sign_that_the_window_writes_is_in_its_own_typefaces(qapp):
    root = Path(theme.__file__).parents[2]
    paths = [path for top in ("explorer", "widgets") for path in (root / top).rglob("*.py")]
    paths.append(root / "models" / "tokenizers" / "labels.py")
    signs = {x for path in paths for x in path.read_text("utf-8") if 0x7F < ord(x) < 0x2E00}
    families = theme.font(theme.Face.BODY).families()[:2]
    fonts = [QRawFont.fromFont(QFont(family)) for family in families]
    assert {"⟨", "▾", "→"} <= signs and [font.familyName() for font in fonts] == families
    assert [x for x in signs if not any(font.supportsCharacter(ord(x)) for font in fonts)] == []


def test_a_bug_report_has_the_versions_and_the_last_error_and_nothing_of_the_users(small, tiny):
    ui = small(text=(secret := "my secret"))
    try:
        int(secret)
    except ValueError as error:
        ui.notices.report(error)
    ui.choose("Copy details for a bug report")
    report = QApplication.clipboard().text()
    assert re.search(r"(?m)^torch 2\.\d+", report) and "3 layers, 4 heads" in report
    assert re.search(r"Last error: ValueError\n.*, line \d+, in test_a_bug_report", report)
    assert "secret" not in report and tiny("llama").name not in report
    assert not re.search(r"[/\\]\w+[/\\]", report)
