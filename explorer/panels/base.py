"""What the panels share."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QFrame, QLayout, QWidget

from headscope.explorer.session.store import Store
from headscope.language import tr
from headscope.widgets.base.sizes import sized
from headscope.widgets.base.theme import PADDING
from headscope.widgets.controls.veil import Veil

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.tokenizers.base import Tokens


class Landmark(Enum):
    """A widget that the tour can point at."""

    TOKENS = auto()
    SWITCH = auto()
    VECTORS = auto()
    CONTEXT = auto()
    SHEET = auto()
    RULES = auto()
    LINKS = auto()
    WALL = auto()
    WRITERS = auto()
    CIRCUIT = auto()
    CURVES = auto()
    RECIPE = auto()

    def mark(self, widget: QWidget) -> None:
        widget.setObjectName(self.name)

    def find(self, window: QWidget) -> QWidget | None:
        return window.findChild(QWidget, self.name)


class Freshness(Enum):
    """How the numbers in a widget stand to the State."""

    CURRENT = auto()  # or so nearly that nobody can tell
    LATE = auto()  # the State has waited a while for its Frame
    BEHIND = auto()  # the latest Frame is an early one, which lacks this widget's part
    AHEAD = auto()  # it shows a preview, of other tokens than the latest Frame's

    @property
    def is_dimmed(self) -> bool:
        return self in (Freshness.LATE, Freshness.BEHIND)

    @property
    def has_other_tokens(self) -> bool:
        """Whether the widget's tokens may not be the Store's, so it takes no clicks or marks."""
        return self in (Freshness.BEHIND, Freshness.AHEAD)


class Follower(QFrame):
    """A widget that follows the Store. Controls follow the State, and numbers the Frame."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        self._drawn: tuple[Any, ...] = ()
        self._previewed: Tokens | None = None  # those of the preview that it shows, if it does
        self.numbers: list[QWidget] = []  # what is dimmed while it is out of date
        self.selection = store.selection  # on the tokens that it shows
        self._veils: dict[QWidget, Veil] = {}
        store.changed.connect(self._changed)
        store.framed.connect(self.redraw)
        store.lagged.connect(self._dim)
        store.marked.connect(self._marked)

    @property
    def freshness(self) -> Freshness:
        latest = self.store.latest
        if latest and self._previewed is not None and self._previewed != latest.tokens:
            return Freshness.AHEAD
        if latest and not latest.is_whole and not self.has_part(latest):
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
        """Marks what is chosen and hovered."""

    def is_new(self, *parts: object) -> bool:
        """Whether `parts` differ from those of the last call, and so need drawing.

        The worker hands back the very same object for a part that has not changed.
        """
        same = len(parts) == len(self._drawn) and all(map(_same, parts, self._drawn))
        self._drawn = parts
        return not same

    def catch_up(self) -> None:
        """Brings a newly made widget and its children up to date with the Store."""
        for each in [*self.findChildren(Follower), self]:
            each._changed()
            each.redraw()
            each._marked()

    def show_preview(self, frame: Frame) -> None:
        """Draws the chosen head before the Store has its Frame."""
        if frame.focus and self.isVisible() and self.store.latest:
            self.show_focus(frame, frame.focus)
            self._previewed = frame.tokens
            self.selection = self.store.selection_in(frame)
            self.show_marks()
            self._dim()

    def redraw(self) -> None:
        self._previewed = None
        if self.freshness is not Freshness.BEHIND:
            self.show_frame(self.store.latest)
        elif self.store.frame is None:
            self.blank(tr("Computing…"))
        self._dim()

    def show_frame(self, frame: Frame | None) -> None:
        if frame and frame.focus:
            self.show_focus(frame, frame.focus)
        elif frame and frame.needs_hidden_future:
            self.blank("")  # the line under the text says why
        else:
            self.blank(tr("Type some text to begin.") if frame else tr("Waiting for the model…"))

    def blank(self, hint: str) -> None:
        self._drawn = ()
        self.show_nothing(hint)

    def _changed(self) -> None:
        self.show_state(self.store.shown)

    def _marked(self) -> None:
        if not self.freshness.has_other_tokens:
            self.selection = self.store.selection
            self.show_marks()

    def _dim(self) -> None:
        """Dims the numbers while they are out of date.

        While their tokens are not the Store's, they take no clicks or keys.
        """
        freshness = self.freshness
        if freshness is Freshness.CURRENT:
            for veil in self._veils.values():
                veil.lift()
            return
        for widget in self.numbers:
            self._veils[widget] = self._veils.get(widget) or Veil(widget)
            self._veils[widget].set(blocks=freshness.has_other_tokens, dims=freshness.is_dimmed)


class Panel(Follower):
    """A Follower in a card of its own."""

    def fill(self, layout: QLayout) -> None:
        sized(layout.setContentsMargins, PADDING, PADDING - 3, PADDING, PADDING - 3)
        self.setLayout(layout)


def _same(a: object, b: object) -> bool:
    return a is b or (isinstance(a, int | str) and a == b)
