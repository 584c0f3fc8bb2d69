"""Rough use. MONKEY_ACTIONS=20000 gives the long run, and MONKEY_SEED another one."""

import gc
import os
import random

import psutil
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QAbstractButton, QAbstractScrollArea, QApplication, QLineEdit, QSlider

from headscope.explorer.shell.examples import EXAMPLES
from headscope.widgets.controls import Choice, MenuButton
from headscope.widgets.editor import Editor
from support.driver import LEFT, PLAIN, RIGHT, SHIFT
from support.texts import awkward

ACTIONS = int(os.environ.get("MONKEY_ACTIONS", "500"))
SEED = int(os.environ.get("MONKEY_SEED", "0"))
MODELS = ("gpt2", "neox", "llama", "qwen3", "llama-32-heads", "neo", "gemma")
KEYS = [
    "Left",
    "Right",
    "Up",
    "Down",
    "Home",
    "End",
    "PgUp",
    "Backspace",
    "Del",
    "Esc",
    "M",
    "L",
    "O",
    "+",
    "-",
    "0",
    "Ctrl+A",
    "Ctrl+X",
    "Ctrl+Z",
    "Ctrl+Z",
    "Ctrl+Y",
    "Ctrl+M",
    "Ctrl+L",
    "Ctrl+D",
    "Ctrl+Shift+M",
    "Ctrl+Shift+C",
    "Alt+Left",
    "Alt+Right",
    "Ctrl+1",
    "Ctrl+2",
    "Ctrl+3",
    "Ctrl+4",
    "Ctrl+5",
    "Ctrl+6",
    "Ctrl+7",
    "Ctrl+8",
    "Ctrl+9",
    "Ctrl+Shift+W",
    "Ctrl+Shift+T",
    "Shift+Left",
    "Ctrl+B",
    "Return",
    "Tab",
]


class Monkey:
    def __init__(self, launch, sources, answer, folder):
        self.launch, self.sources, self.answer, self.folder = launch, sources, answer, folder
        self.rng = random.Random(SEED)
        self.ui = launch("--model", sources[0])
        self.weights = {
            self.type: 20, self.paste: 5, self.key: 30, self.click: 25, self.button: 14,
            self.hover: 6, self.wheel: 3, self.slide: 3, self.field: 3, self.menu: 6,
            self.resize: 1, self.theme: 0.4, self.switch: 1.5, self.tour: 0.3, self.file: 1.5,
            self.compare: 4, self.pairs: 1, self.restart: 0.2, self.wait: 12, self.check: 7,
        }  # fmt: skip

    def act(self):
        self.rng.choices(list(self.weights), list(self.weights.values()))[0]()
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def pick(self, kind):
        widgets = [w for w in self.ui.window.findChildren(kind) if w.isVisible() and w.isEnabled()]
        return self.rng.choice(widgets) if widgets else None

    def spot(self):
        area = self.pick(QAbstractScrollArea)
        size = area.viewport().size()
        return area, QPointF(
            self.rng.randint(1, size.width() + 1), self.rng.randint(1, size.height() + 1)
        )

    def type(self):
        self.ui.type(
            self.rng.choice([" the", " cat", "s", " a mat", awkward(self.rng, 1)]).strip("\t")
        )

    def compare(self):
        """Mostly with one word for another, so that there is a circuit to find."""
        editors, text = self.ui.editors, self.ui.editor.text()
        self.ui.press("Ctrl+B", editors.a).press("Ctrl+A", editors.b)
        other = text.replace(" the", " a", 1) if self.rng.random() < 0.7 else text + " of"
        QApplication.clipboard().setText(other)
        self.ui.press("Ctrl+V").press(self.rng.choice(["Ctrl+5", "Ctrl+6", "Ctrl+6", "Ctrl+8"]))

    def pairs(self):
        rows = [f"{self.rng.choice(['the', 'a', 'x y'])} of\tto of\tthe\ta" for _ in range(3)]
        QApplication.clipboard().setText("\n".join([*rows, awkward(self.rng, 3)]))
        self.ui.choose(self.rng.choice(["Paste pairs"] * 3 + ["Remove the pairs"]))

    def paste(self):
        if len(self.ui.editor.text()) > 300:
            self.ui.press("Ctrl+A", self.ui.editor)
        self.ui.paste(awkward(self.rng, self.rng.choice([3, 3, 60])))

    def key(self):
        self.ui.press(self.rng.choice(KEYS), self.ui.window.focusWidget() or self.ui.editor)

    def click(self):
        button, modifier = self.rng.choice([(LEFT, PLAIN)] * 3 + [(RIGHT, PLAIN), (RIGHT, SHIFT)])
        area, point = self.spot()
        self.ui.click(area, point, LEFT if isinstance(area, Editor) else button, modifier)

    def button(self):
        button = self.pick(QAbstractButton)
        if not isinstance(button, MenuButton) and button is not self.ui.window.tour_button:
            self.ui.click(button)

    def hover(self):
        area, point = self.spot()
        self.ui.hover(area, point)
        if hasattr(area, "describe") and not getattr(area, "is_empty", bool)():
            area.describe(point)

    def wheel(self):
        (area, point), turn = self.spot(), QPoint(0, self.rng.choice([-360, 120, 480]))
        phase, none = Qt.ScrollPhase.NoScrollPhase, Qt.MouseButton.NoButton
        event = QWheelEvent(point, point, QPoint(), turn, none, PLAIN, phase, False)
        QApplication.sendEvent(area.viewport(), event)

    def slide(self):
        if slider := self.pick(QSlider):
            self.ui.press(self.rng.choice(["PgUp", "Home", "End", "Left"]), slider)

    def field(self):
        if field := self.pick(QLineEdit):
            text = self.rng.choice(["", " the", "a", self.ui.editor.text(), awkward(self.rng, 2)])
            self.ui.press("Ctrl+A", field).press("Del")
            field.insert(text)

    def menu(self):
        others = ["Hide the start", "Subtract the mean", self.rng.choice(EXAMPLES).title]
        others += ["After the last", "After the chosen", "Against the average"]
        options = self.pick(Choice).options.values()
        self.rng.choice([*options, *map(self.ui.action, others)]).trigger()

    def resize(self):
        self.ui.window.resize(self.rng.randint(1000, 1900), self.rng.randint(560, 1100))
        splitter = self.rng.choice(list(self.ui.window.splitters.values()))
        splitter.setSizes([self.rng.randint(1, 900) for _ in splitter.sizes()])

    def theme(self):
        self.ui.choose(self.rng.choice(["Light", "Dark"]))

    def switch(self):
        self.ui.window.models.open(self.rng.choice(self.sources))
        if self.rng.random() < 0.3:
            self.button()

    def tour(self):
        tour = self.ui.press("F1", self.ui.editor).window.tour
        for _ in range(self.rng.randrange(10)):
            self.ui.click(tour.next)

    def file(self):
        name, caption = self.rng.choice(
            [
                ("a.headscope", "Save as"),
                ("a.headscope", "Open…"),
                ("a.csv", "Grid as CSV"),
                ("a.svg", "Grid as a figure"),
                ("a.pdf", "Tokens as a figure"),
                ("a.svg", "View as a figure"),
                ("a.csv", "View as CSV"),
            ]
        )
        self.answer(self.folder / name)
        self.ui.choose(caption)

    def restart(self):
        window = self.ui.window
        state = window.document.own
        window.close()
        window.deleteLater()
        self.ui = self.launch()
        assert self.ui.store.state == state

    def wait(self):
        self.ui.qtbot.wait(self.rng.randint(1, 15))

    def check(self):
        store = self.ui.store
        if store.state.model.source == "gpt2" and (
            len(store.state.text) > 60 or store.state.other or store.state.pairs
        ):
            self.ui.window.models.open(self.sources[0])  # its sweeps would take all the time
        if len(store.state.pairs) > 5:
            store.update(pairs=store.state.pairs[:3])
        self.ui.check()


@pytest.mark.timeout(600 + ACTIONS // 2)
def test_rough_use(launch, tiny, answer, tmp_path, gpt2):
    (broken := tmp_path / "broken.pt").write_bytes(b"PK")
    sources = [*(str(tiny(name)) for name in MODELS), "toy", "tiny:article", str(broken)]
    monkey, memory = Monkey(launch, sources, answer, tmp_path), []
    for done in range(1, ACTIONS + 1):
        monkey.act()
        if done % 2000 == 0:
            monkey.ui.window.models.open("toy")
            monkey.ui.check()
            gc.collect()
            memory.append(psutil.Process().memory_info().rss // 10**6)
            print(f"{done} actions: {memory[-1]} MB", flush=True)
    monkey.check()
    if len(memory) >= 6:
        assert max(memory[len(memory) // 2 :]) < 1.15 * max(memory[: len(memory) // 2])
