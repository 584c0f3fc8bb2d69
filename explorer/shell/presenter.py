"""For a projector: a larger window, one panel that fills the window, and the full screen."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtWidgets import QMainWindow, QMenu, QSplitter, QWidget

from headscope.explorer.shell.keys import named
from headscope.widgets.controls.buttons import add_action
from headscope.widgets.controls.magnifier import Magnifier

SCALES = (1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0)
LEAST, LEAST_FILLED = QSize(1024, 480), QSize(600, 300)  # before scaling


class Presenter:
    def __init__(
        self,
        window: QMainWindow,
        tell: Callable[[str], None],
        magnifier: Magnifier,
        root: QSplitter,
        panels: Mapping[str, QWidget],
        usual: QWidget,
        changed: Callable[[], None],
    ) -> None:
        """`changed` is to call `arrange`."""
        self._window, self._panels, self._changed = window, panels, changed
        self._usual, self._magnifier, self._tell = usual, magnifier, tell
        magnifier.scaled.connect(self._scale_the_bars)
        self._splitters = splitters = [root, *root.findChildren(QSplitter)]
        self._parts = [
            part for each in splitters for n in range(each.count()) if (part := each.widget(n))
        ]
        self._sizes: list[QByteArray] = []  # the splitters' own, while a panel fills the window
        self.filling: QWidget | None = None

    def fill_menu(self, menu: QMenu) -> None:
        tip = "As far as all of it fits. A panel that fills the window can go further."
        add_action(menu, "L&arger", tip, partial(self._step, 1), "Ctrl++", "Ctrl+=")
        add_action(menu, "S&maller", "Down to the usual size", partial(self._step, -1), "Ctrl+-")
        add_action(menu, "Usual si&ze", "100%", partial(self._magnifier.magnify, 1), "Ctrl+0")
        tip = "The panel that has the focus, or else the centre view. Again, to return."
        add_action(menu, "&Fill the window, or return", tip, self.toggle, "Ctrl+F")
        each = menu.addMenu("Fill the window &with")
        for name, panel in self._panels.items():
            add_action(each, name, "Ctrl+F returns", partial(self.fill, panel))
        add_action(menu, "F&ull screen", "Again, to return", self._toggle_screen, "F11")

    def fill(self, panel: QWidget | None) -> None:
        if panel and not self.filling:
            self._sizes = [each.saveState() for each in self._splitters]
        self.filling = panel
        self._changed()
        self._magnifier.magnify(self._magnifier.wanted)
        self._tell(f"{named('Ctrl+F')} returns." if self.filling else "")

    def toggle(self) -> None:
        """The focus is mostly in the text, which is not what people want to see large."""
        text, *others = self._panels.values()
        focus = self._magnifier.inner.focusWidget()
        panels = others if focus is None or focus.inherits("QPlainTextEdit") else [text, *others]
        focused = (panel for panel in panels if focus and panel.isAncestorOf(focus))
        self.fill(None if self.filling else next(focused, self._usual))

    def arrange(self, unwanted: Sequence[QWidget]) -> None:
        """Show all but the `unwanted` parts, or only the way to the panel that fills the window."""
        if self.filling and any(_holds(part, self.filling) for part in unwanted):
            self.filling = None
        for part in self._parts:
            part.setVisible(_holds(part, self.filling) if self.filling else part not in unwanted)
        self._magnifier.least = LEAST_FILLED if self.filling else LEAST
        while self._sizes and not self.filling:
            self._splitters[len(self._sizes) - 1].restoreState(self._sizes.pop())

    def _step(self, by: int) -> None:
        now = self._magnifier.scale
        beyond = [x for x in SCALES if (x - now) * by > 0.01][::by]
        self._magnifier.magnify(next(iter(beyond), now))
        full = by > 0 and self._magnifier.scale <= now and not self.filling
        self._tell(f"No more fits. {named('Ctrl+F')} gives one panel the room." if full else "")

    def _scale_the_bars(self) -> None:
        scale, status = self._magnifier.scale, self._window.statusBar()
        sheet = f"QWidget {{ font-size: {round(12 * scale)}px; }}" if scale > 1 else ""
        for bar in (self._window.menuBar(), status):
            bar.setStyleSheet(sheet)
        self._magnifier.inner.setStyleSheet(
            sheet.replace("QWidget", "QMenu")
        )  # they open outside it
        status.setFixedHeight(round(25 * scale))

    def _toggle_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)


def _holds(part: QWidget, panel: QWidget) -> bool:
    return part is panel or part.isAncestorOf(panel)
