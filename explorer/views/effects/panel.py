"""The panel that draws “Which heads matter”."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.results import StudyResult
from headscope.explorer.document.state import WORK, Side
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.head_map import HeadMap
from headscope.explorer.panels.study import StudyBoard
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.effects import content, knockout, over_pairs
from headscope.explorer.views.effects.choices import NAMES, EffectsChoices, Method
from headscope.explorer.views.effects.method_bar import MethodBar
from headscope.language import Message, labelled, sentences, tr
from headscope.models.heads import Head, head_name
from headscope.widgets.base.layout import boxed, column, row
from headscope.widgets.base.scales import Array, Scale, signed
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.columns import Bars, Numbers, Texts
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.effects.compute import EffectsResult

SIGNS = Message("pink is for the answer, and olive against it")
BACKUP = Message(
    "A head with a large direct effect may not be missed: later heads can make up for it."
)
STREAM = Message("Each cell takes one token's whole vector from B, as it enters that layer.")


class EffectsView(FindingView["EffectsResult | StudyResult"]):
    """Shows the effects on the answer as a heatmap and a ranking."""

    view = View.EFFECTS

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self.finding = Finding(context, self.view, NAMES)
        self.bar = MethodBar(store)
        self.map = HeadMap(store, tr("Effect of each head"))
        self.legend = Legend()
        self.tokens = Heatmap(
            tr("Effect of each token"), tr("Click a cell to choose its token and layer.")
        )
        self.ranking = Table(
            tr("Heads by effect"), tr("Click to inspect a head. Right-click or M masks it.")
        )
        sized(self.ranking.setFixedWidth, 200)
        self.ranked: list[Head] = []
        self.note = Label(BACKUP, "note")
        self.study = StudyBoard(store)

        self.knockout = knockout.KnockoutBoard(store)
        results = row(self.map, self.tokens, self.knockout, self.ranking)
        single = column(results, self.legend, spacing=4)
        single.setStretchFactor(results, 1)
        self._single = boxed(single)
        layout = column(self.finding, self.bar, spacing=4)
        layout.addWidget(self._single, 1)
        layout.addWidget(self.study, 1)
        layout.addWidget(self.finding.folded(self.note))
        self.setLayout(layout)
        self.tokens.chosen.connect(self._inspect)
        self.ranking.activated.connect(lambda n: store.choose_head(self.ranked[n]))
        self.ranking.alternate.connect(lambda n: store.masks.toggle(self.ranked[n]))
        self.ranking.hovered.connect(
            lambda n: store.hover_head(None if n is None else self.ranked[n])
        )

    def show_state(self, state: State) -> None:
        method = state.of(EffectsChoices).method
        frame = self.store.frame
        self._single.setVisible(not state.shows_pairs)
        self.study.setVisible(state.shows_pairs)
        self.tokens.setVisible(method is Method.TOKENS)
        for widget in (self.map, self.ranking):
            widget.setVisible(method not in (Method.TOKENS, Method.KNOCKOUT))
        self.knockout.setVisible(method is Method.KNOCKOUT)
        asks_anew = frame and state.differences(frame.state) & {*WORK, EffectsChoices}
        if (
            frame
            and asks_anew
            and method is not Method.DIRECT
            and state.view is frame.state.view is self.view
        ):
            self._show_values(frame, None)  # a sweep's numbers must not outlive its question
            self.study.clear()

    def show_marks(self) -> None:
        head = self.store.shown.head
        hovered = self.store.hovered_head
        token = self.store.selection.chosen
        self.map.show_marks(head, hovered)
        self.tokens.show_marks(
            None if token is None or self.store.state.shows_b else (head[0], token)
        )
        rows = {each: n for n, each in enumerate(self.ranked)}
        self.ranking.show_marks(rows.get(head), rows.get(hovered or (-1, -1)))

    def show_nothing(self, hint: str) -> None:
        self.study.clear(hint)
        self.note.setText("")
        self._clear(hint)

    def show_result(self, frame: Frame, focus: Focus, result: EffectsResult | StudyResult) -> None:
        if isinstance(result, StudyResult):
            self._clear("")
            self.note.setText("")
            self.finding.say(frame, over_pairs.said(frame, result))
            meaning = content.MEANINGS[content.method_of(frame)]
            self.study.show_study(frame, result, meaning, over_pairs.unit(frame))
            return
        self.study.clear()
        self.finding.say(frame, content.said(frame, result))
        if result.knockouts:
            self._clear("")
            heat = self.knockout.show_trials(frame, result.asked, result.knockouts)
            self.legend.show_scale(heat.scale, knockout.meaning(result.asked))
            self.note.setText(knockout.NOTE)
            return
        self._show_values(frame, result.values)
        note: str = STREAM if content.method_of(frame) is Method.TOKENS else BACKUP
        if content.method_of(frame) is Method.DIRECT:
            note = sentences(content.sum_sentence(result), note)
        self.note.setText(note)
        if not frame.opened.about.trained:
            self.finding.summary.setText(UNTRAINED)

    def _clear(self, hint: str) -> None:
        for each in (self.map, self.tokens):
            each.hint = hint
            each.show_content(None)
        self.knockout.clear(hint)
        self.ranked = []
        self.ranking.show_columns([])
        self.legend.show_scale(None)

    def _show_values(self, frame: Frame, values: Array | None) -> None:
        self._clear("")
        if (method := content.method_of(frame)) is Method.KNOCKOUT:
            return
        heat = content.heat(frame, values)
        meaning = content.MEANINGS[method]
        self.legend.show_scale(None if values is None else heat.scale, labelled(meaning, SIGNS))
        if method is Method.TOKENS:
            self.tokens.show_content(heat)
            return
        self.map.show_content(heat)
        heads = heat.values[:, : frame.opened.config.n_heads]
        order = np.argsort(-np.abs(heads), axis=None, kind="stable")[: (~np.isnan(heads)).sum()]
        self.ranked = [divmod(n, heads.shape[1]) for n in order.tolist()]
        ranked = heads.ravel()[order]
        self.ranking.show_columns(
            [
                Texts([head_name(head) for head in self.ranked], title=tr("head"), width=36),
                Bars(ranked, meaning, Scale.fitting(ranked), share=1),
                Numbers(ranked, meaning, signed, title=tr("effect"), width=42),
            ]
        )

    def _inspect(self, cell: Cell) -> None:
        if self.store.state.shows_b:  # the columns are A's tokens
            self.store.show_side(Side.A)
        else:
            self.store.inspect((cell[0], self.store.shown.head[1]), cell[1])


PANEL = EffectsView
