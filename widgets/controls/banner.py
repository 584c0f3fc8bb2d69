"""A message across the window, with what can be done about it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton, QWidget

from headscope.language import tr, translated
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import apply_scaled, px
from headscope.widgets.base.theme import GAP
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


class BannerStack(QWidget):
    """Floats banners over the foot of a widget, so that nothing moves when one comes or goes."""

    def __init__(self, over: QWidget, *banners: Banner) -> None:
        super().__init__(over)
        self._over = over
        self.setLayout(column(*banners, spacing=4))
        over.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def event(self, event: QEvent) -> bool:
        is_handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest:
            self._place()
        return is_handled

    def _place(self) -> None:
        margin = px(2 * GAP)
        height = self.sizeHint().height()
        top = self._over.height() - height - px(GAP)
        self.setGeometry(margin, top, self._over.width() - 2 * margin, height)
        self.raise_()
