"""The panel that draws “Why this word?”."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from headscope.explorer.document.masks import MUTE, MaskEntry
from headscope.explorer.document.state import WORK, Fold, Side
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.answer import content
from headscope.explorer.views.answer.choices import MOST, ONE_LINK, AnswerChoices
from headscope.language import Message, tr
from headscope.models.heads import Link
from headscope.widgets.base.layout import boxed, column, row, rule
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.arrows import Arrows
from headscope.widgets.charts.curves import Curves
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import Segments, button, slider
from headscope.widgets.controls.labels import Label, Line, Plain

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.answer.compute import AnswerResult

SIDES = (
    (False, Message("For it"), Message("The links that the answer needs")),
    (True, Message("Against it"), Message("The links that hold the answer back")),
)
HINT = Message("An arrow carries a word's value to the word that looks at it. Click one.")
MUTING = Message("A muted link keeps its weight, but passes on only its head's mean value.")


class AnswerView(FindingView["AnswerResult"]):
    """Shows the links as arrows and as a list, with the control beside them."""

    view = View.ANSWER

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self.links: tuple[Link, ...] = ()
        self._chosen: Link | None = None
        self.finding = Finding(context, self.view, ONE_LINK)
        self.arrows = Arrows()
        self.table = Table(
            tr("The links"), tr("Click a link. Right-click or M mutes it."), 2, content.ROW
        )
        self.curves = Curves(
            tr("The control"), tr("Drag, or use the arrow keys, to choose how many links.")
        )
        self.words = Label(lines=2)
        self.sides = Segments(SIDES)
        self.count = Line()
        self.caveat = Label(look="note")
        self.slider = slider(tr("Links"), tr("How many links to draw"), self._draw)
        self.slider.setRange(1, MOST)
        tip = tr(
            "Add these to your masks, to see in Write what the model does then. {muting}",
            muting=MUTING,
        )
        self.mute_all = button(tr("Mute these"), tip, lambda: self._mute(*self.links))
        self.offers = (
            button(tr("Its numbers"), tr("Follow this link step by step"), self._open_numbers),
            button(
                tr("Why there?"),
                tr("Ask who made it look there"),
                partial(store.update, view=View.SOURCES),
            ),
            button(tr("Mute it"), MUTING, lambda: self._mute(*filter(None, [self._chosen]))),
        )
        Landmark.LINKS.mark(self.table)
        self._lay_out()
        for widget, chosen in (
            (self.arrows, self.arrows.chosen),
            (self.table, self.table.activated),
        ):
            chosen.connect(self._choose)
            widget.alternate.connect(lambda n: self._mute(*self.links[n : n + 1]))
            widget.hovered.connect(self._mark)
        self.curves.chosen.connect(lambda n: self._draw(max(n, 1)))
        self.sides.chosen.connect(lambda against: store.choose(AnswerChoices, against=against))

    def _lay_out(self) -> None:
        self.finding.headline.setProperty("look", "headline")
        for each in self.offers:
            each.setProperty("small", True)
        sized(self.count.setFixedWidth, 20)
        sized(self.slider.setFixedWidth, 130)
        sized(self.curves.setFixedHeight, 150)
        controls = row(
            self.sides, Plain(tr("Links")), self.slider, self.count, self.mute_all, self.caveat
        )
        controls.setStretchFactor(self.caveat, 1)
        about = row(self.words, *self.offers)
        about.setStretchFactor(self.words, 1)
        picture = column(self.finding, self.arrows, about, controls, spacing=4)
        picture.setStretchFactor(self.arrows, 1)
        beside = column(
            Plain(tr("Each link, muted alone"), "title"),
            self.table,
            rule(),
            Plain(tr("The chance, as more links are muted"), "title"),
            self.curves,
        )
        beside.setStretchFactor(self.table, 1)
        sized((aside := boxed(beside)).setFixedWidth, 330)
        self.setLayout(row(picture, aside, spacing=16))

    def show_state(self, state: State) -> None:
        choices = state.of(AnswerChoices)
        frame = self.store.frame
        self.sides.show_value(choices.against)
        if frame and frame.state.view is self.view is state.view:
            is_other = choices.against != content.is_against(frame)
            if is_other or state.differences(frame.state) & set(WORK):
                self.blank("")  # the links must not outlive their question

    def show_nothing(self, hint: str) -> None:
        self.links = ()
        self._chosen = None
        self.arrows.hint = hint
        self.arrows.show_arrows(None)
        self.table.show_columns([])
        self.curves.show_curves(None)
        self.words.setText("")
        self._show_controls()

    def show_result(self, frame: Frame, focus: Focus, result: AnswerResult) -> None:
        self.links = content.drawn(frame, result)
        self._chosen = result.chosen if result.chosen in self.links else None
        self.finding.say(frame, content.said(frame, result))
        self.arrows.show_arrows(content.arrows(frame, result))
        self.table.show_columns(content.columns(frame, result))
        self.curves.show_curves(content.curves(frame, result))
        self.words.setText(
            content.meaning_words(frame, result) if self._chosen else HINT if self.links else ""
        )
        caveat = content.CAVEAT_AGAINST if content.is_against(frame) else content.CAVEAT
        self.caveat.setText(caveat if frame.opened.about.trained else UNTRAINED)
        self._show_controls()
        self._mark(None)

    def _show_controls(self) -> None:
        self.slider.setValue(
            self.store.shown.of(AnswerChoices).count or len(self.links) or content.USUAL
        )
        self.count.setText(str(len(self.links)) if self.links else "")
        self.mute_all.setEnabled(bool(self.links))
        for each in self.offers:
            each.setVisible(self._chosen is not None)

    def _mark(self, hovered: int | None) -> None:
        marked = self.links.index(self._chosen) if self._chosen else None
        if marked is not None and marked != self.table.marked:
            self.table.reveal_row(marked)
        self.arrows.show_marks(marked, hovered)
        self.table.show_marks(marked, hovered)

    def _draw(self, count: int) -> None:
        self.store.choose(AnswerChoices, count=count)

    def _choose(self, number: int) -> None:
        (layer, head, *tokens) = self.links[number]
        store = self.store
        with store.masks.reporting():
            pinned, second = store.masks.anchors(tokens, in_a=True)
            side = Side.A if store.state.shows_b else store.state.side
            store.update(head=(layer, head), pinned=pinned, second=second, side=side)

    def _open_numbers(self) -> None:
        self.store.set(replace(self.store.state, view=View.STEPS).unfolding(Fold.ARITHMETIC))

    def _mute(self, *links: Link) -> None:
        editor = self.store.masks

        def entry(layer: int, head: int, query: int, key: int) -> MaskEntry:
            tokens, keys = (editor.anchors([n], in_a=True) for n in (query, key))
            return MaskEntry((layer, layer), head, MUTE, tokens, keys)

        with editor.reporting():
            editor.add(*(entry(*link) for link in links))


PANEL = AnswerView
