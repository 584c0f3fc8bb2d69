"""A splitter whose first part can fold down to what it needs, or open out."""

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from headscope.widgets.base.sizes import sized
from headscope.widgets.base.theme import GAP

MOST = 0.55  # the largest share of the room that `lend` may grow the first part to


class Splitter(QSplitter):
    """A splitter that can fold or enlarge its first part, and then restore the user's sizes."""

    def __init__(self, orientation: Qt.Orientation, *parts: QWidget) -> None:
        super().__init__(orientation, childrenCollapsible=False)
        sized(self.setHandleWidth, GAP)
        self._own: QByteArray | None = None  # the user's sizes, while others are in force
        self._folded = False
        self._lent = 0
        self._alike_from = 0
        for part in parts:
            self.addWidget(part)

    @property
    def chosen_sizes(self) -> QByteArray:
        return self.saveState() if self._own is None else self._own

    def favour_second(self, up_to: int) -> None:
        """Gives spare room to the second part until the whole is `up_to`. Then all grow alike."""
        self.setStretchFactor(1, 1)
        self._alike_from = up_to

    def resizeEvent(self, event: QResizeEvent) -> None:
        along = QSize.width if self.orientation() is Qt.Orientation.Horizontal else QSize.height
        before, now = (max(along(x), self._alike_from) for x in (event.oldSize(), event.size()))
        sizes = self.sizes()
        super().resizeEvent(event)
        if (
            self._alike_from
            and before != now
            and self._own is None
            and all(sizes)
            and event.oldSize().isValid()
        ):
            grown = [round(size * now / before) for size in sizes]
            grown[1] += sum(self.sizes()) - sum(grown)
            self.setSizes(grown)

    def fold(self, folded: bool) -> None:
        if folded != self._folded:
            self._folded = folded
            self.handle(1).setEnabled(not folded)
            self._resize()

    def lend(self, more: int) -> None:
        """Make the first part larger for a while, up to a limit."""
        self._lent = more
        self._resize()

    def _resize(self) -> None:
        if self._own is not None:
            self.restoreState(self._own)
        self._own = self.saveState() if self._folded or self._lent else None
        if self._lent and not self._folded:
            first, rest = self.sizes()
            more = max(0, min(self._lent, int(MOST * (first + rest)) - first))
            self.setSizes([first + more, rest - more])

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest and self._folded:
            self.setSizes([1, sum(self.sizes())])
        return handled
