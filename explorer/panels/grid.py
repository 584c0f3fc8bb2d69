"""The attention grid, at each stage from raw scores to weights."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu

from headscope.explorer.document.masks import CUT, MUTE
from headscope.explorer.document.state import Fold, GridChoices, Pattern
from headscope.explorer.panels.base import Panel
from headscope.explorer.panels.mask_menus import connect_links, paste_table
from headscope.explorer.panels.words import as_words, divisor_text, estimate_name, short_head_name
from headscope.explorer.registry import Pane, View
from headscope.explorer.session.store import Store
from headscope.language import Message, tr
from headscope.models.core.scoring import Stage
from headscope.models.masks import OFF, Mode
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale, format_precise
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.grid import ZOOM_STEP, Grid
from headscope.widgets.charts.grid_figure import GridData, MaskedLinks
from headscope.widgets.controls.buttons import Choice, MenuButton, Segments, add_action, button
from headscope.widgets.controls.labels import ElidedLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

MAX_TOKENS_WITHOUT_ZOOM = 10  # so small a grid needs no buttons to zoom
RIGHT_CLICK_HINT = Message("Right-click a cell to change its link.")
STAGE_OPTIONS = (
    (Stage.RAW, "q·k", Message("The dot product of every query with every key")),
    (
        Stage.SCALED,
        "÷ √d",
        Message("The scores, scaled down: in most models by the square root of the keys' width"),
    ),
    (
        Stage.CAUSAL,
        Message("hide future"),
        Message(
            "A token sees only itself and earlier tokens: the rest become −∞. Books call this the "
            "causal mask."
        ),
    ),
    (Stage.SOFTMAX, Message("softmax"), Message("Each row becomes weights that sum to 1")),
)
PATTERN_OPTIONS = (
    (
        Pattern.USED,
        Message("In use"),
        Message("The weights that the head used: its own, or its rule's if so masked"),
    ),
    (Pattern.RULE, Message("Rule"), Message("The weights that the head's rule gives")),
    (Pattern.CHANGE, Message("Change"), Message("The weights with the masks, minus those without")),
    (
        Pattern.MATTERS,
        Message("Matters"),
        Message("An estimate of how much each link helps the answer, or harms it"),
    ),
)
VALUE_NAMES = {
    (Stage.RAW, Pattern.USED): "q·k",
    (Stage.SCALED, Pattern.USED): Message("scaled score"),
    (Stage.CAUSAL, Pattern.USED): Message("score, with the future hidden"),
    (Stage.SOFTMAX, Pattern.USED): Message("weight"),
    (Stage.SOFTMAX, Pattern.RULE): Message("rule's weight"),
    (Stage.SOFTMAX, Pattern.CHANGE): Message("change in weight"),
}


def why_no_grid(frame: Frame, focus: Focus) -> str:
    """Returns the reason why the grid has no numbers, or "" if it has some."""
    if frame.link_effects and focus.grid.pattern is Pattern.MATTERS:
        return frame.link_effects.why_none
    return ""


def masked_links(frame: Frame, focus: Focus) -> MaskedLinks:
    """Returns the chosen head's masked links, with a function that gives their tooltips."""
    links = frame.masks.links_of(frame.state.head)
    unmasked_weights = focus.grid.own

    def describe(link: tuple[int, int]) -> str:
        assert unmasked_weights is not None
        if links[link] is MUTE:
            return tr("You muted it: it passes on the head's mean value.")
        weight = format_precise(unmasked_weights[link])
        if links[link] == CUT:
            return tr("You gave it no weight. The head's own weight is {weight}.", weight=weight)
        return tr("You hold it. The head's own weight is {weight}.", weight=weight)

    return MaskedLinks({link: value is MUTE for link, value in links.items()}, describe)


def grid_data(frame: Frame, focus: Focus) -> GridData:
    grid = focus.grid
    shows_used_weights = grid.stage is Stage.SOFTMAX and grid.pattern is Pattern.USED
    is_signed = (
        grid.stage is not Stage.SOFTMAX
        or grid.pattern in (Pattern.CHANGE, Pattern.MATTERS)
        or frame.subtracts
    )
    mode = frame.masks.heads.get(frame.state.head)
    pattern = Pattern.RULE if shows_used_weights and mode == Mode.RULE else grid.pattern
    value_name = VALUE_NAMES.get((grid.stage, pattern))
    if value_name and frame.subtracts:
        value_name = tr("{meaning}, A less B", meaning=value_name)
    mask_summary = frame.masks.summary(frame.state.head)
    return GridData(
        labels=frame.tokens.labels,
        values=grid.values,
        scale=Scale(grid.limit, signed=is_signed),
        meaning=value_name or estimate_name(frame),
        visibility=grid.visibility,
        hidden_styles="−∞" if grid.stage is Stage.CAUSAL and not frame.subtracts else "",
        badge=tr("masked: {summary}", summary=mask_summary) if mask_summary else "",
        is_dimmed=mode in (*OFF, Mode.RULE),
        masked=masked_links(frame, focus),
        can_drag=shows_used_weights and not frame.subtracts and frame.scoring.causal,
    )


class HeadMenu(MenuButton):
    """A menu button that chooses a head, by layer."""

    def __init__(self, store: Store) -> None:
        super().__init__(tr("Head"), tr("Choose the head to show"))
        self._store = store
        self.setProperty("tight", True)
        self.menu().aboutToShow.connect(self._list_heads)
        store.changed.connect(lambda: self.show_caption(short_head_name(store.shown.head)))

    def _list_heads(self) -> None:
        menu = self.menu()
        model_info = self._store.model_info
        menu.clear()
        for old_submenu in menu.findChildren(QMenu):
            old_submenu.deleteLater()
        if not model_info:
            return
        for layer in range(model_info.config.n_layers):
            submenu = menu.addMenu(tr("Layer {layer}", layer=layer))
            for head_index in range(model_info.config.n_heads):
                head = (layer, head_index)
                add_action(
                    submenu, short_head_name(head), "", partial(self._store.choose_head, head)
                )


class GridPanel(Panel):
    """The panel with the chosen head's attention grid and its controls."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = ElidedLabel(tr("Attention"), "title")
        self.grid = Grid()
        self.stages = Segments(STAGE_OPTIONS)
        self.pattern = Choice(
            tr("Weights"), tr("Show other weights, or the scores before them"), PATTERN_OPTIONS
        )
        self.pattern.menu().addSeparator()
        for stage, caption, tip in STAGE_OPTIONS[:-1]:  # the stages before the softmax
            choose = partial(store.update, grid=GridChoices(stage=stage))
            add_action(self.pattern.menu(), tr("Scores: {caption}", caption=caption), tip, choose)
        apply_scaled(self.heading.setMinimumWidth, 70)
        zoom = self.grid.zoom_by
        self.zoom_out = button("−", tr("Zoom out"), partial(zoom, 1 / ZOOM_STEP), tr("Zoom out"))
        self.zoom_in = button("+", tr("Zoom in"), partial(zoom, ZOOM_STEP), tr("Zoom in"))
        self.fit = button(tr("Fit"), tr("Show the whole grid"), partial(zoom, 0))
        for widget in (self.fit, self.zoom_out, self.zoom_in):
            widget.hide()
        self.grid.zoomed.connect(self.fit.setVisible)
        for widget in (self.pattern, self.fit, self.zoom_out, self.zoom_in):
            widget.setProperty("tight", True)
        self.head = HeadMenu(store)  # it stands in for the wall of heads, where that is not shown
        self.hint = ElidedLabel(look="note")
        heading = row(
            self.head, self.heading, self.fit, self.zoom_out, self.zoom_in, self.pattern, spacing=4
        )
        self.fill(column(heading, self.stages, self.grid, self.hint, spacing=3))
        self.numbers = [self.grid]
        self.stages.chosen.connect(lambda stage: store.update(grid=GridChoices(stage=stage)))
        self.pattern.chosen.connect(lambda pattern: store.update(grid=GridChoices(pattern=pattern)))
        self.grid.clicked.connect(store.toggle_pin)
        self.grid.moved.connect(store.pin)
        self.grid.key_moved.connect(lambda key: store.update(second=store.anchor(key)))
        self.grid.hovered.connect(store.hover_token)
        self.grid.pasted.connect(partial(paste_table, store))
        connect_links(self.grid.links, store, self)
        store.previewed.connect(self.show_preview)

    def show_state(self, state: State) -> None:
        self.head.setVisible(Pane.HEADS not in state.view.panes)
        shows_arithmetic = state.view is View.STEPS and Fold.ARITHMETIC in state.unfolded
        self.stages.setVisible(shows_arithmetic or state.grid.stage is not Stage.SOFTMAX)
        self.stages.show_value(state.grid.stage)
        self._show_pattern_caption(state)
        if model_info := self.store.model_info:
            layer, _ = state.head
            divisor = divisor_text(model_info.config.scoring(layer))
            self.stages.buttons[Stage.SCALED].setText(f"÷ {divisor}")

    def _show_pattern_caption(self, state: State) -> None:
        frame = self.store.latest
        caption = ""
        if state.grid.pattern is Pattern.MATTERS:
            caption = tr("Matters")
        elif state.grid.pattern is Pattern.USED:
            if state.grid.stage is not Stage.SOFTMAX:
                caption = tr("Scores")
            elif frame and frame.masks.heads.get(state.head) is Mode.RULE:
                caption = tr("Weights: rule's")
            else:
                caption = tr("Weights")
        self.pattern.show_value(state.grid.pattern, caption)

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        if reason := why_no_grid(frame, focus):
            self.blank(reason)
        elif self.is_new(focus.grid, frame.tokens):
            data = grid_data(frame, focus)
            self.grid.show_grid(replace(data, labels=as_words(frame.tokens)))
            self.hint.setText(_hint_text(frame, focus, data))
            for widget in (self.zoom_out, self.zoom_in):
                widget.setVisible(len(frame.tokens) > MAX_TOKENS_WITHOUT_ZOOM)
        self._show_pattern_caption(self.store.shown)
        self.heading.setText(_heading_text(frame, focus))

    def show_nothing(self, hint: str) -> None:
        self.grid.hint = hint
        self.hint.setText("")
        self.heading.setText(tr("Attention") if self.head.isHidden() else "")
        self.grid.show_grid(None)

    def show_marks(self) -> None:
        self.grid.show_marks(self.selection)


def _hint_text(frame: Frame, focus: Focus, data: GridData) -> str:
    if focus.grid.pattern is Pattern.MATTERS:
        return tr("Pink helps: {meaning}.", meaning=data.meaning)
    if not frame.scoring.causal:
        return tr("Every token sees all the others.")
    return tr("Drag or right-click a cell to change it.") if data.can_drag else RIGHT_CLICK_HINT


def _heading_text(frame: Frame, focus: Focus) -> str:
    if frame.state.grid.pattern is Pattern.RULE and not frame.rules:
        return tr("Own: no rule yet")
    has_head_menu = Pane.HEADS not in frame.state.view.panes  # that menu replaces “Attention”
    if frame.b is None:
        return "" if has_head_menu else tr("Attention")
    if frame.subtracts and focus.grid.pattern is not Pattern.MATTERS:
        side = "A − B"
    elif frame.state.shows_b:
        side = tr("in B")
    else:
        side = tr("in A")
    return side if has_head_menu else tr("Attention, {side}", side=side)
