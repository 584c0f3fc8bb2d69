"""A message across the window, with what can be done about it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton

from headscope.language import tr, translated
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import button, restyle, with_help
from headscope.widgets.controls.labels import Label


class Offer(NamedTuple):
    """A button on a banner: its caption, its tooltip, and what a click calls."""

    caption: str
    tip: str
    taken: Callable[[], object]


class ProgressBar(QProgressBar):
    """A bar that shows a fraction done, or a busy indicator if the fraction is unknown."""

    def __init__(self, width: int) -> None:
        super().__init__()
        with_help(self, tr("Progress"), tr("How much is done"))
        self.setTextVisible(False)
        apply_scaled(self.setFixedWidth, width)

    def show_fraction(self, fraction: float | None) -> None:
        self.setRange(0, 0 if fraction is None else 1000)
        self.setValue(round(1000 * (fraction or 0)))
        self.show()


class Banner(QFrame):
    """A strip that shows a message or an error, with optional buttons and a progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self.label = Label()
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar = ProgressBar(200)
        self.buttons: dict[str, QPushButton] = {}
        self._row = row(self.label, self.bar)
        self._row.setStretchFactor(self.label, 1)
        apply_scaled(self._row.setContentsMargins, 11, 4, 5, 4)
        self.setLayout(self._row)
        self.hide()

    def show_message(
        self, text: str, actions: Sequence[Offer] = (), *, error: bool = False
    ) -> None:
        self.label.setText(text)
        self.setAccessibleName(translated(text))
        self.bar.hide()
        restyle(self, "error", error)
        for old_button in self.buttons.values():
            old_button.hide()
            old_button.deleteLater()
        self.buttons = {
            action.caption: button(action.caption, action.tip, action.taken) for action in actions
        }
        for new_button in self.buttons.values():
            self._row.addWidget(new_button)
        self.show()
