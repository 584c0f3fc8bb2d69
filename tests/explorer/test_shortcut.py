"""--shortcut: each system's entry starts this Python, whatever its folder is called."""

import configparser
import plistlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from headscope.explorer import shortcut

STARTS = ["-P", "-m", "headscope.explorer.desktop"]


@pytest.fixture
def home(tmp_path, set_home, monkeypatch):
    set_home(folder := tmp_path / "我的 home")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    folder.mkdir()
    return folder


@pytest.fixture
def python(home):
    """A program in an awkward place, which prints its arguments."""
    (path := home / "it's 100% $5 \"py\\").write_text('#!/bin/sh\necho "$@"\n')
    path.chmod(0o755)
    return path


def made_on(platform, python, monkeypatch, run):
    monkeypatch.setattr(shortcut, "sys", SimpleNamespace(platform=platform, executable=str(python)))
    assert run("--shortcut") == (0, "")


@pytest.mark.linux("shell")
def test_a_desktops_menu_gets_an_entry(home, python, monkeypatch, run):
    made_on("linux", python, monkeypatch, run)
    file = configparser.ConfigParser(interpolation=None)
    file.read(home / ".local/share/applications/headscope.desktop", "utf-8")
    entry = file["Desktop Entry"]
    assert entry["Terminal"] == "false" and Image.open(entry["Icon"]).size == (256, 256)
    # Once its own escapes are undone, the line is quoted as for a shell.
    command = re.sub(r"%(.)", lambda x: x[1] * (x[1] == "%"), entry["Exec"].replace("\\\\", "\\"))
    assert subprocess.check_output(command, shell=True, text=True).split() == STARTS


@pytest.mark.linux("shell")
def test_a_macs_applications_folder_gets_a_bundle(home, python, monkeypatch, run):
    made_on("darwin", python, monkeypatch, run)
    contents = home / "Applications/headscope.app/Contents"
    info = plistlib.loads((contents / "Info.plist").read_bytes())
    assert Image.open(contents / "Resources" / info["CFBundleIconFile"]).size == (512, 512)
    program = contents / "MacOS" / info["CFBundleExecutable"]
    assert subprocess.check_output([program], text=True).split() == STARTS


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows' shell")
def test_the_start_menu_gets_a_link_that_opens_no_console(tmp_path, monkeypatch, run):
    import pythoncom
    from win32com.shell import shell

    monkeypatch.setattr(shell, "SHGetFolderPath", lambda *_: str(tmp_path))
    made_on("win32", tmp_path / "my python" / "python.exe", monkeypatch, run)
    link = pythoncom.CoCreateInstance(
        shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink
    )
    link.QueryInterface(pythoncom.IID_IPersistFile).Load(str(tmp_path / "headscope.lnk"))
    assert Path(link.GetPath(0)[0]) == tmp_path / "my python" / "pythonw.exe"
    assert link.GetArguments().split() == STARTS
    assert Image.open(link.GetIconLocation()[0]).size == (256, 256)


def test_a_shortcut_that_cannot_be_made_says_why(home, monkeypatch, run):
    (home / "Applications").write_text("a file")
    monkeypatch.setattr(shortcut, "sys", SimpleNamespace(platform="darwin"))
    code, said = run("--shortcut")
    assert code == 2 and "was not made" in said
    assert "another run" in run("--shortcut", "--save=a.headscope")[1]
