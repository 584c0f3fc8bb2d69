"""A splitter whose first part can fold down to what it needs."""

from PySide6.QtCore import QByteArray, QEvent, Qt
from PySide6.QtWidgets import QSplitter, QWidget

from headscope.widgets.theme import GAP


class Splitter(QSplitter):
    def __init__(self, orientation: Qt.Orientation, *parts: QWidget) -> None:
        super().__init__(orientation, handleWidth=GAP, childrenCollapsible=False)
        self._unfolded: QByteArray | None = None  # the user's sizes, while it is folded
        for part in parts:
            self.addWidget(part)

    @property
    def chosen_sizes(self) -> QByteArray:
        return self.saveState() if self._unfolded is None else self._unfolded

    def fold(self, folded: bool) -> None:
        if folded and self._unfolded is None:
            self._unfolded = self.saveState()
        elif not folded and self._unfolded is not None:
            self.restoreState(self._unfolded)
            self._unfolded = None
        self.handle(1).setEnabled(not folded)

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest and self._unfolded is not None:
            self.setSizes([1, sum(self.sizes())])
        return handled
