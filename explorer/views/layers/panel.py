"""The panel that draws the Layers view."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QPushButton

from headscope.explorer.document.masks import MLP, Part, value_of
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.panels.temperature import TemperatureDial
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.layers import content, inside
from headscope.explorer.views.layers.choices import TAKING_OVER, LayersChoices
from headscope.explorer.views.layers.player import Player
from headscope.explorer.views.layers.way import Step, current_stop, steps_of_layer
from headscope.language import join_sentences, labelled, tr
from headscope.models.heads import Head
from headscope.models.masks import OFF
from headscope.widgets.base.layout import Scroller, column, row, stack_if, widget_with
from headscope.widgets.base.sizes import apply_scaled, room_for, scale
from headscope.widgets.charts.block import Block
from headscope.widgets.charts.block_figure import BlockMarks
from headscope.widgets.charts.columns import Column
from headscope.widgets.charts.stack import Stack
from headscope.widgets.charts.stack_figure import Cell, StackMarks
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import button, toggle
from headscope.widgets.controls.labels import ElidedLabel, Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.layers.compute import LayersResult

SIDE_WIDTH = 264
MIN_WIDTH_BESIDE = 830  # of the window; in a narrower one, the open layer goes underneath
MIN_WIDTH_FOR_SIDE = 1100  # of the window; in large type, the room goes to the two pictures


class LayersView(FindingView["LayersResult"]):
    """Shows the whole model, the inside of one layer, and the top, side by side."""

    view = View.LAYERS

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.finding = Finding(context, self.view, TAKING_OVER)
        self.player = Player(store, self)
        self.stack = Stack()
        Landmark.STACK.mark(self.stack)

        self.title = ElidedLabel(look="title")
        self.block = Block()
        self.head_switch = self._switch(tr("Switch the chosen head off, or on again"), None)
        self.mlp_switch = self._switch(tr("Switch this layer's MLP off, or on again"), MLP)
        self.follow = button(
            View.STEPS.caption, tr("See the chosen head"), lambda: self._follow(store.shown.head)
        )
        self.follow.setProperty("small", True)
        heading = row(self.title, self.follow, self.head_switch, self.mlp_switch, spacing=4)
        opened = QFrame()
        opened.setObjectName("opened")
        opened.setProperty("band", True)
        opened.setLayout(inside_layout := column(heading, self.block, spacing=3))
        apply_scaled(inside_layout.setContentsMargins, 8, 5, 6, 2)

        self.top_note = Label(look="note")
        self.top = Table(tr("At the top"), tr("The likeliest next tokens"), 0, 18)
        self.temperature = TemperatureDial(store)
        self.sources_title = Label(look="title")
        self.sources = Table(tr("Words"), tr("The words that this layer takes most from"), 0, 18)
        self.handed_on = Label(look="note")
        at_top = Label(tr("At the top"), "title"), self.top_note, self.top, self.temperature
        taken = column(self.sources_title, self.sources, self.handed_on, spacing=3)
        side = Scroller(column(column(*at_top, spacing=3), taken, None, spacing=14))
        apply_scaled(side.setFixedWidth, SIDE_WIDTH)

        joined = self._joined = row(self.stack, opened, spacing=0)
        joined.setStretchFactor(self.stack, 11)
        joined.setStretchFactor(opened, 10)
        self._pictures = widget_with(row(joined, side, spacing=14))
        layout = column(
            row(self.finding, self.player), self._pictures, self.finding.folded(), spacing=4
        )
        layout.setStretchFactor(self._pictures, 1)
        self.setLayout(layout)
        self._details = opened, self.player
        self._side = side

        self.stack.chosen.connect(self._choose)
        self.stack.followed.connect(self._follow)
        self.stack.mask_toggled.connect(self._toggle)
        self.block.head_chosen.connect(lambda head: store.choose_head((store.shown.head[0], head)))

    def show_state(self, state: State) -> None:
        layer, head = state.head
        self.title.setText(tr("Inside layer {layer}", layer=layer))
        switches: list[tuple[QPushButton, Part, str]] = [
            (self.head_switch, head, tr("Head {head}", head=head)),
            (self.mlp_switch, MLP, "MLP"),
        ]
        for switch, part, name in switches:
            is_on = value_of(state.masks, layer, part) not in OFF
            switch.setChecked(is_on)
            switch.setText(labelled(name, tr("On") if is_on else tr("Off")))
        self.show_marks()

    def show_marks(self) -> None:
        info = self.store.model_info
        if info is None:
            return
        state = self.store.shown
        steps = steps_of_layer(info.config)
        n_reached = None
        step_index = None
        if (stop := current_stop(state, info.config)) and stop.step is not Step.TOP:
            step_index = steps.index(stop.step) if stop.step in steps else -1
            n_reached = stop.layer + 1 if stop.step is steps[-1] else stop.layer
        letters = badges(self.store.masks.placed().masks, info.config.n_heads)
        self.stack.show_marks(StackMarks(state.head, letters, n_reached))
        self.block.show_marks(BlockMarks(state.head[1], step_index))

    def show_nothing(self, hint: str) -> None:
        self.stack.hint = hint
        self.stack.set_data(None)
        self.block.set_data(None)
        for widget in (*self._details, self._side):
            widget.hide()

    def show_result(self, frame: Frame, focus: Focus, result: LayersResult) -> None:
        statement = content.statement(frame, result)
        if not current_stop(frame.state, frame.model_info.config):
            detail = join_sentences(statement.detail, tr("Click a layer to open it."))
            statement = statement._replace(detail=detail)
        self.finding.show_statement(frame, statement)
        if not frame.model_info.metadata.trained:
            self.finding.summary.setText(UNTRAINED)
        self._show_table(self.top, content.top_columns(result))
        if not self.is_new(
            result.question, result.own, result.in_b, result.inside, frame.state.side
        ):
            return
        self.stack.set_data(content.stack_data(frame, result))
        self.block.set_data(inside.block_data(frame.model_info, result.inside))
        self.top_note.setText(content.top_sentence(frame))
        self.sources_title.setText(content.sources_title(result))
        self._show_table(self.sources, content.source_columns(frame, result))
        self.handed_on.setText(content.handed_on(frame))
        for widget in self._details:
            widget.show()
        self.mlp_switch.setVisible(frame.model_info.config.d_mlp > 0)
        self._fit_side()
        self.show_marks()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_side()

    def _fit_side(self) -> None:
        has_room = scale() == 1 or room_for(self) >= MIN_WIDTH_FOR_SIDE
        stack_if(self._joined, room_for(self) < MIN_WIDTH_BESIDE)
        self._side.setVisible(has_room and not self.player.isHidden())

    def _show_table(self, table: Table, columns: list[Column]) -> None:
        table.show_columns(columns)
        apply_scaled(table.setFixedHeight, table.header() + content.N_SOURCES * table.row_height)

    def _switch(self, tip: str, part: Part | None) -> QPushButton:
        """Returns the switch for a part of the open layer, by default the chosen head."""

        def set_on(is_on: bool) -> None:
            layer, head = self.store.shown.head
            site = layer, head if part is None else part
            self.store.masks.set(*site, None if is_on else self.store.masks.off_mode(site))

        switch = toggle("MLP" if part else tr("Head"), tip, set_on)
        switch.setProperty("small", True)
        apply_scaled(switch.setFixedWidth, 68 if part else 92)  # so that it stays under the pointer
        return switch

    def _choose(self, head: Head) -> None:
        self.store.set(replace(self.store.state, head=head).choosing(LayersChoices()))

    def _toggle(self, cell: Cell) -> None:
        assert self.stack.data
        layer, index = cell
        self.store.masks.toggle((layer, index if index < self.stack.data.n_heads else MLP))

    def _follow(self, head: Head) -> None:
        frame = self.store.frame
        if frame and frame.focus and self.stack.data:
            position = cast("LayersResult", frame.focus.view).own.position
            self.store.inspect(head, position, view=View.STEPS, second=None)


PANEL = LayersView
