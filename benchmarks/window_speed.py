"""The real window: from a key or a click to the painted result, start-up and memory."""

import compileall
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

from desk import painted, settle, show, until, window_on
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence, QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from timing import against, header, medians, ms, row, seconds, text_of_length

from headscope import explorer, language, models, widgets
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.state import Show, State, WallChoices
from headscope.explorer.shell.window import Window
from headscope.models.runs.model import Model

ROUNDS = 41
# The last two are figures that must not get worse.
DRAG_TARGETS = {"the cell": 2.5, "everything": 5.7}  # floors
PEAK_MEMORY_TARGET = 3.1  # sizes of the weights
KEYS = Qt.Key.Key_S, Qt.Key.Key_Backspace

# The command itself, stopped as its window is first painted, or once it has all its results.
UNTIL_PAINTED = """
import os
from headscope.explorer import cli
with cli._importing():  # in the command's order: whatever comes after Qt is imported more slowly
    from headscope.explorer import options
    from headscope.explorer.shell import window
window.Window.paintEvent = lambda *_: os._exit(0)
cli.main([])
"""
UNTIL_SETTLED = """
import os, re, sys
from headscope.explorer import cli
from headscope.explorer.shell import window
show = window.Window.show

def show_and_edit(self):
    edits = ["Yes" + sys.argv[1][3:], "No" + sys.argv[1][3:]]  # each recomputes nearly everything
    def edit():
        if edits:
            return self.store.update(text=edits.pop())
        self.repaint()
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], flush=True)
        os._exit(0)
    self.session.settled.connect(edit)
    show(self)

window.Window.show = show_and_edit
cli.main(sys.argv[1:])
"""


def report(name: str, model: Model, floor: Callable[[], None]) -> None:
    with window_on(name, model) as window:
        header(f"In the window ({QApplication.platformName()})", "Ours", "Beside", "Ratio")
        _typing(window, model, floor)
        _choosing(window, floor)
        _dragging(window, model, floor)
        _pasting(window, model)
        _changes(window, model, floor)
    with TemporaryDirectory() as folder:
        _process(name, model, os.environ | {"HEADSCOPE_HOME": folder})


def _typing(window: Window, model: Model, floor: Callable[[], None]) -> None:
    store = window.store
    grid = window.grid.grid
    ribbon = window.text.ribbon
    show(window, State(store.state.model, text=text_of_length(model, 127) + " cat"))
    window.text.editor.moveCursor(QTextCursor.MoveOperation.End)
    times: dict[str, list[float]] = {"the arcs and the grid": [], "everything": [], "floor": []}
    for key in itertools.islice(itertools.cycle(KEYS), 2 * ROUNDS):
        before = (grid.data, ribbon.data)
        began = time.perf_counter()
        QTest.keyClick(window.text.editor, key)
        until(lambda old=before: grid.data is not old[0] and ribbon.data is not old[1])
        times["the arcs and the grid"].append(time.perf_counter() - began)
        painted(window)
        times["everything"].append(time.perf_counter() - began)
        times["floor"].append(seconds(floor))
    for what, target in (("the arcs and the grid", 1.5), ("everything", 3.0)):
        _over_floor(f"A key on 128 tokens, to paint {what}", times[what], times["floor"], target)


def _over_floor(name: str, times: list[float], floors: list[float], target: float) -> None:
    taken = statistics.median(times)
    floor = statistics.median(floors)
    row(name, ms(taken), f"floor {ms(floor)}", against(taken / floor, target, at_most=True))


def _choosing(window: Window, floor: Callable[[], None]) -> None:
    ribbon = window.text.ribbon
    wall = window.heads.all.wall
    for what, widget, spots in (
        (
            "token",
            ribbon,
            lambda n: (
                ribbon.figure.chip(len(ribbon.labels) - 1 - n).center() - ribbon.scroll_offset
            ),
        ),
        ("head", wall, lambda n: wall.tile((3, n)).center()),
    ):
        points = itertools.cycle([spots(n).toPoint() for n in range(4)])

        def click(widget=widget, points=points) -> None:
            QTest.mouseClick(widget.viewport(), Qt.MouseButton.LeftButton, pos=next(points))
            painted(window)

        times = medians({"window": click, "floor": floor}, ROUNDS)
        ratio = against(times["window"] / times["floor"], 2, at_most=True)
        row(
            f"Choosing a {what}, 128 tokens",
            ms(times["window"]),
            f"floor {ms(times['floor'])}",
            ratio,
        )


def _dragging(window: Window, model: Model, floor: Callable[[], None]) -> None:
    """A step of a drag in head 3.2. An early row is the most work, and the last the least."""
    store = window.store
    grid = window.grid.grid
    dial = window.heads.card.strength.slider
    for what, query in (("a cell of row 2", 2), ("a cell of the last row", 15), ("the dial", 0)):
        show(window, State(store.state.model, text=text_of_length(model, 16)))
        target = grid.viewport()
        start = grid.figure.cell_rect(query, 1).center().toPoint()
        if not query:
            target = dial
            start = QPoint(dial.width() * 2 // 3 - 2, dial.height() // 2)
        QTest.mousePress(target, Qt.MouseButton.LeftButton, pos=start)
        times: dict[str, list[float]] = {"the cell": [], "everything": [], "floor": []}
        ways = range(8, 48, 4) if query else range(4, 24, 4)  # the dial is short
        for way in itertools.islice(itertools.cycle(ways), ROUNDS):
            before = grid.data
            masks = store.shown.masks
            began = time.perf_counter()
            QTest.mouseMove(target, start + QPoint(way if query > 2 else -way, 0))
            if query:  # a head's strength leaves its own grid as it is
                until(lambda before=before: grid.data is not before)
                times["the cell"].append(time.perf_counter() - began)
            painted(window)
            assert store.shown.masks != masks, "each step must change the run"
            times["everything"].append(time.perf_counter() - began)
            times["floor"].append(seconds(floor))
        QTest.mouseRelease(target, Qt.MouseButton.LeftButton, pos=start)
        window.document.undo()
        assert not store.state.masks, "a drag must be one step to undo"
        for until_what in ("the cell", "everything")[not query :]:
            name = f"Dragging {what}, 16 tokens, until {until_what} is painted"
            _over_floor(name, times[until_what], times["floor"], DRAG_TARGETS[until_what])


def _pasting(window: Window, model: Model) -> None:
    store = window.store
    grid = window.grid.grid
    ribbon = window.text.ribbon
    text = text_of_length(model, 1000)
    times = []
    QApplication.clipboard().setText(text)

    def paste() -> None:
        QTest.keySequence(window.text.editor, QKeySequence.StandardKey.Paste)
        until(lambda: len(ribbon.labels) == len(grid.data.labels) == 1000)

    for _ in range(5):
        show(window, State(store.state.model, text=""))
        early = seconds(paste)
        settle(window)
        times.append((early, seconds(lambda: model.run(text))))
    early, whole = map(statistics.median, zip(*times, strict=True))
    ratio = against(early / whole, 0.45, at_most=True)
    row("Pasting 1,000 tokens, to head 3.2's grid", ms(early), f"whole pass {ms(whole)}", ratio)


def _changes(window: Window, model: Model, floor: Callable[[], None]) -> None:
    text = text_of_length(model, 999) + " cat"
    show(window, State(window.store.state.model, text=text, masks=of_heads([(0, 0)])))
    keys = itertools.cycle(KEYS)
    window.text.editor.moveCursor(QTextCursor.MoveOperation.End)
    times: dict[Show, list[float]] = {Show.CHANGE: [], Show.PATTERN: []}
    floors = []
    for each in [*times] * 5:
        window.store.update(wall=WallChoices(each))
        settle(window)
        times[each] += [seconds(partial(_press, window, next(keys))) for _ in range(4)]
        floors.append(seconds(floor))
    _over_floor("A key on 1,000 masked tokens, until painted", times[Show.PATTERN], floors, 5)
    change, pattern = map(statistics.median, times.values())
    ratio = against(change / pattern, 1.5, at_most=True)
    row("A key on 1,000 masked, ranking changes", ms(change), f"patterns {ms(pattern)}", ratio)


def _press(window: Window, key: Qt.Key) -> None:
    QTest.keyClick(window.text.editor, key)
    painted(window)


def _process(name: str, model: Model, environment: dict[str, str]) -> None:
    def python(code: str, *arguments: str) -> bytes:
        return subprocess.check_output([sys.executable, "-c", code, *arguments], env=environment)

    for package in (explorer, language, models, widgets):  # as pip compiled the other side
        compileall.compile_dir(package.__path__[0], quiet=1)
    imports = "import os, torch, transformers; os._exit(0)"
    times = medians({"ours": lambda: python(UNTIL_PAINTED), "imports": lambda: python(imports)}, 5)
    ratio = against(times["ours"] / times["imports"], 0.5, at_most=True)
    row("Start to a visible window", ms(times["ours"]), f"imports {ms(times['imports'])}", ratio)
    if sys.platform == "linux":
        text = text_of_length(model, 1024)
        peak = 1024 * int(python(UNTIL_SETTLED, text, "--model", name, "--mask", "0.0"))
        size = model.config.float32_bytes
        ratio = against(peak / size, PEAK_MEMORY_TARGET, at_most=True)
        row(
            "Peak memory, 1,024 tokens, 0.0 masked",
            f"{peak / 1e6:,.0f} MB",
            f"weights {size / 1e6:,.0f} MB",
            ratio,
        )
