"""Aids for a projector: scaling the window's contents, maximising one panel, and full screen."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QMainWindow, QMenu, QSplitter, QWidget

from headscope.explorer.shell.keys import native_text, shortcuts
from headscope.language import tr
from headscope.widgets.base import sizes, theme
from headscope.widgets.controls.buttons import add_action

SCALES = (1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0)


class Presenter:
    """Scales the window's contents, lets one panel fill it, and toggles the full screen."""

    def __init__(
        self,
        window: QMainWindow,
        show_status: Callable[[str], None],
        root: QSplitter,
        panels: Mapping[str, QWidget],
        default_panel: QWidget,
        on_layout_changed: Callable[[], None],
    ) -> None:
        """`on_layout_changed` is called whenever the layout must be redone. It calls `arrange`."""
        self._window = window
        self._panels = panels
        self._on_layout_changed = on_layout_changed
        self._default_panel = default_panel
        self._show_status = show_status
        self._splitters = [root, *root.findChildren(QSplitter)]
        self._splitter_children: list[QWidget] = []
        for splitter in self._splitters:
            for index in range(splitter.count()):
                if child := splitter.widget(index):
                    self._splitter_children.append(child)
        self._saved_states: list[QByteArray] = []  # of the splitters, while a panel is maximised
        self.filling: QWidget | None = None  # the panel that is maximised

    def add_actions(self, menu: QMenu) -> None:
        tip = tr("What no longer fits folds away or scrolls")
        add_action(menu, tr("L&arger"), tip, partial(self._step_scale, 1), "Ctrl++", "Ctrl+=")
        add_action(
            menu,
            tr("S&maller"),
            tr("Down to the usual size"),
            partial(self._step_scale, -1),
            "Ctrl+-",
        )
        add_action(menu, tr("Usual si&ze"), "100%", partial(self.set_scale, 1), "Ctrl+0")
        tip = tr("The panel that has the focus, or else the centre view. Again, to return.")
        add_action(menu, tr("&Fill the window, or return"), tip, self.toggle, "Ctrl+F")
        panel_menu = menu.addMenu(tr("Fill the window &with"))
        for name, panel in self._panels.items():
            add_action(panel_menu, name, tr("Ctrl+F returns"), partial(self.fill, panel))
        add_action(
            menu,
            tr("F&ull screen"),
            tr("Again, to return"),
            self._toggle_full_screen,
            shortcuts().full_screen,
        )

    def fill(self, panel: QWidget | None) -> None:
        """Lets a panel fill the window or, given None, restores the layout."""
        if panel and not self.filling:
            self._saved_states = [splitter.saveState() for splitter in self._splitters]
        self.filling = panel
        self._on_layout_changed()
        self._show_status(tr("{keys} returns.", keys=native_text("Ctrl+F")) if self.filling else "")

    def toggle(self) -> None:
        """Maximises the focused panel or else the default one, or restores the layout.

        Focus in an editor does not count: it is usually there, and nobody wants that maximised.
        """
        if self.filling:
            self.fill(None)
            return
        panels = list(self._panels.values())
        focus = self._window.focusWidget()
        if focus is None or focus.inherits("QPlainTextEdit"):
            panels = panels[1:]  # the first is the text panel
        focused_panels = (panel for panel in panels if focus and panel.isAncestorOf(focus))
        self.fill(next(focused_panels, self._default_panel))

    def arrange(self, hidden: Sequence[QWidget]) -> None:
        """Shows all but the `hidden` widgets, or only the maximised panel if there is one."""
        if self.filling and any(_contains(widget, self.filling) for widget in hidden):
            self.filling = None
        for child in self._splitter_children:
            child.setVisible(
                _contains(child, self.filling) if self.filling else child not in hidden
            )
        if not self.filling:
            while self._saved_states:  # the inner splitters first, and the root last
                splitter = self._splitters[len(self._saved_states) - 1]
                splitter.restoreState(self._saved_states.pop())

    def set_scale(self, scale: float) -> None:
        theme.rescale(scale)
        self._on_layout_changed()
        hint = tr("{scale:.0%}. {keys} returns.", scale=scale, keys=native_text("Ctrl+0"))
        self._show_status(hint if scale > 1 else "")

    def _step_scale(self, steps: int) -> None:
        index = SCALES.index(sizes.scale()) + steps
        self.set_scale(SCALES[min(max(index, 0), len(SCALES) - 1)])

    def _toggle_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)


def _contains(widget: QWidget, panel: QWidget) -> bool:
    return widget is panel or widget.isAncestorOf(panel)
