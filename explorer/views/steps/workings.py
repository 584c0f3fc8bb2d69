"""The toy's workings: a head's three matrices, and the words that it knows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QDialog, QLineEdit, QPushButton, QWidget

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import ModelChoice
from headscope.explorer.session.store import Store
from headscope.models import toy_words
from headscope.models.errors import HeadscopeError
from headscope.models.heads import head_name
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Array, short
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.columns import Column, Numbers, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import Choice, Segments, button, described
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.analysis.one_head.walk import Walk

MATRICES = [
    (name, name.capitalize(), f"How the {name} is made") for name in ("query", "key", "value")
]
KINDS = [(kind, kind.capitalize(), f"Add it as: {kind}") for kind in toy_words.KINDS]


def matrix_columns(matrix: Array, inputs: Sequence[str], outputs: Sequence[str]) -> list[Column]:
    """Returns a matrix as table columns, without the rows that are all 0."""
    used = np.flatnonzero(matrix.any(axis=1)).tolist()
    return [
        Texts([inputs[n] for n in used], title="from the input's", width=100, runs_on=0),
        *(
            Numbers(
                matrix[used, n],
                name,
                lambda x: short(x) if x else "·",
                title=name,
                share=1,
                width=5.5 * len(name),
                runs_on=0,
            )
            for n, name in enumerate(outputs)
        ),
    ]


class Workings(QDialog):
    """The dialog that shows a toy head's matrices, and adds words to the toy."""

    def __init__(self, store: Store, parent: QWidget) -> None:
        super().__init__(parent)
        self._store, self._kind, self._which = store, toy_words.KINDS[0], "query"
        self._shown: tuple[Frame, Walk] | None = None
        self.which, self.heading = Segments(MATRICES), Label(look="note")
        self.table, self.words = Table("Matrix", "Each row adds to each column", 11), Label()
        self.word = described(QLineEdit(), "New word", "A word for the toy to know")
        self.word.setPlaceholderText("A new word")
        self.kind, self.problem = (
            Choice("Kind", "What kind of word it is", KINDS),
            Label(look="warning"),
        )
        self.add = button("Add", "Add the word. Undo takes it away.", self._add)
        form = row(self.word, self.kind, self.add)
        layout = column(
            row(self.which, None), self.heading, self.table, self.words, form, self.problem
        )
        sized(layout.setContentsMargins, 12, 10, 12, 6)
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        self.resize(900, 560)
        self.setWindowTitle("The toy's workings")
        self.which.show_value(self._which)
        self.kind.show_value(self._kind)
        self.which.chosen.connect(self._choose)
        self.kind.chosen.connect(lambda kind: setattr(self, "_kind", kind))
        for each in self.findChildren(QPushButton):
            each.setAutoDefault(each is self.add)
        self.add.setDefault(True)

    def show_walk(self, frame: Frame, walk: Walk) -> None:
        self._shown, head, named = (frame, walk), frame.state.head, frame.opened.about.dimensions
        outputs = named.value if self._which == "value" else named.key[head]
        matrix = walk.matrices[f"W_{self._which}"]
        self.table.show_columns(matrix_columns(matrix, named.residual, outputs))
        self.heading.setText(
            f"Head {head_name(head)} multiplies a token's input by this matrix, to get its "
            f"{self._which}. A dot is 0, and rows of only 0 are left out."
        )
        kinds = defaultdict(list)
        for word, its in toy_words.features_of(
            toy_words.added_words(frame.state.model.source)
        ).items():
            kinds[its[0]].append(word)
        self.words.setText(
            "\n".join(f"{kind}:  {' '.join(words)}" for kind, words in kinds.items())
        )

    def _choose(self, which: str) -> None:
        self._which = which
        if self._shown:
            self.show_walk(*self._shown)

    def _add(self) -> None:
        store = self._store
        try:
            added = toy_words.added_words(store.shown.model.source)
            source = toy_words.source_with(toy_words.with_word(added, self.word.text(), self._kind))
        except HeadscopeError as error:
            self.problem.setText(str(error))
            return
        self.problem.setText("")
        self.word.clear()
        store.set(replace(store.state, model=ModelChoice(source)), UndoLabel.WORD)
