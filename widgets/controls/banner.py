"""A message across the window, with what can be done about it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton, QWidget

from headscope.language import tr, translated
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import apply_scaled, px
from headscope.widgets.base.theme import GAP
from headscope.widgets.controls.buttons import button, restyle, with_help
from headscope.widgets.controls.labels import Label

ROOM_FOR_PROGRESS = 420  # at the right of the status bar
MOVING_EVENTS = QEvent.Type.Resize, QEvent.Type.Move, QEvent.Type.Show, QEvent.Type.HideToParent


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
        apply_scaled(self._row.setContentsMargins, 11, 1, 3, 1)
        self.setLayout(self._row)
        self.bar.hide()
        self.hide()

    @property
    def dismissal(self) -> Offer:
        return Offer(tr("Dismiss"), tr("Hide this message"), self.hide)

    def show_message(
        self, text: str, actions: Sequence[Offer] = (), *, error: bool = False
    ) -> None:
        self.label.setText(text)
        self.setAccessibleName(translated(text))
        self.bar.hide()
        restyle(self, "error", error)
        self.set_offers(actions)
        self.show()

    def set_offers(self, actions: Sequence[Offer]) -> None:
        for old_button in self.buttons.values():
            old_button.hide()
            old_button.deleteLater()
        self.buttons = {
            action.caption: button(action.caption, action.tip, action.taken) for action in actions
        }
        for new_button in self.buttons.values():
            new_button.setProperty("small", True)
            self._row.addWidget(new_button)


class BannerStack(QWidget):
    """Floats banners over a window's status bar, so that nothing moves when one comes or goes.

    One of a line or two then covers nothing that is clicked. More grows upwards.
    """

    def __init__(self, window: QWidget, kept_clear: QWidget, *banners: Banner) -> None:
        """Banners that would cover `kept_clear` go above it."""
        super().__init__(window)
        self._window = window
        self._kept_clear = kept_clear
        self.setLayout(column(*banners, spacing=2))
        for watched in (window, kept_clear):
            watched.installEventFilter(self)
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in MOVING_EVENTS:
            self._place()
        return False

    def event(self, event: QEvent) -> bool:
        is_handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest:
            self._place()
        return is_handled

    def _place(self) -> None:
        window = self._window
        width = window.width() - 2 * px(GAP)
        width -= min(px(ROOM_FOR_PROGRESS), width // 3)
        height = self.sizeHint().height()
        top = window.height() - px(2) - height
        clear_top = self._kept_clear.mapTo(window, QPoint()).y()
        if self._kept_clear.isVisible() and top < clear_top + self._kept_clear.height():
            top = clear_top - height
        self.setGeometry(px(GAP), top, width, height)
        self.raise_()
