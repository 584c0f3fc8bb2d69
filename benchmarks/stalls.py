"""The longest that the GUI thread is held up, by each job and each export."""

import itertools
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from desk import settle, show, window_on
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog
from timing import against, header, ms, row, seconds, text_of_length

from headscope.explorer.compute.engine import Engine
from headscope.explorer.document.state import GridChoices, State
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import MANY
from headscope.explorer.shell.window import Window
from headscope.explorer.views.circuit.choices import CIRCUIT
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.training.choices import LEARNING
from headscope.models import load
from headscope.models.core.scoring import Stage
from headscope.models.runs.model import Model

ROUNDS = 3
EXPORTS = (
    ("Grid as CSV", ".csv"),
    ("Head as .npz", ".npz"),
    ("Grid as a figure", ".svg"),
    ("Grid as a figure", ".pdf"),
    ("Grid as a figure", ".png"),
    ("Tokens as a figure", ".pdf"),
    ("View as a figure", ".png"),
    ("View as CSV", ".csv"),
)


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
    header("Longest stall", "Ours", "Floor", "Ratio", "Of work that takes")
    with window_on(name, model) as window, TemporaryDirectory() as folder:

        def measure(
            what: str, start: Callable[[], object], before: Callable[[], object], target: int = 3
        ) -> None:
            stalls = []
            floors = []
            whole = []
            for _ in range(ROUNDS):
                before()
                began = time.perf_counter()
                stalls.append(longest_stall(window, start))
                whole.append(time.perf_counter() - began)
                floors += [seconds(floor) for _ in range(5)]
            stall, least, took = map(statistics.median, (stalls, floors, whole))
            row(what, ms(stall), ms(least), against(stall / least, target, at_most=True), ms(took))

        plain = window.store.state
        _exports(window, model, measure, Path(folder))
        _jobs(window, model, plain, measure)

        def forget() -> None:
            show(window, plain)
            os.environ["HEADSCOPE_CACHE"] = f"{folder}/{len(unfitted)}"

        def fit() -> None:
            window.session.adopt(Engine(unfitted.pop(), plain.model))
            window.session.start_all()

        unfitted = [load(name) for _ in range(ROUNDS)]
        with patch.dict(os.environ):
            measure("A fit", fit, forget, target=2)
        measure("Training", partial(show, window, LEARNING.state), partial(show, window, plain))


def _jobs(window: Window, model: Model, plain: State, measure: Callable[..., None]) -> None:
    def own(state: State) -> State:
        return replace(state, model=plain.model)

    long = replace(plain, text=text_of_length(model, 1000))
    sweep = replace(plain, view=View.EFFECTS).choosing(EffectsChoices(Method.ZERO))
    for what, state, target in (
        ("1,000 tokens", long, 2),
        ("A sweep", sweep, 2),
        ("A circuit", own(CIRCUIT.state), 3),
        ("Five pairs", replace(own(MANY.state), pairs=MANY.state.pairs[:5]), 3),
        ("What and where", replace(plain, view=View.PROBE), 3),
        ("Where it matters", replace(plain, view=View.EVIDENCE), 3),
        ("Reading 1,000 tokens", replace(long, view=View.READ), 3),
        ("Writing", replace(plain, view=View.WRITE), 3),
    ):

        def forget(view: View = state.view) -> None:
            """A new engine remembers no result. The view is open, with no text."""
            show(window, replace(plain, view=view, text="", start_token=False))
            window.session.adopt(Engine(model, plain.model))
            settle(window)

        measure(what, partial(show, window, state), forget, target)


def _exports(window: Window, model: Model, measure: Callable[..., None], folder: Path) -> None:
    def export(caption: str, suffix: str) -> None:
        path = folder / f"export{suffix}"
        actions = window.files.findChildren(QAction)
        path.unlink(missing_ok=True)
        with patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "")):
            next(each for each in actions if each.text().startswith(caption)).trigger()

    plain = window.store.state
    text = text_of_length(model, model.max_tokens)
    show(window, replace(plain, text=text, view=View.READ))
    for caption, suffix in EXPORTS:
        what = f"{caption.rstrip('…')}, {suffix}, {model.max_tokens:,} tokens"
        measure(what, partial(export, caption, suffix), lambda: None)
    show(window, replace(plain, text=text, grid=GridChoices(Stage.RAW)))  # no two cells alike
    measure("The same grid's q·k, .svg", partial(export, "Grid as a figure", ".svg"), lambda: None)
    show(window, replace(plain, text=text_of_length(model, 128)))
    measure("A page, 128 tokens", partial(export, "A web page", ".html"), lambda: None)
