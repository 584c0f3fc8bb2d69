"""Standard controls, each with a tooltip and an accessible name. No text is read as markup."""

import html
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import (
    QButtonGroup,
    QMenu,
    QPushButton,
    QSlider,
    QWidget,
)

from headscope.language import labelled, translated
from headscope.widgets.base.bidi import isolated
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import px

W = TypeVar("W", bound=QWidget)
Keys: TypeAlias = str | QKeySequence.StandardKey
Option: TypeAlias = tuple[object, str, str]
"""A value, its label and its tooltip."""


def plain_tip(text: str) -> str:
    """Returns markup that shows the text literally, since tooltips guess whether text is markup."""
    text = translated(text)
    wrap = "pre" if len(text) < 70 else "pre-wrap"
    return f'<p style="white-space:{wrap}">{html.escape(isolated(text))}</p>' if text else ""


def plain_caption(text: str) -> str:
    """Escapes a caption for a button or a menu, where an ampersand would mark a shortcut."""
    return isolated(translated(text)).replace("&", "&&")


def with_help(widget: W, name: str, tip: str) -> W:
    """Gives a widget its accessible name and its tooltip, and returns it."""
    widget.setAccessibleName(translated(name))
    widget.setAccessibleDescription(translated(tip))
    widget.setToolTip(plain_tip(tip))
    return widget


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Sets a property that the style sheet selects on, and applies the new style."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().polish(widget)
        widget.update()


def button(caption: str, tip: str, on_click: Callable[[], object], name: str = "") -> QPushButton:
    widget = with_help(QPushButton(plain_caption(caption)), name or caption, tip)
    widget.clicked.connect(lambda: on_click())
    return widget


def toggle(caption: str, tip: str, on_toggle: Callable[[bool], object]) -> QPushButton:
    widget = with_help(QPushButton(translated(caption)), caption, tip)
    widget.setCheckable(True)
    widget.clicked.connect(lambda: on_toggle(widget.isChecked()))
    return widget


def slider(name: str, tip: str, on_move: Callable[[int], object]) -> QSlider:
    """Returns a slider that reports only the user's moves, so it can be set freely."""
    widget = with_help(QSlider(Qt.Orientation.Horizontal), name, tip)
    widget.actionTriggered.connect(lambda: on_move(widget.sliderPosition()))
    return widget


def add_action(
    menu: QMenu, caption: str, tip: str, on_trigger: Callable[[], object], *keys: Keys
) -> QAction:
    action = menu.addAction(translated(caption))
    action.setToolTip(plain_tip(tip))
    shortcuts: list[QKeySequence] = []
    for key in keys:
        bindings = [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
        # A shortcut that is listed twice would be disabled.
        shortcuts += [binding for binding in bindings if binding not in shortcuts]
    action.setShortcuts(shortcuts)
    action.triggered.connect(lambda: on_trigger())
    menu.setToolTipsVisible(True)
    return action


class Segments(QWidget):
    """A row or a column of buttons, of which exactly one is checked."""

    chosen = Signal(object)

    def __init__(
        self, options: Sequence[Option], *, tight: bool = True, upright: bool = False
    ) -> None:
        super().__init__()
        group = QButtonGroup(self)
        self.buttons: dict[object, QPushButton] = {}
        for value, caption, tip in options:
            segment = with_help(QPushButton(translated(caption)), caption, tip)
            segment.setCheckable(True)
            segment.setAutoExclusive(True)  # so that the arrow keys move among them
            segment.setProperty("tight", tight)
            group.addButton(segment, len(self.buttons))
            self.buttons[value] = segment
        group.idClicked.connect(self._clicked)
        buttons = self.buttons.values()
        self.setLayout(column(*buttons, None) if upright else row(*buttons, spacing=4))

    @property
    def value(self) -> object:
        return next(value for value, segment in self.buttons.items() if segment.isChecked())

    def show_value(self, value: object) -> None:
        self.buttons[value].setChecked(True)
        policy = Qt.FocusPolicy
        for option, segment in self.buttons.items():  # Tab lands on the checked one
            segment.setFocusPolicy(policy.StrongFocus if option == value else policy.ClickFocus)

    def _clicked(self, index: int) -> None:
        self.chosen.emit(list(self.buttons)[index])


class MenuButton(QPushButton):
    """A button that opens a menu."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        with_help(self, name, tip)
        self.setMenu(QMenu(self))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or a click would leave it outlined
        self.menu().aboutToHide.connect(self._clear_hover)
        self.show_caption(name)

    def _clear_hover(self) -> None:
        """Clears the hover look, since the button is not told if the mouse leaves an open menu."""
        self.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, False)
        self.update()

    def show_caption(self, caption: str, widest: int = 170) -> None:
        caption = translated(caption)
        caption = self.fontMetrics().elidedText(caption, Qt.TextElideMode.ElideMiddle, px(widest))
        self.setText(f"{plain_caption(caption)}  ▾")


class Choice(MenuButton):
    """A button with a menu of options, of which exactly one is checked."""

    chosen = Signal(object)

    def __init__(self, name: str, tip: str, options: Sequence[Option]) -> None:
        super().__init__(name, tip)
        self.options: dict[object, QAction] = {}
        for value, caption, option_tip in options:
            self._add_option(value, caption, option_tip)

    def show_value(self, value: object, caption: str = "") -> None:
        """Checks an option, and names it on the button unless another caption is given."""
        for option, action in self.options.items():
            action.setChecked(option == value)
        default_caption = labelled(self.accessibleName(), self.options[value].text().lower())
        self.show_caption(caption or default_caption)

    def _add_option(self, value: object, caption: str, tip: str) -> None:
        def choose() -> None:
            self.show_value(value)
            self.chosen.emit(value)

        self.options[value] = add_action(self.menu(), caption, tip, choose)
        self.options[value].setCheckable(True)
