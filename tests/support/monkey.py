"""Uses the window at random, as no one would, and notes what it has been through."""

import random
from collections import Counter

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QAbstractButton, QAbstractScrollArea, QApplication, QLineEdit, QSlider
from shiboken6 import ownedByPython

from headscope.explorer.compute import frame_builder
from headscope.explorer.compute.results import ResolvedQuestion, StudyResult
from headscope.explorer.panels.mask_menus import LinkMenu
from headscope.explorer.registry import View
from headscope.explorer.shell import export_menu
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.explorer.shell.window import Window
from headscope.explorer.views.hand.choices import STARTS, TASKS
from headscope.explorer.views.layers.choices import LayersChoices
from headscope.language import current_language
from headscope.models.masks import HeadSite, LinkSite, MlpSite
from headscope.widgets.base import sizes
from headscope.widgets.charts.sheet_figure import Cell
from headscope.widgets.controls.buttons import Choice, MenuButton
from headscope.widgets.controls.editor import Editor
from support.driver import LEFT, PLAIN, RIGHT, SHIFT
from support.texts import awkward

KEYS = [
    *("Left", "Right", "Up", "Down", "Home", "End", "PgUp", "Backspace", "Del", "Esc"),
    *("M", "L", "O", "?", "+", "-", "0", "Shift+Left", "Return", "Tab", "Alt+Left", "Alt+Right"),
    *(f"Ctrl+{key}" for key in (*"AXZZYMLDB123456789", "Shift+M", "Shift+C", "Shift+W", "Shift+T")),
]
FILES = [
    ("a.headscope", "Save as"),
    ("a.headscope", "Open…"),
    ("a.csv", "Grid as CSV"),
    ("a.svg", "Grid as a figure"),
    ("a.pdf", "Tokens as a figure"),
    ("a.npz", "Head as"),
    ("a.html", "A web page to share"),
    ("a.svg", "View as a figure"),
    ("a.png", "View as a figure"),
    ("a.csv", "View as CSV"),
    ("a.png", "Copy the view as a figure"),
    ("a.svg", "All heads as a figure"),
    ("a.csv", "All heads as CSV"),
]
SITUATIONS = {
    *View,
    *("two texts", "all pairs", "written tokens", "a trained step", "a checkpoint"),
    *("a masked link", "a masked MLP", "a table", "a mask set aside"),
    *("a head by hand", "a visible future", "two models"),
    *("a strength", "a head at a token", "a muted link", "a knockout", "Chinese", "English"),
    *("scaled", "one panel", "two windows", "early frames", "a passage on trial"),
    *("a memory", "a long answer", "a stop of Play", "its own code"),
}


def orphans():
    """Widgets that the garbage collector may free at any moment, such as while Qt restyles them."""
    tops = QApplication.topLevelWidgets()
    return {x for x in tops if ownedByPython(x) and not (x.parent() or isinstance(x, Window))}


class Monkey:
    def __init__(self, launch, sources, answer, folder, monkeypatch, seed):
        """With one source, it stays on that model."""
        self.sources = sources
        self.answer = answer
        self.folder = folder
        self.launch = launch
        self.monkeypatch = monkeypatch
        self.rng = random.Random(seed)
        self.seen = Counter()  # the situations in which the window was checked
        self.log = []
        self.earlier_orphans = orphans()  # of other tests
        self.ui = self.open("--model", sources[0])
        self.other = None
        self.weights = {
            self.second_model: 2, self.language: 0.3,
            self.type: 20, self.paste: 5, self.key: 30, self.click: 25, self.button: 14,
            self.hover: 6, self.wheel: 3, self.slide: 3, self.field: 3, self.menu: 6,
            self.resize: 1, self.theme: 0.3, self.switch: 1.5, self.tour: 0.15, self.file: 2,
            self.compare: 4, self.pairs: 1, self.restart: 0.2, self.wait: 12, self.check: 7,
            self.view: 4, self.scale: 1.5, self.windows: 1, self.write: 0.7, self.hurry: 1,
            self.pull: 5, self.finer: 3, self.table: 1, self.wire: 2,
            self.drag: 1.5, self.train: 0.05, self.notes: 0.3, self.join: 1.5, self.trial: 2,
        }  # fmt: skip

    def open(self, *arguments):
        return self.watch(self.launch(*arguments))

    def watch(self, ui):
        def note():
            self.seen["early frames"] += ui.store.latest is not ui.store.frame

        ui.store.framed.connect(note)
        return ui

    def act(self):
        action = self.rng.choices(list(self.weights), list(self.weights.values()))[0]
        self.log.append(action.__name__)
        action()
        QApplication.processEvents()
        while menu := QApplication.activePopupWidget():  # a key opened it, and it would take all
            self.seen["an open menu"] += 1
            if isinstance(menu, LinkMenu):
                self.choose_in(menu)
            menu.close()
            if not self.ui.form:
                self.ui.activate()
        if isinstance(dialog := QApplication.activeModalWidget(), PairsPreview):
            for box in dialog.boxes.values():
                box.setCurrentIndex(self.rng.randrange(box.count()))
            dialog.are_ids.click()
            dialog.use.click()
            dialog.close()
            self.ui.activate()
        if form := self.ui.form:
            self.fill_in(form)
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        assert QApplication.activeWindow() is self.ui.window, f"after {action.__name__}"

    def choose_in(self, menu):
        if self.rng.random() < 0.3:
            menu.weight.setText(self.rng.choice(["0.3", "1", "90%", "2", "nan"]))
            menu.weight.returnPressed.emit()
        else:
            self.rng.choice(menu.actions()[2:]).trigger()

    def fill_in(self, form):
        for segments in (form.parts, form.sites, form.outputs, form.links):
            self.rng.choice(list(segments.buttons.values())).click()
        for spinner in (form.head, form.first, form.last):
            spinner.setValue(self.rng.randint(0, spinner.maximum()))
        form.number.setText(self.rng.choice(["0.4", "1", "-1", "2,5", "inf"]))
        for picker in (form.tokens, form.keys):
            for _ in range(self.rng.randrange(4) if picker.count() else 0):
                picker.item(self.rng.randrange(picker.count())).setSelected(True)
        form.keep.click()
        form.close()
        self.ui.activate()

    def pull(self):
        """Drags a cell of the grid, an arc or the dial."""
        ui = self.ui
        moves = [(self.rng.randint(-60, 60), self.rng.randint(-60, 60)) for _ in "abc"]
        dial = ui.card.strength.slider
        count = len(ui.grid.data.labels) if ui.grid.data else 0
        spots = [(dial, dial.rect().center())]
        if count:
            query = self.rng.randrange(count)
            spots.append((ui.grid, ui.cell_point(query, self.rng.randint(0, query))))
        if count and (arcs := ui.ribbon.data.arcs):
            arc = ui.ribbon.figure.arc(len(ui.ribbon.weights) - 1, self.rng.choice(arcs))
            spots.append((ui.ribbon, arc.pointAtPercent(0.5) - ui.ribbon.scroll_offset))
        widget, point = self.rng.choice(spots)
        if widget.isVisible():
            ui.drag(widget, point, *moves, between=self.wait)

    def join(self):
        """Drags from one token to another."""
        ui = self.ui
        if ui.ribbon.isVisible() and (count := len(ui.ribbon.labels)):
            start, end = (ui.token_point(self.rng.randrange(count)) for _ in "ab")
            ui.drag(ui.ribbon, start, (end - start).toTuple(), between=self.wait)

    def trial(self):
        table = self.ui.settle().card.passages.table
        if table.isVisible() and table.count:
            self.ui.click_row(table, self.rng.randrange(table.count))
            self.check()

    def finer(self):
        self.ui.choose(
            self.rng.choice(["A new mask", "Hide words from others", "Switch the layer's MLP off"])
        )

    def table(self):
        count = len(self.ui.ribbon.labels) - self.rng.randrange(2)
        rows = ([self.rng.choice("0012") for _ in range(n + 1)] for n in range(count))
        QApplication.clipboard().setText("\n".join(map("\t".join, rows)))
        self.ui.choose("Paste a table")

    def wire(self):
        """Changes a few cells of a hand-made head, and may let gradient descent go on."""
        if len(self.sources) == 1:
            return
        view = self.ui.press("Ctrl+Shift+H", self.ui.editor).settle().view
        if not view.sheet.figure or self.rng.random() < 0.3:
            self.ui.choose(self.rng.choice(STARTS + TASKS).caption).settle()
        for _ in range(4 * bool(view.sheet.figure and view.sheet.isVisible())):
            table = self.rng.choice(view.sheet.figure.data.tables)
            row, column = (self.rng.randrange(-1, len(x)) for x in (table.rows, table.columns))
            point = view.sheet.cell_rect(Cell(table.name, row, column)).center()
            self.ui.drag(
                view.sheet, point, *[(0, self.rng.randint(-60, 60))] * self.rng.randrange(3)
            )
            QApplication.clipboard().setText(self.rng.choice(["1 2\n3 4\n5 6\n7 8", "7", "x"]))
            if self.rng.random() < 0.5:
                self.ui.press(self.rng.choice(["Ctrl+V", "Del", "Shift+Up", "Right"]), view.sheet)
            else:
                view.sheet.edit(
                    view.sheet.current or Cell("", 0, 0),
                    self.rng.choice(["-2", "1e9", "nan", "fox"]),
                )
                self.ui.press(
                    "Return", view.sheet.editor if view.sheet.editor.isVisible() else view.sheet
                )
            self.wait()
            if not view.sheet.figure:
                break
        if self.rng.random() < 0.2:
            view.checks.descend.click()

    def pick(self, kind):
        widgets = [w for w in self.ui.children(kind) if w.isVisible() and w.isEnabled()]
        return self.rng.choice(widgets) if widgets else None

    def spot(self):
        area = self.pick(QAbstractScrollArea) or self.ui.editor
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
        editors = self.ui.editors
        text = self.ui.editor.text()
        self.ui.press("Ctrl+B", editors.a).press("Ctrl+A", editors.b)
        other = text.replace(" the", " a", 1) if self.rng.random() < 0.7 else text + " of"
        QApplication.clipboard().setText(other)
        self.ui.press("Ctrl+V").press(
            self.rng.choice(["Ctrl+4", "Ctrl+5", "Ctrl+6", "Ctrl+6", "Ctrl+7"])
        )

    def second_model(self):
        if self.ui.store.state.other_model:
            self.ui.click(self.ui.editors.close_b)
        else:
            self.ui.window.models.compare_with(self.rng.choice(["untrained"] * 6 + [*self.sources]))
            self.check()

    def pairs(self):
        rows = [f"{self.rng.choice(['the', 'a', 'x y'])} of\tto of\tthe\ta" for _ in range(3)]
        QApplication.clipboard().setText("\n".join([*rows, awkward(self.rng, 3)]))
        self.ui.choose(self.rng.choice(["Paste pairs"] * 3 + ["Remove the pairs"]))
        for dialog in filter(PairsPreview.isVisible, self.ui.children(PairsPreview)):
            self.ui.click(dialog.use) if dialog.use.isEnabled() else dialog.reject()
        self.ui.activate()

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
        if button and not (isinstance(button, MenuButton) or button in self.unwanted):
            self.ui.click(button)

    @property
    def unwanted(self):
        """The tour and training are slow, and have their own, rarer actions."""
        training = self.ui.window.views.views.get(View.TRAINING)
        return self.ui.window.tour_button, training and training.train

    def hover(self):
        area, point = self.spot()
        self.ui.hover(area, point)
        if hasattr(area, "tooltip_at") and not getattr(area, "is_empty", bool)():
            area.tooltip_at(point)

    def wheel(self):
        (area, point) = self.spot()
        turn = QPoint(0, self.rng.choice([-360, 120, 480]))
        phase = Qt.ScrollPhase.NoScrollPhase
        none = Qt.MouseButton.NoButton
        event = QWheelEvent(point, point, QPoint(), turn, none, PLAIN, phase, False)
        QApplication.sendEvent(area.viewport(), event)

    def slide(self):
        if slider := self.pick(QSlider):
            self.ui.press(self.rng.choice(["PgUp", "Home", "End", "Left"]), slider)

    def field(self):
        if field := self.pick(QLineEdit):
            text = self.rng.choice(
                [
                    "",
                    " the",
                    "a",
                    "the, a",
                    "of the",
                    "a cat, to",
                    self.ui.editor.text(),
                    awkward(self.rng, 2),
                ]
            )
            self.ui.press("Ctrl+A", field).press("Del")
            field.insert(text)

    def menu(self):
        others = ["Hide the start", "Subtract the mean", self.rng.choice(EXAMPLES).title]
        others += ["After the last", "After the chosen", "Against the average"]
        options = choice.options.values() if (choice := self.pick(Choice)) else ()
        self.rng.choice([*options, *map(self.ui.action, others)]).trigger()

    def resize(self):
        self.ui.window.resize(self.rng.randint(1000, 1900), self.rng.randint(560, 1100))
        splitter = self.rng.choice(list(self.ui.window.splitters.values()))
        splitter.setSizes([self.rng.randint(1, 900) for _ in splitter.sizes()])

    def theme(self):
        self.ui.choose(self.rng.choice(["Light", "Dark"]))

    def language(self):
        """The language is the process's, and a user's second window is a process of its own."""
        if not self.other:
            self.watch(self.ui.speak(self.rng.choice(["en", "zh"])).activate())

    def switch(self):
        self.ui.window.models.open(self.rng.choice(self.sources))
        if self.rng.random() < 0.3:
            self.button()

    def tour(self):
        tour = self.ui.press("F1", self.ui.editor).window.tour
        for _ in range(self.rng.randrange(10)):
            self.ui.click(tour.next)

    def file(self):
        """It does not wait for the export, which goes on under whatever comes next."""
        name, caption = self.rng.choice(FILES)
        self.answer(self.folder / name)
        self.ui.action(self.rng.choice(export_menu.SIZES)[1]).trigger()
        self.ui.action(caption).trigger()

    def view(self):
        view = self.rng.choice(list(View))
        self.ui.choose(view.tab.caption, self.ui.action("View", exact=True).menu())
        if view.is_fold:
            self.ui.view.folds.buttons[view].click()

    def scale(self):
        keys = ["Ctrl++", "Ctrl++", "Ctrl+-", "Ctrl+0", "Ctrl+0", "Ctrl+F", "Ctrl+F"]
        self.ui.press(self.rng.choice(keys), self.ui.window.focusWidget() or self.ui.editor)

    def notes(self):
        self.ui.choose("Write notes").type(
            awkward(self.rng, 2).strip("\t"), self.ui.window.notes.editor
        )

    def write(self):
        self.ui.press("Ctrl+9", self.ui.editor)
        self.check()
        self.ui.click(self.rng.choice(self.ui.view.panes).keep)
        self.check()

    def drag(self):
        """Along the timeline, which it opens if there is none."""
        slider = self.ui.window.timeline.slider
        if not slider.isVisible() and len(self.sources) > 1 and self.rng.random() < 0.4:
            self.ui.window.models.open(self.rng.choice(self.sources[-2:]))
            self.check()
        for _ in range(self.rng.randint(1, 5) * slider.isVisible()):
            slider.setValue(self.rng.randint(0, slider.maximum()))
            self.wait()

    def train(self):
        if len(self.sources) > 1:
            view = self.ui.press("Ctrl+Shift+T", self.ui.editor).view
            view.form.task.options["article"].trigger()
            view.form.numbers["seed"].setValue(self.rng.randrange(2))
            self.ui.click(view.train)

    def hurry(self):
        """A tiny model is never slow, so the early Frames have to be asked for."""
        self.monkeypatch.setattr(frame_builder, "SLOW", self.rng.choice([0, 0.25]))

    def windows(self):
        """Open a second one on the same remembered state, turn to the other, or close it."""
        if self.other is None:
            self.ui, self.other = self.open("--model", self.rng.choice(self.sources)), self.ui
        elif self.rng.random() < 0.7:
            self.ui, self.other = self.other.activate(), self.ui
        else:
            self.other.close()
            self.other = None

    def restart(self):
        state = self.ui.window.document.own
        self.ui.close()
        self.ui = self.open()
        assert self.ui.window.document.state == state or self.other  # which may have written since

    def wait(self):
        self.ui.qtbot.wait(self.rng.randint(1, 15))

    def check(self):
        for ui in filter(None, (self.other, self.ui)):
            self.lighten(ui)
            if ui.store.model_info or ui.settle().store.model_info:
                self.note(ui.check())
        assert orphans() <= self.earlier_orphans

    def lighten(self, ui):
        """Or a real model's sweeps would take all the time."""
        if (hand := ui.window.views.views.get(View.HAND)) and hand.checks.is_descending:
            hand.checks.descend.click()
        store = ui.store
        state = ui.store.state
        if len(self.sources) == 1:
            if state.model.source != self.sources[0]:
                ui.window.models.open(self.sources[0])
            if max(len(state.text), len(state.other or "")) > 80:
                store.update(text=state.text[:40], other=state.other and state.other[:40])
        elif state.model.source == "gpt2" and (len(state.text) > 60 or state.other or state.pairs):
            ui.window.models.open(self.sources[0])
        if len(state.pairs) > 5:
            store.update(pairs=state.pairs[:3])

    def note(self, ui):
        frame = ui.store.frame
        window = ui.window
        state = frame.state
        timeline = frame.timeline
        asked = frame.focus and frame.focus.question
        earlier = timeline and timeline.step != timeline.steps[-1]
        now = {
            state.view: frame.focus,
            "two texts": frame.b and not frame.other,
            "two models": frame.b and frame.other,
            "all pairs": frame.focus and isinstance(frame.focus.view, StudyResult),
            "written tokens": state.kept,
            "a passage on trial": frame.focus and frame.focus.open_passage,
            "a trained step": earlier and timeline.recipe,
            "a checkpoint": earlier and not timeline.recipe,
            "scaled": sizes.scale() > 1,
            "one panel": window.presenter.filling,
            "two windows": self.other,
            "a head by hand": state.design_in_use,
            "a visible future": not frame.model_info.config.causal,
            "a masked link": any(isinstance(site, LinkSite) for site, _ in frame.masks),
            "a masked MLP": any(isinstance(site, MlpSite) for site, _ in frame.masks),
            "a strength": any(isinstance(x, float) for x in frame.masks.heads.values()),
            "a head at a token": any(
                isinstance(site, HeadSite) and site.position is not None for site, _ in frame.masks
            ),
            "a muted link": any(
                isinstance(site, LinkSite) and x == "mean" for site, x in frame.masks
            ),
            "a knockout": any(
                isinstance(site, LinkSite) and site.head is None for site, _ in frame.masks
            ),
            "Chinese": current_language() == "zh",
            "English": current_language() == "en",
            "a memory": frame.masks.memory,
            "a long answer": isinstance(asked, ResolvedQuestion) and len(asked.target[0]) > 1,
            "a stop of Play": state.view is View.LAYERS and state.of(LayersChoices).stop,
            "its own code": not frame.model_info.config.shows_blocks,
            "a table": any(
                x.table and x.on and x not in frame.placed[0].problems for x in state.masks
            ),
            "a mask set aside": frame.placed[0].problems,
        }
        self.seen.update(name for name, holds in now.items() if holds)
