"""The panel that draws “Step by step”."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QResizeEvent

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.finding import format_duration
from headscope.explorer.panels.fold import FoldOut
from headscope.explorer.panels.kinds import KindChart
from headscope.explorer.panels.link_words import effect_sentence
from headscope.explorer.panels.view import ResultView, ViewContext
from headscope.explorer.registry import View
from headscope.explorer.views.steps import content
from headscope.explorer.views.steps.arithmetic import Arithmetic
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.explorer.views.steps.picture import ProjectionDiagram
from headscope.language import Message, tr
from headscope.widgets.base.layout import Scroller, column, row, separator_line, widget_with
from headscope.widgets.base.sizes import scale
from headscope.widgets.controls.buttons import button
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.steps.compute import StepsResult

COMPACT_HEIGHT = 450  # pixels; a taller view spreads its bars out
HINT = Message("Click a bar to see its words. Right-click a word of the sentence to ask about it.")


class StepsView(ResultView["StepsResult"]):
    """Shows a token's query, key and value in words, the evidence, and the arithmetic."""

    view = View.STEPS

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        tip = tr("See this head's three matrices, and change them")
        self.by_hand = button(tr("By hand"), tip, partial(store.update, view=View.HAND))
        self.start = button(tr("Start"), tr("Try the words"), partial(context.start, Task.VIEW))
        for control in (self.by_hand, self.start):
            control.setProperty("small", True)
        self.picture = ProjectionDiagram(self.by_hand)
        self.arithmetic = Arithmetic(store)
        self.heading = Label(look="title")
        self.writes = Label()
        self.note = Label(look="note")
        self.charts = (
            KindChart(store, tr("Other words in the key's place"), "query"),
            KindChart(store, tr("Other words in the query's place"), "key"),
        )
        charts = row(*self.charts, spacing=12)
        for chart in self.charts:
            charts.setStretchFactor(chart, 1)
        heading = row(self.heading, self.start)
        heading.setStretchFactor(self.heading, 1)
        self.evidence = widget_with(column(heading, charts, self.writes, self.note, spacing=3))
        caption = tr("The arithmetic: query · key → softmax → mix of values")
        self.fold = FoldOut(store, Fold.ARITHMETIC, caption, self.arithmetic)
        layout = column(self.picture, separator_line(), self.evidence, None, self.fold, spacing=8)
        layout.setStretchFactor(self.picture, 2)
        layout.setStretch(3, 1)
        self.setLayout(column(Scroller(layout)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        for chart in self.charts:
            chart.spread(int(self.height() / scale() - COMPACT_HEIGHT) // 25)

    def show_state(self, state: State) -> None:
        self.by_hand.setVisible(
            bool(self.store.model_info and self.store.model_info.metadata.designs)
        )

    def show_marks(self) -> None:
        self.arithmetic.show_marks()

    def show_nothing(self, hint: str) -> None:
        self.picture.clear(hint)
        self.arithmetic.clear()
        self.evidence.hide()

    def show_result(self, frame: Frame, focus: Focus, result: StepsResult) -> None:
        state = frame.state
        walk = result.input_vectors
        is_stopped = Task.VIEW in frame.stopped
        # `is_new` compares strings by value, and most other things by identity.
        options = repr((state.of(StepsChoices), state.unfolded, state.hide_start, focus.second))
        if not self.is_new(
            walk, result.meaning, result.link_effect, result.head_writes, options, is_stopped
        ):
            return
        self.picture.show_vectors(frame, focus, walk)
        descriptions = content.describe_vectors(frame, result)
        for card, description in zip(self.picture.cards, descriptions, strict=True):
            card.show_description(description)
        self.evidence.setVisible(result.link is not None)
        if result.link:
            self._show_evidence(frame, result)
        if Fold.ARITHMETIC in state.unfolded:
            self.arithmetic.show_result(frame, focus, result)
        else:
            self.arithmetic.clear()

    def _show_evidence(self, frame: Frame, result: StepsResult) -> None:
        titles = content.evidence_titles(frame, result)
        self.heading.setText(titles.heading)
        seconds = frame.plan.seconds.get(Task.VIEW, 0)
        hint = content.waiting_text(frame)
        if seconds > 1:
            hint = tr(
                "{hint}. It takes about {duration}.", hint=hint, duration=format_duration(seconds)
            )
        probes = content.link_probes(result)
        for chart, title, probe in zip(self.charts, titles.charts, probes, strict=True):
            chart.setVisible(bool(title))
            chart.title.setText(title)
            chart.show_trial(frame, probe, hint)
        self.start.setVisible(Task.VIEW in frame.stopped)
        template = Message("What this link writes changes the next token's chance: {changes}.")
        self.writes.setText(effect_sentence(template, result.link_effect))
        self.writes.setVisible(bool(self.writes.text()))
        self.note.setText(content.caveat(frame, result) or HINT)


PANEL = StepsView
