"""Aids for a projector: scaling the window's contents, maximising one panel, and full screen."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, QTimer
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QWidget

from headscope.explorer.shell.keys import native_text, shortcuts
from headscope.language import tr
from headscope.widgets.base import sizes, theme
from headscope.widgets.controls.buttons import add_action
from headscope.widgets.controls.splitter import Splitter

SCALES = (1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0)
LAYOUT_DEPTH = 20  # more than any widget has ancestors


class Fillable(NamedTuple):
    """A panel that can fill the window."""

    name: str
    widget: QWidget
    room: QSize  # the window that it needs to itself, at 100%


class Presenter:
    """Scales the window's contents, lets one panel fill it, and toggles the full screen."""

    def __init__(
        self,
        window: QMainWindow,
        show_status: Callable[[str], None],
        root: Splitter,
        panels: Sequence[Fillable],
        default_panel: QWidget,
        on_layout_changed: Callable[[], None],
    ) -> None:
        """`on_layout_changed` is called whenever the layout must be redone. It calls `arrange`."""
        self._window = window
        self._root = root
        self._panels = panels
        self._on_layout_changed = on_layout_changed
        self._default_panel = default_panel
        self._show_status = show_status
        self._splitters = [root, *root.findChildren(Splitter)]
        self._splitter_children: list[QWidget] = []
        for splitter in self._splitters:
            for index in range(splitter.count()):
                if child := splitter.widget(index):
                    self._splitter_children.append(child)
        self._usual_sizes: dict[Splitter, QByteArray] = {}  # while it is scaled or filled
        self._scale_before_filling = 1.0
        self.filling: QWidget | None = None  # the panel that is maximised

    @property
    def is_usual(self) -> bool:
        """Whether the panels have the sizes that the user gave them."""
        return not self._usual_sizes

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
        add_action(menu, tr("Usual si&ze"), "100%", self._reset, "Ctrl+0")
        tip = tr("The panel that has the focus, or else the centre view. Again, to return.")
        add_action(menu, tr("&Fill the window, or return"), tip, self.toggle, "Ctrl+F")
        panel_menu = menu.addMenu(tr("Fill the window &with"))
        for name, panel, _ in self._panels:
            add_action(panel_menu, name, tr("Ctrl+F returns"), partial(self.fill, panel))
        add_action(
            menu,
            tr("F&ull screen"),
            tr("Again, to return"),
            self._toggle_full_screen,
            shortcuts().full_screen,
        )

    def fill(self, panel: QWidget | None) -> None:
        """Lets a panel fill the window, as large as it fits. None restores layout and scale."""
        if panel is self.filling:
            return
        if not self.filling:
            self._scale_before_filling = sizes.scale()
        self._change(panel, max(self._scale_before_filling, self._fitting_scale(panel)))
        self._show_status(tr("{keys} returns.", keys=native_text("Ctrl+F")) if self.filling else "")

    def toggle(self) -> None:
        """Maximises the focused panel or else the default one, or restores the layout.

        Focus in an editor does not count: it is usually there, and nobody wants that maximised.
        """
        if self.filling:
            self.fill(None)
            return
        panels = [panel.widget for panel in self._panels]
        focus = self._window.focusWidget()
        if focus is None or focus.inherits("QPlainTextEdit"):
            panels = panels[1:]  # the first is the text panel
        focused_panels = (panel for panel in panels if focus and panel.isAncestorOf(focus))
        self.fill(next(focused_panels, self._default_panel))

    def arrange(self, hidden: Sequence[QWidget]) -> None:
        """Shows all but the `hidden` widgets, or only the maximised panel if there is one."""
        if self.filling and any(_contains(widget, self.filling) for widget in hidden):
            self.fill(None)
            return
        for child in self._splitter_children:
            child.setVisible(
                _contains(child, self.filling) if self.filling else child not in hidden
            )

    def set_scale(self, scale: float) -> None:
        self._change(self.filling, scale)
        hint = tr("{scale:.0%}. {keys} returns.", scale=scale, keys=native_text("Ctrl+0"))
        self._show_status(hint if scale > 1 else "")

    def _reset(self) -> None:
        self._change(None, 1.0)
        self._show_status("")

    def _change(self, filling: QWidget | None, scale: float) -> None:
        if self.is_usual:
            self._usual_sizes = {splitter: splitter.chosen_sizes for splitter in self._splitters}
        self.filling = filling
        theme.rescale(scale)
        self._on_layout_changed()
        if not filling:
            self._restore_sizes()
            # The panels' least sizes follow a new scale only once the layouts have had their turn.
            QTimer.singleShot(30, self._root, self._settle)

    def _settle(self) -> None:
        if not self.filling:
            for _ in range(LAYOUT_DEPTH):  # each round carries the least sizes one widget outwards
                QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            self._restore_sizes()
            if sizes.scale() == 1:
                self._usual_sizes = {}

    def _restore_sizes(self) -> None:
        for splitter, state in self._usual_sizes.items():
            splitter.choose_sizes(state)

    def _fitting_scale(self, widget: QWidget | None) -> float:
        room = next((panel.room for panel in self._panels if panel.widget is widget), None)
        if room is None:
            return 1.0
        most = min(self._window.width() / room.width(), self._window.height() / room.height())
        return max(scale for scale in SCALES if scale <= max(most, 1))

    def _step_scale(self, steps: int) -> None:
        index = SCALES.index(sizes.scale()) + steps
        self.set_scale(SCALES[min(max(index, 0), len(SCALES) - 1)])

    def _toggle_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)


def _contains(widget: QWidget, panel: QWidget) -> bool:
    return widget is panel or widget.isAncestorOf(panel)
