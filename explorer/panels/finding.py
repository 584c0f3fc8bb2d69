"""The top of a view: one sentence that states its finding, and what can be done about it."""

from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QPushButton

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.example import Example
from headscope.explorer.document.state import Fold, State
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.fold import FoldOut
from headscope.explorer.panels.view import R, ResultView, ViewContext
from headscope.explorer.panels.words import COMPARE
from headscope.explorer.registry import Pane, View
from headscope.language import join_sentences, tr
from headscope.widgets.base.layout import Item, column, row
from headscope.widgets.controls.buttons import Segments, button, restyle
from headscope.widgets.controls.labels import Label

# The others keep two lines free for their detail, so that their picture stays put as it arrives.
ONE_LINE_VIEWS = View.LAYERS, View.READ, View.WRITE


class Statement(NamedTuple):
    """A view's finding in words: a headline, its detail, and statistics for the fold-out."""

    headline: str
    detail: str = ""
    statistics: str = ""

    def __str__(self) -> str:
        return join_sentences(*self)


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return tr("{seconds:.0f} s", seconds=max(seconds, 1))
    return tr("{minutes:.0f} minutes", minutes=seconds / 60)


class Finding(StoreObserver):
    """Shows a view's Statement, with the buttons that apply to it, such as Start or Cancel."""

    def __init__(
        self, context: ViewContext, view: View, example: Example, *extra_buttons: QPushButton
    ) -> None:
        store = context.store
        super().__init__(store)
        self._takes_pairs = Pane.PAIRS in view.panes
        self.headline = Label(look="title")
        self.summary = Label(look="note", lines=1 if view in ONE_LINE_VIEWS else 2)
        self.statistics = Label(look="note")
        self.statistics.setParent(self)
        self.statistics.hide()
        self.start = button(tr("Start"), tr("Start this work"), partial(context.start, Task.VIEW))
        self.cancel = button(tr("Cancel"), tr("Stop this work"), context.cancel)
        self.compare = button(tr("Compare"), COMPARE, store.compare)
        self.example = button(
            tr("Show an example"), example.title, partial(store.try_example, example)
        )
        self.scope = Segments(
            [
                (False, tr("A and B"), tr("Show what is typed above")),
                (True, tr("All pairs"), tr("Show the whole set")),
            ]
        )
        self._optional_buttons = (
            self.start,
            self.cancel,
            self.compare,
            self.example,
        )
        labels = column(self.headline, self.summary, spacing=1)
        layout = row(labels, *self._optional_buttons, *extra_buttons, self.scope)
        layout.setStretchFactor(labels, 1)
        self.setLayout(layout)
        self.scope.chosen.connect(lambda over_pairs: store.update(over_pairs=over_pairs))
        self.clear()

    def folded(self, *items: Item) -> FoldOut:
        """Returns a fold-out with the statistics and `items`, to go under the view's chart."""
        fold = FoldOut(self.store, Fold.NUMBERS, tr("The numbers"), self.statistics, *items)
        self.statistics.show()
        return fold

    def show_state(self, state: State) -> None:
        self.scope.setVisible(self._takes_pairs and bool(state.pairs))
        self.scope.show_value(state.shows_pairs)

    def clear(self) -> None:
        self._show(Statement(""))

    def show_statement(self, frame: Frame, statement: Statement, *, example: bool = False) -> None:
        """Shows a statement, with Start or Cancel if the view's work is stopped or running."""
        buttons = []
        if Task.VIEW in frame.stopped:
            buttons.append(self.start)
        if frame.running is Task.VIEW:
            buttons.append(self.cancel)
        if example:
            buttons.append(self.example)
        self._show(statement, *buttons)

    def show_no_result(self, no_result: NoResult) -> None:
        """Says why there is nothing to show, and offers what to do about it."""
        buttons = [self.example]
        if no_result.needs_text_b and self.store.state.b is None:
            buttons.append(self.compare)
        statement = Statement(no_result.headline, no_result.problem)
        self._show(statement, *buttons, is_warning=not no_result.needs_text_b)

    def _show(self, statement: Statement, *buttons: QPushButton, is_warning: bool = False) -> None:
        self.headline.setText(statement.headline)
        self.summary.setText(statement.detail)
        self.statistics.setText(statement.statistics)
        restyle(self.summary, "look", "warning" if is_warning else "note")
        for widget in self._optional_buttons:
            widget.setVisible(widget in buttons)


class FindingView(ResultView[R]):
    """A view that states its result in a sentence at its top."""

    finding: Finding

    def blank(self, hint: str) -> None:
        self.finding.clear()
        super().blank(hint)

    def explain(self, frame: Frame, no_result: NoResult) -> None:
        self.finding.show_no_result(no_result)
