"""The panel that draws “Which heads matter”."""

from __future__ import annotations

from typing import TYPE_CHECKING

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
from headscope.language import Message, join_sentences, labelled, tr
from headscope.models.heads import Head
from headscope.widgets.base.layout import column, row, widget_with
from headscope.widgets.base.scales import Array
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.effects.compute import EffectsResult

COLOUR_NOTE = Message("pink is for the answer, and teal against it")
BACKUP_HEADS_NOTE = Message(
    "A head with a large direct effect may not be missed: later heads can make up for it."
)
RESIDUAL_PATCHING_NOTE = Message(
    "Each cell takes one token's whole vector from B, as it enters that layer."
)


class EffectsView(FindingView["EffectsResult | StudyResult"]):
    """Shows the effects on the answer as a heatmap and a ranking."""

    view = View.EFFECTS

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.finding = Finding(context, self.view, NAMES)
        self.bar = MethodBar(store)
        self.map = HeadMap(store, tr("Effect of each head"))
        self.legend = Legend()
        self.tokens = Heatmap(
            tr("Effect of each token"), tr("Click a cell to choose its token and layer.")
        )
        self.ranking = Table(
            tr("Heads by effect"), tr("Click to inspect a head. Right-click or M switches it off.")
        )
        apply_scaled(self.ranking.setFixedWidth, 200)
        self.ranked: list[Head] = []
        self.note = Label(BACKUP_HEADS_NOTE, "note")
        self.study = StudyBoard(store)

        self.knockout = knockout.KnockoutBoard(store)
        results = row(self.map, self.tokens, self.knockout, self.ranking)
        single_text_layout = column(results, self.legend, spacing=4)
        single_text_layout.setStretchFactor(results, 1)
        self._single_text_box = widget_with(single_text_layout)
        layout = column(self.finding, self.bar, spacing=4)
        layout.addWidget(self._single_text_box, 1)
        layout.addWidget(self.study, 1)
        layout.addWidget(self.finding.folded(self.note))
        self.setLayout(layout)
        self.tokens.chosen.connect(self._inspect)
        self.ranking.activated.connect(lambda index: store.choose_head(self.ranked[index]))
        self.ranking.alternate.connect(lambda index: store.masks.toggle(self.ranked[index]))
        self.ranking.hovered.connect(
            lambda index: store.hover_head(None if index is None else self.ranked[index])
        )

    def show_state(self, state: State) -> None:
        method = state.of(EffectsChoices).method
        frame = self.store.frame
        self._single_text_box.setVisible(not state.shows_pairs)
        self.study.setVisible(state.shows_pairs)
        self.tokens.setVisible(method is Method.TOKENS)
        for widget in (self.map, self.ranking):
            widget.setVisible(method not in (Method.TOKENS, Method.KNOCKOUT))
        self.knockout.setVisible(method is Method.KNOCKOUT)
        if frame and method is not Method.DIRECT and state.view is frame.state.view is self.view:
            has_new_question = state.differences(frame.state) & {*WORK, EffectsChoices}
            if has_new_question:  # a sweep's numbers must not outlive its question
                self._show_values(frame, None)
                self.study.clear()

    def show_marks(self) -> None:
        head = self.store.shown.head
        hovered = self.store.hovered_head
        layer, _ = head
        position = self.store.selection.chosen
        self.map.show_marks(head, hovered)
        if position is None or self.store.state.shows_b:
            self.tokens.show_marks(None)
        else:
            self.tokens.show_marks((layer, position))
        rows = {ranked_head: index for index, ranked_head in enumerate(self.ranked)}
        self.ranking.show_marks(rows.get(head), rows.get(hovered) if hovered else None)

    def show_nothing(self, hint: str) -> None:
        self.study.clear(hint)
        self.note.setText("")
        self._clear(hint)

    def show_result(self, frame: Frame, focus: Focus, result: EffectsResult | StudyResult) -> None:
        if isinstance(result, StudyResult):
            self._clear("")
            self.note.setText("")
            self.finding.show_statement(frame, over_pairs.statement(frame, result))
            value_name = content.VALUE_NAMES[content.current_method(frame)]
            self.study.show_study(frame, result, value_name, over_pairs.unit(frame))
            return
        self.study.clear()
        self.finding.show_statement(frame, content.statement(frame, result))
        if result.knockouts:
            self._clear("")
            data = self.knockout.show_knockouts(frame, result.question, result.knockouts)
            self.legend.show_scale(data.scale, knockout.value_name(result.question))
            self.note.setText(knockout.NOTE)
            return
        self._show_values(frame, result.values)
        method = content.current_method(frame)
        note: str = RESIDUAL_PATCHING_NOTE if method is Method.TOKENS else BACKUP_HEADS_NOTE
        if method is Method.DIRECT:
            note = join_sentences(content.sum_sentence(result), note)
        self.note.setText(note)
        if not frame.model_info.metadata.trained:
            self.finding.summary.setText(UNTRAINED)

    def _clear(self, hint: str) -> None:
        for heatmap in (self.map, self.tokens):
            heatmap.hint = hint
            heatmap.show_content(None)
        self.knockout.clear(hint)
        self.ranked = []
        self.ranking.show_columns([])
        self.legend.show_scale(None)

    def _show_values(self, frame: Frame, values: Array | None) -> None:
        self._clear("")
        method = content.current_method(frame)
        if method is Method.KNOCKOUT:
            return
        data = content.heatmap_data(frame, values)
        value_name = content.VALUE_NAMES[method]
        self.legend.show_scale(
            None if values is None else data.scale, labelled(value_name, COLOUR_NOTE)
        )
        if method is Method.TOKENS:
            self.tokens.show_content(data)
            return
        self.map.show_content(data)
        self.ranked, columns = content.ranking(frame, data.values)
        self.ranking.show_columns(columns)

    def _inspect(self, cell: Cell) -> None:
        if self.store.state.shows_b:  # the columns are A's tokens
            self.store.show_side(Side.A)
        else:
            layer, position = cell
            _, head = self.store.shown.head
            self.store.inspect((layer, head), position)


PANEL = EffectsView
