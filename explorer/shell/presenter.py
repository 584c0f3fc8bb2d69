"""For a projector: a larger window, one panel that fills the window, and the full screen."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QMainWindow, QMenu, QSplitter, QWidget

from headscope.explorer.shell.keys import named
from headscope.language import tr
from headscope.widgets.base import sizes, theme
from headscope.widgets.controls.buttons import add_action

SCALES = (1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0)


class Presenter:
    """Scales the window's contents, lets one panel fill it, and toggles the full screen."""

    def __init__(
        self,
        window: QMainWindow,
        tell: Callable[[str], None],
        root: QSplitter,
        panels: Mapping[str, QWidget],
        usual: QWidget,
        changed: Callable[[], None],
    ) -> None:
        """`changed` is called whenever the layout must be redone, and must call `arrange`."""
        self._window = window
        self._panels = panels
        self._changed = changed
        self._usual = usual
        self._tell = tell
        self._splitters = splitters = [root, *root.findChildren(QSplitter)]
        self._parts = [
            part for each in splitters for n in range(each.count()) if (part := each.widget(n))
        ]
        # The splitters' sizes, kept while a panel fills the window.
        self._sizes: list[QByteArray] = []
        self.filling: QWidget | None = None

    def fill_menu(self, menu: QMenu) -> None:
        tip = tr("What no longer fits folds away or scrolls")
        add_action(menu, tr("L&arger"), tip, partial(self._step, 1), "Ctrl++", "Ctrl+=")
        add_action(
            menu, tr("S&maller"), tr("Down to the usual size"), partial(self._step, -1), "Ctrl+-"
        )
        add_action(menu, tr("Usual si&ze"), "100%", partial(self.set_scale, 1), "Ctrl+0")
        tip = tr("The panel that has the focus, or else the centre view. Again, to return.")
        add_action(menu, tr("&Fill the window, or return"), tip, self.toggle, "Ctrl+F")
        each = menu.addMenu(tr("Fill the window &with"))
        for name, panel in self._panels.items():
            add_action(each, name, tr("Ctrl+F returns"), partial(self.fill, panel))
        add_action(menu, tr("F&ull screen"), tr("Again, to return"), self._toggle_screen, "F11")

    def fill(self, panel: QWidget | None) -> None:
        if panel and not self.filling:
            self._sizes = [each.saveState() for each in self._splitters]
        self.filling = panel
        self._changed()
        self._tell(tr("{keys} returns.", keys=named("Ctrl+F")) if self.filling else "")

    def toggle(self) -> None:
        """Fills the window with the focused panel or else the usual one, or undoes that.

        Focus in an editor does not count: it is mostly there, and nobody wants that large.
        """
        text, *others = self._panels.values()
        focus = self._window.focusWidget()
        panels = others if focus is None or focus.inherits("QPlainTextEdit") else [text, *others]
        focused = (panel for panel in panels if focus and panel.isAncestorOf(focus))
        self.fill(None if self.filling else next(focused, self._usual))

    def arrange(self, unwanted: Sequence[QWidget]) -> None:
        """Shows all but the `unwanted` parts, or only the panel that fills the window."""
        if self.filling and any(_holds(part, self.filling) for part in unwanted):
            self.filling = None
        for part in self._parts:
            part.setVisible(_holds(part, self.filling) if self.filling else part not in unwanted)
        while self._sizes and not self.filling:
            self._splitters[len(self._sizes) - 1].restoreState(self._sizes.pop())

    def set_scale(self, scale: float) -> None:
        theme.rescale(scale)
        self._changed()
        self._tell(
            tr("{scale:.0%}. {keys} returns.", scale=scale, keys=named("Ctrl+0"))
            if scale > 1
            else ""
        )

    def _step(self, by: int) -> None:
        place = SCALES.index(sizes.scale()) + by
        self.set_scale(SCALES[min(max(place, 0), len(SCALES) - 1)])

    def _toggle_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)


def _holds(part: QWidget, panel: QWidget) -> bool:
    return part is panel or part.isAncestorOf(panel)
