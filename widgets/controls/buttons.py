"""Standard controls, made so that each has a tooltip and a name, and shows text as text."""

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


def described(widget: W, name: str, tip: str) -> W:
    widget.setAccessibleName(translated(name))
    widget.setAccessibleDescription(translated(tip))
    widget.setToolTip(plain_tip(tip))
    return widget


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Set a property that the style sheet looks at."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().polish(widget)
        widget.update()


def button(caption: str, tip: str, pressed: Callable[[], object], name: str = "") -> QPushButton:
    made = described(QPushButton(plain_caption(caption)), name or caption, tip)
    made.clicked.connect(lambda: pressed())
    return made


def toggle(caption: str, tip: str, switched: Callable[[bool], object]) -> QPushButton:
    made = described(QPushButton(translated(caption)), caption, tip)
    made.setCheckable(True)
    made.clicked.connect(lambda: switched(made.isChecked()))
    return made


def slider(name: str, tip: str, moved: Callable[[int], object]) -> QSlider:
    """A slider that reports only the user's moves, so it can be set freely."""
    made = described(QSlider(Qt.Orientation.Horizontal), name, tip)
    made.actionTriggered.connect(lambda: moved(made.sliderPosition()))
    return made


def add_action(
    menu: QMenu, caption: str, tip: str, triggered: Callable[[], object], *keys: Keys
) -> QAction:
    action = menu.addAction(translated(caption))
    action.setToolTip(plain_tip(tip))
    shortcuts: list[QKeySequence] = []
    for key in keys:
        bound = [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
        shortcuts += [each for each in bound if each not in shortcuts]  # a repeat would disable it
    action.setShortcuts(shortcuts)
    action.triggered.connect(lambda: triggered())
    menu.setToolTipsVisible(True)
    return action


class Segments(QWidget):
    """A row or a column of buttons, one of them on."""

    chosen = Signal(object)

    def __init__(
        self, options: Sequence[Option], *, tight: bool = True, upright: bool = False
    ) -> None:
        super().__init__()
        group = QButtonGroup(self)
        self.buttons: dict[object, QPushButton] = {}
        for value, caption, tip in options:
            made = described(QPushButton(translated(caption)), caption, tip)
            made.setCheckable(True)
            made.setAutoExclusive(True)  # so that the arrow keys move among them
            made.setProperty("tight", tight)
            group.addButton(made, len(self.buttons))
            self.buttons[value] = made
        group.idClicked.connect(self._clicked)
        buttons = self.buttons.values()
        self.setLayout(column(*buttons, None) if upright else row(*buttons, spacing=4))

    @property
    def value(self) -> object:
        return next(value for value, made in self.buttons.items() if made.isChecked())

    def show_value(self, value: object) -> None:
        self.buttons[value].setChecked(True)
        for each, made in self.buttons.items():  # Tab lands on the one that is on
            policy = Qt.FocusPolicy
            made.setFocusPolicy(policy.StrongFocus if each == value else policy.ClickFocus)

    def _clicked(self, number: int) -> None:
        self.chosen.emit(list(self.buttons)[number])


class MenuButton(QPushButton):
    """A button that opens a menu."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        described(self, name, tip)
        self.setMenu(QMenu(self))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or a click would leave it outlined
        self.menu().aboutToHide.connect(self._let_go)
        self.show_caption(name)

    def _let_go(self) -> None:
        """Clears the hover look, since the button is not told if the mouse leaves an open menu."""
        self.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, False)
        self.update()

    def show_caption(self, caption: str, widest: int = 170) -> None:
        caption = translated(caption)
        caption = self.fontMetrics().elidedText(caption, Qt.TextElideMode.ElideMiddle, px(widest))
        self.setText(f"{plain_caption(caption)}  ▾")


class Choice(MenuButton):
    """A button with a menu of options, one of them on."""

    chosen = Signal(object)

    def __init__(self, name: str, tip: str, options: Sequence[Option]) -> None:
        super().__init__(name, tip)
        self.options: dict[object, QAction] = {}
        for option in options:
            self._add(*option)

    def show_value(self, value: object, caption: str = "") -> None:
        """Ticks an option. The button names it, unless it is given another caption."""
        for each, action in self.options.items():
            action.setChecked(each == value)
        named = labelled(self.accessibleName(), self.options[value].text().lower())
        self.show_caption(caption or named)

    def _add(self, value: object, caption: str, tip: str) -> None:
        def choose() -> None:
            self.show_value(value)
            self.chosen.emit(value)

        self.options[value] = add_action(self.menu(), caption, tip, choose)
        self.options[value].setCheckable(True)
