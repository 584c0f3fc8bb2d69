"""The panel that draws “What and where”."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import Side
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.registry import View
from headscope.explorer.views.probe import content
from headscope.explorer.views.probe.choices import SAME_WORD, ProbeChoices
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell
from headscope.widgets.charts.legend import Legend
from headscope.widgets.controls.buttons import described
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.probe.compute import ProbeResult


class ProbeView(FindingView["ProbeResult"]):
    """Shows the heatmap of words by places, with a field for more words."""

    view = View.PROBE

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self.finding, self.legend = Finding(context, self.view, SAME_WORD), Legend()
        self.table = Heatmap(
            "Words by places", "A click, or the arrow keys, puts a cell's text in B."
        )
        self.words = described(QLineEdit(), "More words", "Words to try too, with spaces between")
        self.words.setPlaceholderText("Add words")
        self.words.setMaxLength(1000)
        self._probed: ProbeResult | None = None
        layout = column(
            self.finding,
            self.table,
            row(self.legend, self.words),
            Label(content.NOTE, "note"),
            spacing=3,
        )
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        self.words.textEdited.connect(
            lambda text: store.choose(ProbeChoices, UndoLabel.QUESTION, words=text)
        )
        self.table.chosen.connect(self._put_in_b)

    def show_state(self, state: State) -> None:
        if self.words.text() != (typed := state.of(ProbeChoices).words):
            self.words.setText(typed)

    def show_nothing(self, hint: str) -> None:
        self._probed, self.table.hint = None, hint
        self.table.show_content(None)
        self.legend.show_scale(None)

    def show_result(self, frame: Frame, focus: Focus, result: ProbeResult) -> None:
        if self.is_new(result.probe):
            self.table.show_marks(None)
        self._probed = result
        self.finding.say(frame, content.said(frame, result))
        self.table.show_content(content.heat(frame, result))
        self.legend.show_scale(Scale(), "weight")

    def _put_in_b(self, cell: Cell) -> None:
        frame, state, probed = self.store.frame, self.store.state, self._probed
        if not (frame and probed and frame.tokens.text == state.on_show.text):
            return
        self.table.show_marks(cell)
        if cell[0] == 0 or cell[1] == len(probed.probe.places):  # a margin
            return
        if (word := probed.texts[content.order(probed)[cell[0] - 1]]) is None:
            self.store.complained.emit(
                "That token is not a whole character, so it cannot be typed."
            )
            return
        text, (start, stop) = state.on_show.text, frame.tokens.spans[probed.probe.places[cell[1]]]
        changed = state.with_other(text[:start] + word + text[stop:])
        side = Side.DIFFERENCE if state.other is None else state.side
        self.store.set(replace(changed, side=side), UndoLabel.COMPARING, supplied=True)


PANEL = ProbeView
