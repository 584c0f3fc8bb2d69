"""The base classes of the widgets that show the Store, and the landmarks of the tour."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFrame, QLayout, QWidget

from headscope.explorer.session.store import Store
from headscope.language import tr
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.base.theme import PADDING
from headscope.widgets.controls.dimming import DimmingOverlay

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.tokenizers.base import Tokens


class Landmark(Enum):
    """A widget that the tour can point at."""

    TOKENS = auto()
    SWITCH = auto()
    TABLE = auto()
    SHEET = auto()
    RULES = auto()
    MEMORY = auto()
    LINKS = auto()
    STACK = auto()
    CURVES = auto()

    def mark(self, widget: QWidget) -> None:
        widget.setObjectName(self.name)

    def find(self, window: QWidget) -> QWidget | None:
        return window.findChild(QWidget, self.name)


class Freshness(Enum):
    """Whether the results in a widget are up to date with the State."""

    CURRENT = auto()  # up to date, or out of date too briefly for anyone to notice
    LATE = auto()  # the State has waited a while for its Frame
    BEHIND = auto()  # the latest Frame is an early one, which lacks this widget's part
    AHEAD = auto()  # the widget shows a preview, whose tokens differ from the latest Frame's

    @property
    def is_dimmed(self) -> bool:
        return self in (Freshness.LATE, Freshness.BEHIND)

    @property
    def has_other_tokens(self) -> bool:
        """Whether the widget's tokens may not be the Store's, so it takes no clicks or marks."""
        return self in (Freshness.BEHIND, Freshness.AHEAD)


class StoreObserver(QFrame):
    """A widget that observes the Store. Its controls show the State, and its results the Frame."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        self._drawn: tuple[object, ...] = ()  # what was drawn last, to skip drawing it again
        self._preview_tokens: Tokens | None = None  # set while a preview is shown
        self.numbers: list[QWidget] = []  # these are dimmed while out of date
        self.selection = store.selection  # its positions refer to the tokens that are shown
        self._overlays: dict[QWidget, DimmingOverlay] = {}
        store.changed.connect(self._on_state_changed)
        store.framed.connect(self.redraw)
        store.lagged.connect(self._update_overlays)
        store.marked.connect(self._on_selection_changed)

    @property
    def freshness(self) -> Freshness:
        latest = self.store.latest
        if latest and self._preview_tokens is not None and self._preview_tokens != latest.tokens:
            return Freshness.AHEAD
        if latest and not latest.is_complete and not self.has_part(latest):
            return Freshness.BEHIND
        return Freshness.LATE if self.store.is_late else Freshness.CURRENT

    def show_state(self, state: State) -> None:
        """Sets the controls to match the State."""

    def has_part(self, frame: Frame) -> bool:
        """Whether an early Frame already has the part that this widget draws."""
        return False

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        """Draws a Frame that has at least one token."""

    def show_nothing(self, hint: str) -> None:
        """Empties the widget and shows a hint, as when there is no model or no token yet."""

    def show_marks(self) -> None:
        """Highlights what is selected and what is hovered."""

    def is_new(self, *parts: object) -> bool:
        """Whether `parts` differ from those of the last call. It remembers them for the next.

        The worker hands back the very same object for a part that has not changed.
        """
        previous = self._drawn
        self._drawn = parts
        return len(parts) != len(previous) or not all(map(_is_same, parts, previous))

    def catch_up(self) -> None:
        """Brings a newly made widget and its children up to date with the Store."""
        for widget in [*self.findChildren(StoreObserver), self]:
            widget._on_state_changed()
            widget.redraw()
            widget._on_selection_changed()

    def show_preview(self, frame: Frame) -> None:
        """Draws the chosen head before the Store has its Frame."""
        if frame.focus and self.isVisible() and self.store.latest:
            self.show_focus(frame, frame.focus)
            self._preview_tokens = frame.tokens
            self.selection = self.store.selection_in(frame)
            self.show_marks()
            self._update_overlays()

    def redraw(self) -> None:
        self._preview_tokens = None
        if self.freshness is not Freshness.BEHIND:
            self.show_frame(self.store.latest)
        elif self.store.frame is None:
            self.blank(tr("Computing…"))
        self._update_overlays()

    def show_frame(self, frame: Frame | None) -> None:
        if frame and frame.focus:
            self.show_focus(frame, frame.focus)
        elif self.store.has_failed or (frame and frame.needs_hidden_future):
            self.blank("")  # a banner says why
        else:
            self.blank(tr("Type some text to begin.") if frame else tr("Waiting for the model…"))

    def blank(self, hint: str) -> None:
        """Shows a hint in place of the results, and makes sure that the next ones are drawn."""
        self._drawn = ()
        self.show_nothing(hint)

    def _on_state_changed(self) -> None:
        self.show_state(self.store.shown)

    def _on_selection_changed(self) -> None:
        if not self.freshness.has_other_tokens:
            self.selection = self.store.selection
            self.show_marks()

    def _update_overlays(self) -> None:
        """Dims the results while they are out of date.

        While their tokens are not the Store's, they take no clicks or keys.
        """
        freshness = self.freshness
        if freshness is Freshness.CURRENT:
            for overlay in self._overlays.values():
                overlay.lift()
            return
        for widget in self.numbers:
            if widget not in self._overlays:
                self._overlays[widget] = DimmingOverlay(widget)
            self._overlays[widget].set(blocks=freshness.has_other_tokens, dims=freshness.is_dimmed)


class Panel(StoreObserver):
    """A widget that observes the Store, and is drawn as a card with a border."""

    def fill(self, layout: QLayout) -> None:
        apply_scaled(layout.setContentsMargins, PADDING, PADDING - 3, PADDING, PADDING - 3)
        self.setLayout(layout)


def _is_same(a: object, b: object) -> bool:
    return a is b or (isinstance(a, int | str) and a == b)
