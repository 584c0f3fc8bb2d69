import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from headscope.explorer import cli, system
from headscope.explorer.document import saved
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from support.screen import virtual_screen
from support.texts import CAT

COMMAND = Path(sys.executable).with_name("headscope")


@pytest.fixture
def environment(tmp_path):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    return kept | {"HEADSCOPE_HOME": str(tmp_path / "home"), "QT_FATAL_WARNINGS": "1"}


def headscope(environment, *arguments):
    return subprocess.run([COMMAND, *arguments], env=environment, capture_output=True, text=True)


def test_the_version(environment):
    assert headscope(environment, "--version").stdout.startswith("headscope 0.")


@pytest.mark.linux("lack of a display")
@pytest.mark.parametrize("display", [{}, {"DISPLAY": ":987"}])
def test_with_no_display_it_points_to_screenshot(environment, display):
    result = headscope(environment | display)
    assert result.returncode == 2
    assert "--screenshot" in result.stderr


@pytest.mark.linux("libraries")
def test_a_missing_library_gives_the_command_to_install_it(monkeypatch):
    monkeypatch.setitem(system.ALWAYS, "libnothing.so.1", "libnothing1")
    monkeypatch.setattr(system, "is_debian", lambda: True)
    assert system.qt_start_problem().endswith("sudo apt-get install libnothing1")


@pytest.mark.slow
def test_the_writing_flags_need_no_display_and_no_memory(environment, gpt2, tmp_path):
    (home := tmp_path / "home").mkdir()
    saved.save(State(text="remembered"), home / "last.headscope")
    flags = [
        "--head",
        "4.11",
        "--token",
        "3",
        "--mask",
        "0.1",
        "--no-start-token",
        "--view",
        "layers",
    ]
    files = {"--save": "a.headscope", "--export": "a.npz", "--screenshot": "a.png"}
    result = headscope(environment, *flags, *(f"{k}={tmp_path / v}" for k, v in files.items()))
    assert (result.returncode, result.stderr) == (0, "")
    state = saved.read_file(tmp_path / "a.headscope").state
    assert (state.text, state.view, state.pinned.character) == (CAT, View.LAYERS, CAT.index("sat"))
    trace = gpt2.run(CAT, start_token=False, masks={(0, 1): "zero"})
    assert np.array_equal(np.load(tmp_path / "a.npz")["attention"], trace.attention((4, 11)))
    assert Image.open(tmp_path / "a.png").size == (1440, 900)
    assert [path.name for path in home.iterdir()] == ["last.headscope"]
    assert saved.read_file(home / "last.headscope").state.text == "remembered"


def test_each_view_opens_from_the_command_line(qapp, tmp_path):
    for view in View:
        assert (
            cli.main(["--model=toy", f"--view={view}", f"--screenshot={tmp_path / view}.png"]) == 0
        )
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == len(View)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--head", "three"], "layer.head"),
        (["--head", "1.0"], "0.0 to 0.1"),
        (["--mask", "0.0:off"], "zero, mean, rule"),
        (["--mask", "9" * 5000 + ".1"], "not a mask"),
        (["--token", "99"], "0 to 7"),
        (["--n-heads", "0"], "1 or more"),
        (["--view", "all"], "invalid choice"),
        (["--device", "abacus"], "Try cpu"),
        (["--model", "/no/such.pt"], "no model at"),
        (["--open", "/no/such.txt"], "cannot be opened"),
        (["--export", "a.xlsx"], ".csv"),
        (["--screenshot", "a.jpg"], ".png"),
        (["--export", "/no/such/a.csv"], "not written"),
        (["", "--no-start-token", "--export", "a.csv"], "nothing to export"),
        (["cat " * 32], "takes 32"),
        (["a\udcff"], "not valid Unicode"),
        (["--colour"], "unrecognized"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(qapp, capsys, tmp_path, arguments, message):
    assert cli.main(["--model", "toy", "--save", str(tmp_path / "a.headscope"), *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_the_writing_flags_refuse_to_download_a_files_model(hub, capsys, tmp_path):
    saved.save(State(ModelChoice("test/tiny")), path := tmp_path / "a.headscope")
    assert cli.main(["--open", str(path), "--export", str(tmp_path / "a.csv")]) == 2
    assert "--model test/tiny" in capsys.readouterr().err
    assert not hub.requests


class Desktop:
    """The installed command on a virtual screen, driven from outside."""

    def __init__(self, environment):
        self.environment = environment
        self.app = None

    def start(self, *arguments):
        self.app = subprocess.Popen([COMMAND, *arguments], env=self.environment)
        self.window = self.do("search", "--sync", "--onlyvisible", "--name", "^headscope$").split()[
            0
        ]
        self.do("windowfocus", "--sync", self.window)

    def do(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.check_output(command, env=self.environment, text=True, timeout=120)

    def click(self, x, y, button):
        self.do("mousemove", "--window", self.window, x, y, "click", button)

    def wait_for(self, condition, nudge=lambda: None):
        """Until the State that the app has remembered meets the condition."""
        path = Path(self.environment["HEADSCOPE_HOME"], "last.headscope")
        for _ in range(80):
            if path.exists() and condition(state := saved.read_file(path).state):
                return state
            assert self.app.poll() is None
            nudge()
            time.sleep(1.5)
        pytest.fail("the app never got there")


@pytest.fixture
def desktop(environment, gpt2):
    with virtual_screen() as display:
        desktop = Desktop(environment | {"DISPLAY": display})
        yield desktop
        if desktop.app:
            desktop.app.kill()
            desktop.app.wait()


@pytest.mark.linux("Xvfb and xdotool")
@pytest.mark.slow
def test_type_click_mask_and_quit_while_a_long_text_computes(desktop):
    desktop.start()
    desktop.do("type", " today")
    desktop.wait_for(lambda state: state.head != (3, 2), lambda: desktop.click(124, 278, 1))
    desktop.do("key", "m")
    state = desktop.wait_for(lambda state: state.masks)
    assert (state.text, state.masks) == (CAT + " today", of_heads([state.head]))
    desktop.do("key", "F2", "ctrl+a", "ctrl+c", *["ctrl+v"] * 100, "ctrl+q")
    assert desktop.app.wait(60) == 0
    assert desktop.wait_for(lambda state: True).text == (CAT + " today") * 100


@pytest.mark.linux("Xvfb and xdotool")
@pytest.mark.slow
def test_it_comes_back_after_being_killed_and_quits_while_loading(desktop):
    desktop.start("--model", "toy")
    desktop.do("type", " again")
    desktop.wait_for(lambda state: state.text.endswith("again"))
    desktop.app.send_signal(signal.SIGKILL)
    desktop.app.wait()
    desktop.start("--model", "gpt2")
    desktop.do("key", "exclam", "ctrl+q")
    assert desktop.app.wait(60) == 0
    assert desktop.wait_for(lambda state: True).text == CAT + " again!"


@pytest.mark.linux("Xvfb and xdotool")
@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGTERM"])
def test_a_signal_keeps_the_last_words(desktop, name):
    desktop.start("--model", "toy")
    desktop.do("type", " again")
    desktop.wait_for(lambda state: state.text.endswith("again"))
    desktop.do("key", "exclam", "sleep", "0.2")
    desktop.app.send_signal(signal.Signals[name])
    assert desktop.app.wait(60) == 0
    assert desktop.wait_for(lambda state: True).text == CAT + " again!"


INTERRUPTED = """
import signal, sys
from headscope.explorer.cli import main

def interrupt(event, details):
    if event == "import" and details[0] == sys.argv[1]:
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("module", ["argparse", "numpy", "PySide6.QtGui"])
def test_ctrl_c_while_it_starts_ends_it_quietly_with_the_text_kept(environment, module):
    command = [sys.executable, "-c", INTERRUPTED, module, "early words", "--model=toy"]
    offscreen = environment | {"QT_QPA_PLATFORM": "offscreen", "QT_FATAL_WARNINGS": "0"}
    result = subprocess.run(command, env=offscreen, capture_output=True, text=True, timeout=120)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False)
    last = Path(environment["HEADSCOPE_HOME"], "last.headscope")
    assert saved.read_file(last).state.text == "early words"


@pytest.mark.slow
def test_ctrl_c_while_a_writing_flag_starts_writes_nothing(environment, tmp_path):
    command = [sys.executable, "-c", INTERRUPTED, "torch", "--model=toy", f"--save={tmp_path}/a"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "")
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("module", ["explorer.document.state", "models.formats.designs"])
def test_a_program_that_imported_pydantic_and_then_qt_can_import_us(module):
    code = f"import pydantic, PySide6.QtCore, headscope.{module}"
    subprocess.run([sys.executable, "-c", code], check=True)
