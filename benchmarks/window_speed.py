"""The real window: from a key or a click to the painted result, stalls, start-up and memory."""

import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from timing import against, header, medians, ms, row, seconds, text_of_length

from headscope.explorer.compute.engine import Engine
from headscope.explorer.document.memory import Memory
from headscope.explorer.document.state import ModelChoice, State
from headscope.explorer.registry import View
from headscope.explorer.shell.window import Window
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models import load
from headscope.models.runs.model import Model
from headscope.models.work import finish

ROUNDS = 41

# The command itself, stopped as its window is first painted, or once it has all its results.
UNTIL_PAINTED = """
import os
from headscope.explorer import cli
from headscope.explorer.shell import window
window.Window.paintEvent = lambda *_: os._exit(0)
cli.main([])
"""
UNTIL_SETTLED = """
import os, re, sys
from headscope.explorer import cli
from headscope.explorer.shell import window
start = window.Window.start

def start_and_edit(self, state, **options):
    edits = ["Yes" + sys.argv[1][3:], "No" + sys.argv[1][3:]]  # each recomputes nearly everything
    def edit():
        if edits:
            return self.store.update(text=edits.pop())
        self.repaint()
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], flush=True)
        os._exit(0)
    self.session.settled.connect(edit)
    start(self, state, **options)

window.Window.start = start_and_edit
cli.main(sys.argv[1:])
"""


def settle(window: Window) -> None:
    """Until the results are in and painted."""
    while not window.session.is_settled:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()


def longest_stall(window: Window, start: Callable[[], object]) -> float:
    """The longest gap between the ticks of a 1 ms timer, up to the painting of the result."""
    ticks = [time.perf_counter()]
    timer = QTimer(timerType=Qt.TimerType.PreciseTimer, interval=1)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    start()
    settle(window)
    timer.stop()
    return max(b - a for a, b in itertools.pairwise([*ticks, time.perf_counter()]))


def report(name: str, model: Model, floor: Callable[[], None]) -> None:
    app = QApplication.instance() or QApplication([])
    header(f"In the window ({app.platformName()})", "Ours", "Beside", "Ratio")
    finish(model.rules.work())
    finish(model.traits.work())
    state = State(ModelChoice(name))
    with TemporaryDirectory() as folder:
        window = Window(state, Memory(Path(folder)))
        window.resize(1440, 900)
        window.session.adopt(Engine(model, state.model))
        window.show()
        try:
            for count in (8, 128):
                _typing(window, model, count)
            _choosing(window, floor)
            _stalls(window, model, floor, folder)
        finally:
            window.close()
        _process(name, model, os.environ | {"HEADSCOPE_HOME": folder})


def _typing(window: Window, model: Model, count: int) -> None:
    text = text_of_length(model, count - 1)
    window.store.update(text=text + " cat")
    settle(window)
    keys = itertools.cycle([Qt.Key.Key_S, Qt.Key.Key_Backspace])
    base = model.run(text + " cat")

    def press() -> None:
        QTest.keyClick(window.text.editor, next(keys))
        settle(window)

    works = {"window": press, "engine": lambda: model.run(text + " cats", reuse=base).logits()}
    times = medians(works, ROUNDS)
    ratio = against(times["window"] / times["engine"], 1.6, at_most=True)
    row(
        f"Key to paint, {count} tokens", ms(times["window"]), f"engine {ms(times['engine'])}", ratio
    )


def _choosing(window: Window, floor: Callable[[], None]) -> None:
    ribbon, wall = window.text.ribbon, window.heads.all.wall
    for what, widget, spots in (
        (
            "token",
            ribbon,
            lambda n: ribbon.figure.chip(len(ribbon.labels) - 1 - n).center() - ribbon.offset,
        ),
        ("head", wall, lambda n: wall.tile((3, n)).center()),
    ):
        points = itertools.cycle([spots(n).toPoint() for n in range(4)])

        def click(widget=widget, points=points) -> None:
            QTest.mouseClick(widget.viewport(), Qt.MouseButton.LeftButton, pos=next(points))
            settle(window)

        times = medians({"window": click, "floor": floor}, ROUNDS)
        ratio = against(times["window"] / times["floor"], 2, at_most=True)
        row(
            f"Choosing a {what}, 128 tokens",
            ms(times["window"]),
            f"floor {ms(times['floor'])}",
            ratio,
        )


def _stalls(window: Window, model: Model, floor: Callable[[], None], folder: str) -> None:
    store, plain = window.store, State(window.store.state.model)
    sweep = replace(
        plain,
        view=View.EFFECTS,
    ).choosing(EffectsChoices(Method.ZERO))
    store.reset(replace(plain, view=View.EFFECTS))
    settle(window)

    def fit() -> None:
        window.session.adopt(Engine(unfitted.pop(), plain.model))

    unfitted = [load(plain.model.source) for _ in range(3)]
    long = replace(plain, text=text_of_length(model, 1000))
    cache = os.environ.get("HEADSCOPE_CACHE", "")
    for what, start in (
        ("1,000 tokens", lambda: store.reset(long)),
        ("a sweep", lambda: store.reset(sweep)),
        ("a fit", fit),
    ):
        stalls, floors = [], []
        for n in range(3):
            store.reset(plain)
            settle(window)
            os.environ["HEADSCOPE_CACHE"] = f"{folder}/cache-{n}"
            stalls.append(longest_stall(window, start))
            floors += [seconds(floor) for _ in range(5)]
        stall, least = statistics.median(stalls), statistics.median(floors)
        row(
            f"Longest stall, {what}",
            ms(stall),
            f"floor {ms(least)}",
            against(stall / least, 2, at_most=True),
        )
    os.environ["HEADSCOPE_CACHE"] = cache


def _process(name: str, model: Model, environment: dict[str, str]) -> None:
    def python(code: str, *arguments: str) -> bytes:
        return subprocess.check_output([sys.executable, "-c", code, *arguments], env=environment)

    imports = "import os, torch, transformers; os._exit(0)"
    times = medians({"ours": lambda: python(UNTIL_PAINTED), "imports": lambda: python(imports)}, 5)
    ratio = against(times["ours"] / times["imports"], 0.5, at_most=True)
    row("Start to a visible window", ms(times["ours"]), f"imports {ms(times['imports'])}", ratio)
    if sys.platform == "linux":
        text = text_of_length(model, 1024)
        peak = 1024 * int(python(UNTIL_SETTLED, text, "--model", name, "--mask", "0.0"))
        size = model.config.size
        ratio = against(peak / size, 3, at_most=True)
        row(
            "Peak memory, 1,024 tokens, 0.0 masked",
            f"{peak / 1e6:,.0f} MB",
            f"weights {size / 1e6:,.0f} MB",
            ratio,
        )
