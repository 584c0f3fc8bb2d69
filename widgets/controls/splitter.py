"""A splitter whose first part can be folded to its minimum size, or enlarged for a while."""

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.base.theme import GAP

MAX_FIRST_SHARE = 0.55  # of the splitter, which `enlarge_first` does not grow the first part beyond


class Splitter(QSplitter):
    """A splitter that can fold or enlarge its first part, and then restore the user's sizes."""

    def __init__(self, orientation: Qt.Orientation, *parts: QWidget) -> None:
        super().__init__(orientation, childrenCollapsible=False)
        apply_scaled(self.setHandleWidth, GAP)
        self._user_state: QByteArray | None = None  # the user's sizes, while others are in force
        self._is_folded = False
        self._extra_size = 0
        self._proportional_from = 0
        for part in parts:
            self.addWidget(part)

    @property
    def chosen_sizes(self) -> QByteArray:
        return self.saveState() if self._user_state is None else self._user_state

    def choose_sizes(self, state: QByteArray) -> None:
        """Gives back what `chosen_sizes` gave. They are in force once nothing is folded."""
        self._user_state = state
        self._apply_sizes()

    def favour_second(self, up_to: int) -> None:
        """Gives new space to the second part until the splitter is `up_to` pixels long.

        Beyond that, all parts grow in proportion.
        """
        self.setStretchFactor(1, 1)
        self._proportional_from = up_to

    def resizeEvent(self, event: QResizeEvent) -> None:
        old_length = max(self._length(event.oldSize()), self._proportional_from)
        new_length = max(self._length(event.size()), self._proportional_from)
        old_sizes = self.sizes()
        super().resizeEvent(event)
        if (
            self._proportional_from
            and old_length != new_length
            and self._user_state is None
            and all(old_sizes)
            and event.oldSize().isValid()
        ):
            new_sizes = [round(size * new_length / old_length) for size in old_sizes]
            new_sizes[1] += sum(self.sizes()) - sum(new_sizes)
            self.setSizes(new_sizes)

    def fold(self, is_folded: bool) -> None:
        """Holds the first part at its minimum size, or releases it."""
        if is_folded != self._is_folded:
            self._is_folded = is_folded
            self.handle(1).setEnabled(not is_folded)
            self._apply_sizes()

    def lend(self, extra_size: int) -> None:
        """Makes the first part larger than the user chose, up to a limit. 0 restores it."""
        self._extra_size = extra_size
        self._apply_sizes()

    def _length(self, size: QSize) -> int:
        return size.width() if self.orientation() is Qt.Orientation.Horizontal else size.height()

    def _apply_sizes(self) -> None:
        if self._user_state is not None:
            handle_width = self.handleWidth()  # a state has that of its own scale
            self.restoreState(self._user_state)
            self.setHandleWidth(handle_width)
        self._user_state = self.saveState() if self._is_folded or self._extra_size else None
        if self._extra_size and not self._is_folded:
            first, second = self.sizes()
            max_first = int(MAX_FIRST_SHARE * (first + second))
            growth = max(0, min(self._extra_size, max_first - first))
            self.setSizes([first + growth, second - growth])

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest and self._is_folded:
            self.setSizes([1, sum(self.sizes())])
        return handled
