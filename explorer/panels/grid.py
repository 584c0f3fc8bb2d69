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
from headscope.explorer.panels.words import as_words, divisor_text, estimate_words
from headscope.explorer.registry import Pane, View
from headscope.explorer.session.store import Store
from headscope.language import Message, tr
from headscope.models.core.scoring import Stage
from headscope.models.heads import head_name
from headscope.models.masks import OFF, Mode
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale, precise
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.grid import ZOOM_STEP, Grid
from headscope.widgets.charts.grid_figure import GridData, MaskedLinks
from headscope.widgets.controls.buttons import Choice, MenuButton, Segments, add_action, button
from headscope.widgets.controls.labels import Line

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

FEW = 10  # tokens; so small a grid needs no buttons to zoom
RIGHT_CLICK = Message("Right-click a cell to change its link.")
STAGES = (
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
PATTERNS = (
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
MEANINGS = {
    (Stage.RAW, Pattern.USED): "q·k",
    (Stage.SCALED, Pattern.USED): Message("scaled score"),
    (Stage.CAUSAL, Pattern.USED): Message("score, with the future hidden"),
    (Stage.SOFTMAX, Pattern.USED): Message("weight"),
    (Stage.SOFTMAX, Pattern.RULE): Message("rule's weight"),
    (Stage.SOFTMAX, Pattern.CHANGE): Message("change in weight"),
}


def why_no_grid(frame: Frame, focus: Focus) -> str:
    return frame.matters.why_none if frame.matters and focus.grid.pattern is Pattern.MATTERS else ""


def masked_links(frame: Frame, focus: Focus) -> MaskedLinks:
    links = frame.masks.links_of(frame.state.head)
    own = focus.grid.own

    def describe(link: tuple[int, int]) -> str:
        assert own is not None
        if links[link] is MUTE:
            return tr("You muted it: it passes on the head's mean value.")
        weight = precise(own[link])
        if links[link] == CUT:
            return tr("You cut it. The head's own weight is {weight}.", weight=weight)
        return tr("You hold it. The head's own weight is {weight}.", weight=weight)

    return MaskedLinks({link: value is MUTE for link, value in links.items()}, describe)


def grid_data(frame: Frame, focus: Focus) -> GridData:
    values, limit, stage, pattern, sight, _ = focus.grid
    can_drag = (stage, pattern) == (Stage.SOFTMAX, Pattern.USED) and not frame.subtracts
    can_drag = can_drag and frame.scoring.causal
    summary = frame.masks.summary(frame.state.head)
    is_signed = (
        stage is not Stage.SOFTMAX
        or pattern in (Pattern.CHANGE, Pattern.MATTERS)
        or frame.subtracts
    )
    mode = frame.masks.heads.get(frame.state.head)
    if (stage, pattern, mode) == (Stage.SOFTMAX, Pattern.USED, Mode.RULE):
        pattern = Pattern.RULE
    meaning = MEANINGS.get((stage, pattern))
    if meaning and frame.subtracts:
        meaning = tr("{meaning}, A less B", meaning=meaning)
    return GridData(
        labels=frame.tokens.labels,
        values=values,
        scale=Scale(limit, signed=is_signed),
        meaning=meaning or estimate_words(frame),
        sight=sight,
        unseen="−∞" if stage is Stage.CAUSAL and not frame.subtracts else "",
        badge=summary and tr("masked: {summary}", summary=summary),
        is_dimmed=mode in (*OFF, Mode.RULE),
        masked=masked_links(frame, focus),
        can_drag=can_drag,
    )


class HeadMenu(MenuButton):
    """A menu button that chooses a head, by layer."""

    def __init__(self, store: Store) -> None:
        super().__init__(tr("Head"), tr("Choose the head to show"))
        self._store = store
        self.setProperty("tight", True)
        self.menu().aboutToShow.connect(self._list_heads)
        store.changed.connect(
            lambda: self.show_caption(tr("Head {head}", head=head_name(store.shown.head)))
        )

    def _list_heads(self) -> None:
        menu = self.menu()
        opened = self._store.opened
        menu.clear()
        for old in menu.findChildren(QMenu):
            old.deleteLater()
        for layer in range(opened.config.n_layers if opened else 0):
            heads = menu.addMenu(tr("Layer {layer}", layer=layer))
            for head in ((layer, n) for n in range(opened.config.n_heads if opened else 0)):
                add_action(heads, head_name(head), "", partial(self._store.choose_head, head))


class GridPanel(Panel):
    """The panel with the chosen head's attention grid and its controls."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = Line(tr("Attention"), "title")
        self.grid = Grid()
        self.stages = Segments(STAGES)
        self.pattern = Choice(
            tr("Weights"), tr("Show other weights, or the scores before them"), PATTERNS
        )
        self.pattern.menu().addSeparator()
        for stage, caption, tip in STAGES[:-1]:
            choose = partial(store.update, grid=GridChoices(stage=stage))
            add_action(self.pattern.menu(), tr("Scores: {caption}", caption=caption), tip, choose)
        sized(self.heading.setMinimumWidth, 70)
        zoom = self.grid.zoom_by
        self.zoom_out = button("−", tr("Zoom out"), partial(zoom, 1 / ZOOM_STEP), tr("Zoom out"))
        self.zoom_in = button("+", tr("Zoom in"), partial(zoom, ZOOM_STEP), tr("Zoom in"))
        self.fit = button(tr("Fit"), tr("Show the whole grid"), partial(zoom, 0))
        for each in (self.fit, self.zoom_out, self.zoom_in):
            each.hide()
        self.grid.zoomed.connect(self.fit.setVisible)
        for each in (self.pattern, self.fit, self.zoom_out, self.zoom_in):
            each.setProperty("tight", True)
        self.head = HeadMenu(store)  # it stands in for the wall of heads, where that is not shown
        self.hint = Line(look="note")
        heading = row(
            self.head, self.heading, self.fit, self.pattern, self.zoom_out, self.zoom_in, spacing=4
        )
        self.fill(column(heading, self.stages, self.grid, self.hint, spacing=3))
        self.numbers = [self.grid]
        self.stages.chosen.connect(lambda stage: store.update(grid=GridChoices(stage=stage)))
        self.pattern.chosen.connect(lambda whose: store.update(grid=GridChoices(pattern=whose)))
        self.grid.clicked.connect(store.toggle_pin)
        self.grid.moved.connect(store.pin)
        self.grid.key_moved.connect(lambda key: store.update(second=store.anchor(key)))
        self.grid.hovered.connect(store.hover_token)
        self.grid.pasted.connect(partial(paste_table, store))
        connect_links(self.grid.links, store, self)
        store.previewed.connect(self.show_preview)

    def show_state(self, state: State) -> None:
        self.head.setVisible(Pane.HEADS not in state.view.panes)
        with_arithmetic = state.view is View.STEPS and Fold.ARITHMETIC in state.unfolded
        self.stages.setVisible(with_arithmetic or state.grid.stage is not Stage.SOFTMAX)
        self.stages.show_value(state.grid.stage)
        self._say_whose(state)
        if opened := self.store.opened:
            divisor = divisor_text(opened.config.scoring(state.head[0]))
            self.stages.buttons[Stage.SCALED].setText(f"÷ {divisor}")

    def _say_whose(self, state: State) -> None:
        frame = self.store.latest
        caption = ""
        if state.grid.pattern is Pattern.MATTERS:
            caption = tr("Matters")
        elif state.grid.pattern is Pattern.USED:
            ruled = frame and frame.masks.heads.get(state.head) is Mode.RULE
            whose = tr("Weights: rule's") if ruled else tr("Weights")
            caption = whose if state.grid.stage is Stage.SOFTMAX else tr("Scores")
        self.pattern.show_value(state.grid.pattern, caption)

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        is_estimate = focus.grid.pattern is Pattern.MATTERS
        if why := why_no_grid(frame, focus):
            self.blank(why)
        elif self.is_new(focus.grid, frame.tokens):
            data = grid_data(frame, focus)
            self.grid.show_grid(replace(data, labels=as_words(frame.tokens)))
            hint = tr("Drag or right-click a cell to change it.") if data.can_drag else RIGHT_CLICK
            hint = hint if frame.scoring.causal else tr("Every token sees all the others.")
            self.hint.setText(
                tr("Pink helps: {meaning}.", meaning=data.meaning) if is_estimate else hint
            )
            for each in (self.zoom_out, self.zoom_in):
                each.setVisible(len(frame.tokens) > FEW)
        self._say_whose(self.store.shown)
        unfitted = frame.state.grid.pattern is Pattern.RULE and not frame.rules
        subtracts = frame.subtracts and not is_estimate
        side = "A − B" if subtracts else tr("in B") if frame.state.shows_b else tr("in A")
        if Pane.HEADS in frame.state.view.panes:
            heading = tr("Attention") if frame.b is None else tr("Attention, {side}", side=side)
        else:
            heading = "" if frame.b is None else side
        self.heading.setText(tr("Own: no rule yet") if unfitted else heading)

    def show_nothing(self, hint: str) -> None:
        self.grid.hint = hint
        self.hint.setText("")
        self.heading.setText(tr("Attention") if self.head.isHidden() else "")
        self.grid.show_grid(None)

    def show_marks(self) -> None:
        self.grid.show_marks(self.selection)
