"""A few lines of tokens, of which any can be chosen."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QAbstractItemView, QListView, QListWidget

from headscope.language import tr
from headscope.widgets.base.bidi import isolated
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import described

LINE = 27


class TokenPicker(QListWidget):
    """A click or the space bar chooses a token or lets it go, and a drag takes several."""

    picked = Signal()

    def __init__(self, name: str, lines: int) -> None:
        super().__init__()
        described(
            self, name, tr("Click tokens, or drag over them. Arrows move, and Space chooses.")
        )
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.setSpacing(1)
        sized(self.setFixedHeight, lines * LINE + 4)
        self._labels: Sequence[str] = ()
        self.itemSelectionChanged.connect(self.picked)

    @property
    def chosen(self) -> list[int]:
        return sorted(index.row() for index in self.selectedIndexes())

    def show_tokens(self, labels: Sequence[str], chosen: Collection[int | None]) -> None:
        with QSignalBlocker(self):
            if labels != self._labels:
                self._labels = labels
                self.clear()
                self.addItems([isolated(label) for label in labels])
            for n in set(self.chosen) ^ {n for n in chosen if n is not None and n < len(labels)}:
                self.item(n).setSelected(n in chosen)
