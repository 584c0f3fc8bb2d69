"""The panel that draws “Why this word?”."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QResizeEvent

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.masks import MUTE, MaskEntry
from headscope.explorer.document.state import WORK, Side
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.link_table import LinkTableView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.answer import content
from headscope.explorer.views.answer.choices import MAX_LINKS, ONE_LINK, AnswerChoices
from headscope.explorer.views.steps.choices import StepsChoices, with_fold
from headscope.language import Message, tr
from headscope.models.heads import Link
from headscope.widgets.base.layout import column, row, separator_line, widget_with
from headscope.widgets.base.sizes import apply_scaled, room_for
from headscope.widgets.charts.arrows import Arrows
from headscope.widgets.charts.curves import Curves
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import Segments, button, slider
from headscope.widgets.controls.labels import ElidedLabel, Label, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.answer.compute import AnswerResult

SIDES = (
    (False, Message("For it"), Message("The links that the answer needs")),
    (True, Message("Against it"), Message("The links that hold the answer back")),
)
MIN_WIDTH_FOR_SIDE = 950  # of the window; in large type, the room goes to the arrows
HINT = Message("Click an arrow. It is a link, which carries a word's value, unless you mute it.")
MUTING_TIP = Message("A muted link keeps its weight, but passes on only its head's mean value.")


class AnswerView(FindingView["AnswerResult"]):
    """Shows the links as arrows and as a list, beside a plot that compares them with a control."""

    view = View.ANSWER

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.links: tuple[Link, ...] = ()
        self._chosen_link: Link | None = None
        self.finding = Finding(context, self.view, ONE_LINK)
        self.arrows = Arrows()
        self.table = Table(
            tr("The links"), tr("Click a link. Right-click or M mutes it."), 2, content.ROW_HEIGHT
        )
        self.curves = Curves(
            tr("The control"), tr("Drag, or use the arrow keys, to choose how many links.")
        )
        self.words = Label(lines=2)
        self.link_words = LinkTableView(context, self._set_typed_words, is_narrow=True)
        self.sides = Segments(SIDES)
        self.count_label = ElidedLabel()
        self.caveat = Label(look="note")
        self.slider = slider(tr("Links"), tr("How many links to draw"), self._set_link_count)
        self.slider.setRange(1, MAX_LINKS)
        tip = tr(
            "Add these to your masks, to see in Write what the model does then. {muting}",
            muting=MUTING_TIP,
        )
        self.mute_all = button(tr("Mute these"), tip, lambda: self._mute(*self.links))
        self.offers = (
            button(tr("Its numbers"), tr("Follow this link step by step"), self._open_steps),
            button(
                tr("Why there?"),
                tr("Ask who made it look there"),
                partial(store.update, view=View.SOURCES),
            ),
            button(tr("Mute it"), MUTING_TIP, self._mute_chosen_link),
        )
        Landmark.LINKS.mark(self.table)
        self._lay_out()
        self.arrows.chosen.connect(self._choose_link)
        self.table.activated.connect(self._choose_link)
        for widget in (self.arrows, self.table):
            widget.alternate.connect(self._mute_link_at)
            widget.hovered.connect(self._show_link_marks)
        self.curves.chosen.connect(lambda count: self._set_link_count(max(count, 1)))
        self.sides.chosen.connect(lambda against: store.choose(AnswerChoices, against=against))

    def _lay_out(self) -> None:
        self.finding.headline.setProperty("look", "headline")
        for link_button in self.offers:
            link_button.setProperty("small", True)
        apply_scaled(self.count_label.setFixedWidth, 20)
        apply_scaled(self.slider.setFixedWidth, 130)
        apply_scaled(self.curves.setFixedHeight, 150)
        controls = row(
            self.sides,
            PlainLabel(tr("Links")),
            self.slider,
            self.count_label,
            self.mute_all,
            self.caveat,
        )
        controls.setStretchFactor(self.caveat, 1)
        description_row = row(self.words, *self.offers)
        description_row.setStretchFactor(self.words, 1)
        main_column = column(self.finding, self.arrows, description_row, controls, spacing=4)
        main_column.setStretchFactor(self.arrows, 1)
        title = PlainLabel(content.CURVES_TITLE, "title")
        self._control = widget_with(column(title, self.curves))
        side_column = column(
            PlainLabel(content.LIST_TITLE, "title"),
            self.table,
            separator_line(),
            self._control,
            self.link_words,
        )
        side_column.setStretchFactor(self.table, 1)
        self._side = widget_with(side_column)
        apply_scaled(self._side.setFixedWidth, 370)
        self.setLayout(row(main_column, self._side, spacing=16))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._side.setVisible(room_for(self) >= MIN_WIDTH_FOR_SIDE)

    def show_state(self, state: State) -> None:
        choices = state.of(AnswerChoices)
        frame = self.store.frame
        self.sides.show_value(choices.against)
        self.link_words.show_typed(state.of(StepsChoices).words)
        if frame and frame.state.view is self.view is state.view:
            has_switched_side = choices.against != content.is_against(frame)
            if has_switched_side or state.differences(frame.state) & set(WORK):
                self.blank("")  # the links must not outlive their question

    def show_nothing(self, hint: str) -> None:
        self.links = ()
        self._chosen_link = None
        self.arrows.hint = hint
        self.arrows.show_arrows(None)
        self.table.show_columns([])
        self.curves.show_curves(None)
        self.words.setText("")
        self._show_controls()

    def show_result(self, frame: Frame, focus: Focus, result: AnswerResult) -> None:
        self.links = content.drawn_links(frame, result)
        self._chosen_link = result.chosen_link if result.chosen_link in self.links else None
        self.finding.show_statement(frame, content.statement(frame, result))
        self.arrows.show_arrows(content.arrows_data(frame, result))
        self.table.show_columns(content.columns(frame, result))
        self.curves.show_curves(content.curves_data(frame, result))
        if self._chosen_link and result.table:
            self.words.setText(content.chosen_link_description(frame, self._chosen_link))
            self.link_words.show_table(frame, result.table)
        else:
            self.words.setText(HINT if self.links else "")
        caveat = content.CAVEAT_AGAINST if content.is_against(frame) else content.CAVEAT
        self.caveat.setText(caveat if frame.model_info.metadata.trained else UNTRAINED)
        self._show_controls()
        self._show_link_marks(None)

    def _show_controls(self) -> None:
        self.slider.setValue(
            self.store.shown.of(AnswerChoices).count
            or len(self.links)
            or content.DEFAULT_LINK_COUNT
        )
        self.count_label.setText(str(len(self.links)) if self.links else "")
        self.mute_all.setEnabled(bool(self.links))
        for link_button in self.offers:
            link_button.setVisible(self._chosen_link is not None)
        self._control.setVisible(self._chosen_link is None)
        self.link_words.setVisible(self._chosen_link is not None)

    def _show_link_marks(self, hovered: int | None) -> None:
        marked = self.links.index(self._chosen_link) if self._chosen_link else None
        if marked is not None and marked != self.table.marked:
            self.table.reveal_row(marked)
        self.arrows.show_marks(marked, hovered)
        self.table.show_marks(marked, hovered)

    def _set_link_count(self, count: int) -> None:
        self.store.choose(AnswerChoices, count=count)

    def _choose_link(self, index: int) -> None:
        layer, head, query, key = self.links[index]
        store = self.store
        if self.links[index] == self._chosen_link:  # a second click lets go of it
            store.update(second=None)
            return
        with store.reporting_errors():
            pinned, second = store.masks.anchors([query, key], in_a=True)
            side = Side.A if store.state.shows_b else store.state.side
            store.update(head=(layer, head), pinned=pinned, second=second, side=side)

    def _set_typed_words(self, words: str) -> None:
        self.store.choose(StepsChoices, UndoLabel.QUESTION, words=words)

    def _open_steps(self) -> None:
        self.store.set(with_fold(self.store.state, None))

    def _mute_chosen_link(self) -> None:
        links = [self._chosen_link] if self._chosen_link else []
        self._mute(*links)

    def _mute_link_at(self, index: int) -> None:
        self._mute(*self.links[index : index + 1])  # nothing, if the list has become shorter

    def _mute(self, *links: Link) -> None:
        editor = self.store.masks

        def entry(layer: int, head: int, query: int, key: int) -> MaskEntry:
            queries = editor.anchors([query], in_a=True)
            keys = editor.anchors([key], in_a=True)
            return MaskEntry((layer, layer), head, MUTE, queries, keys)

        with self.store.reporting_errors():
            editor.add(*(entry(*link) for link in links))


PANEL = AnswerView
