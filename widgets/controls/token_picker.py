"""A few lines of tokens, of which any can be selected."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QAbstractItemView, QListView, QListWidget

from headscope.language import tr
from headscope.widgets.base.bidi import isolated
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import with_help

LINE_HEIGHT = 27


class TokenPicker(QListWidget):
    """A list of tokens. A click or the space bar toggles one, and a drag selects several."""

    picked = Signal()

    def __init__(self, name: str, lines: int) -> None:
        super().__init__()
        with_help(
            self, name, tr("Click tokens, or drag over them. Arrows move, and Space chooses.")
        )
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.setSpacing(1)
        apply_scaled(self.setFixedHeight, lines * LINE_HEIGHT + 4)
        self._labels: Sequence[str] = ()
        self.itemSelectionChanged.connect(self.picked)

    @property
    def chosen(self) -> list[int]:
        return sorted(index.row() for index in self.selectedIndexes())

    def show_tokens(self, labels: Sequence[str], selected: Collection[int | None]) -> None:
        with QSignalBlocker(self):
            if labels != self._labels:
                self._labels = labels
                self.clear()
                self.addItems([isolated(label) for label in labels])
            positions = {
                position for position in selected if position is not None and position < len(labels)
            }
            for position in positions.symmetric_difference(self.chosen):
                self.item(position).setSelected(position in positions)
