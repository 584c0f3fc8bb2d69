"""The top of a view: one sentence that states its finding, and what can be done about it."""

from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QPushButton

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.example import Example
from headscope.explorer.document.state import Fold, State
from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.fold import FoldOut
from headscope.explorer.panels.view import R, ViewContext, ViewOf
from headscope.explorer.panels.words import COMPARE
from headscope.explorer.registry import Pane, View
from headscope.language import sentences, tr
from headscope.widgets.base.layout import Item, column, row
from headscope.widgets.controls.buttons import Segments, button, plain_caption, restyle
from headscope.widgets.controls.labels import Label


class Statement(NamedTuple):
    """A view's finding in words: a headline, its detail, and the statistics that are folded."""

    headline: str
    detail: str = ""
    statistics: str = ""

    def __str__(self) -> str:
        return sentences(*self)


def duration(seconds: float) -> str:
    minutes = seconds / 60
    return (
        tr("{seconds:.0f} s", seconds=max(seconds, 1))
        if seconds < 100
        else tr("{minutes:.0f} minutes", minutes=minutes)
    )


class Finding(Follower):
    """Shows a view's Statement, with the buttons that apply to it, such as Start or Cancel."""

    def __init__(
        self, context: ViewContext, view: View, example: Example, *extras: QPushButton
    ) -> None:
        super().__init__(store := context.store)
        self._takes_pairs = Pane.PAIRS in view.panes
        self._no_result = NoResult("")
        self.headline = Label(look="title")
        self.summary = Label(look="note")
        self.statistics = Label(look="note")
        self.statistics.setParent(self)
        self.statistics.hide()
        self.start = button(tr("Start"), tr("Start this work"), partial(context.start, Task.VIEW))
        self.cancel = button(tr("Cancel"), tr("Stop this work"), context.cancel)
        self.mend = button(
            "", tr("Ask for the first token of what you typed"), self._mend, tr("First token")
        )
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
        self._offers = self.start, self.cancel, self.mend, self.compare, self.example
        words = column(self.headline, self.summary, spacing=1)
        layout = row(words, *self._offers, *extras, self.scope)
        layout.setStretchFactor(words, 1)
        self.setLayout(layout)
        self.scope.chosen.connect(lambda whole: store.update(over_pairs=whole))
        self.clear()

    def folded(self, *more: Item) -> FoldOut:
        """Returns the fold with the statistics and `more`, to go under the view's picture."""
        fold = FoldOut(self.store, Fold.NUMBERS, tr("The numbers"), self.statistics, *more)
        self.statistics.show()
        return fold

    def show_state(self, state: State) -> None:
        self.scope.setVisible(self._takes_pairs and bool(state.pairs))
        self.scope.show_value(state.shows_pairs)

    def clear(self) -> None:
        self._show(Statement(""))

    def say(self, frame: Frame, said: Statement, *, example: bool = False) -> None:
        offers = {self.start: Task.VIEW in frame.stopped, self.cancel: frame.running is Task.VIEW}
        offers[self.example] = example
        self._show(said, *(each for each, wanted in offers.items() if wanted))

    def explain(self, why: NoResult) -> None:
        """Says why there is nothing to show, and offers what to do about it."""
        self._no_result = why
        if why.mend:
            self.mend.setText(plain_caption(tr("Use “{token}”", token=why.mend[2])))
        offers = [self.mend] if why.mend else [self.example]
        offers += [self.compare] if why.wants_b and self.store.state.b is None else []
        self._show(Statement(why.headline, why.problem), *offers, warning=not why.wants_b)

    def _show(self, said: Statement, *offers: QPushButton, warning: bool = False) -> None:
        self.headline.setText(said.headline)
        self.summary.setText(said.detail)
        self.statistics.setText(said.statistics)
        restyle(self.summary, "look", "warning" if warning else "note")
        for each in self._offers:
            each.setVisible(each in offers)

    def _mend(self) -> None:
        if self._no_result.mend:
            answer, text, _ = self._no_result.mend
            self.store.ask(**{answer: text})


class FindingView(ViewOf[R]):
    """A view that states its result in a sentence at its top."""

    finding: Finding

    def blank(self, hint: str) -> None:
        self.finding.clear()
        super().blank(hint)

    def explain(self, frame: Frame, why: NoResult) -> None:
        self.finding.explain(why)
