"""The panel that draws “Why there?”."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.base import Freshness, Landmark
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import quoted
from headscope.explorer.registry import View
from headscope.explorer.views.sources import content
from headscope.explorer.views.sources.choices import INDUCTION, LONGEST_TRAIL, SourcesChoices, Visit
from headscope.language import Message, tr
from headscope.models.heads import Head, head_name
from headscope.models.tokenizers.base import Anchor
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import short
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import MenuButton, add_action, button, plain_caption
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.sources.compute import SourcesResult

TIP = Message("Click a head to ask the same of it. Right-click or M masks it.")
NOTE = Message("Click a head to ask the same of it. → is where it looked from that token.")
OFFERED = 12  # keys in a menu


class SourcesView(FindingView["SourcesResult"]):
    """Shows two lists: who wrote the query, and who wrote the key."""

    view = View.SOURCES

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context.store)
        self.finding = Finding(context, self.view, INDUCTION)
        self.back = button(tr("Back"), tr("Return to the head that you came from"), self._go_back)
        self.key = MenuButton(
            tr("Key"), tr("The key to explain. Right-click a token to choose any.")
        )
        self.versus = MenuButton(tr("Compared with"), tr("What the key's score is compared with"))
        self.lists = Table(tr("Who wrote the query"), TIP), Table(tr("Who wrote the key"), TIP)
        Landmark.WRITERS.mark(self.lists[1])
        self.note = Label(NOTE, "note")
        self._sides: tuple[content.WriterList, ...] = ()
        controls = row(self.back, self.key, self.versus, self.note)
        controls.setStretchFactor(self.note, 1)
        lists = row(*self.lists, spacing=16)
        layout = column(self.finding, lists, controls, self.finding.folded(), spacing=4)
        layout.setStretchFactor(lists, 1)
        self.setLayout(layout)
        for side, table in enumerate(self.lists):
            table.activated.connect(partial(self._follow, side))
            table.alternate.connect(partial(self._mask, side))
            table.hovered.connect(partial(table.show_marks, None))
        self.key.menu().aboutToShow.connect(self._list_keys)
        self.versus.menu().aboutToShow.connect(self._list_rivals)

    def show_state(self, state: State) -> None:
        trail = state.of(SourcesChoices).trail
        self.back.setEnabled(bool(trail))
        self.back.setText(
            tr("Back to {head}", head=head_name(trail[-1].head)) if trail else tr("Back")
        )

    def show_nothing(self, hint: str) -> None:
        self._sides = ()
        self.lists[0].hint = hint
        for table in self.lists:
            table.show_columns([])

    def show_result(self, frame: Frame, focus: Focus, why: SourcesResult) -> None:
        if not self.is_new(why):
            return
        self.finding.say(frame, content.said(frame, why))
        self._sides = both = content.sides(frame, why)
        for table, side in zip(self.lists, both, strict=True):
            table.show_columns(content.columns(frame, side, content.common_scale(both)))
        labels = frame.tokens.labels
        self.key.show_caption(tr("Key: {key}", key=quoted(labels[why.key])), widest=130)
        rival = tr("the others") if why.versus is None else quoted(labels[why.versus])
        self.versus.show_caption(tr("Against: {rival}", rival=rival), widest=150)

    def _head_at(self, side: int, line: int) -> Head | None:
        writer = next(iter(self._sides[side].listed[line:]), None)
        return writer if isinstance(writer, tuple) else None

    def _mask(self, side: int, line: int) -> None:
        if head := self._head_at(side, line):
            self.store.masks.toggle(head)

    def _follow(self, side: int, line: int) -> None:
        store = self.store
        state = self.store.state
        frame = None if self.freshness is Freshness.BEHIND else store.latest
        # False on the second click of a double click.
        current = frame and frame.state == store.shown
        if (head := self._head_at(side, line)) and current:
            choices = state.of(SourcesChoices)
            visit = Visit(state.head, state.pinned, state.second, choices.versus)
            there = replace(
                state, head=head, pinned=store.anchor(self._sides[side].token), second=None
            )
            store.set(
                there.choosing(SourcesChoices(trail=(*choices.trail, visit)[-LONGEST_TRAIL:]))
            )

    def _go_back(self) -> None:
        *trail, visit = self.store.state.of(SourcesChoices).trail
        there = replace(self.store.state, head=visit.head, pinned=visit.pinned, second=visit.second)
        self.store.set(there.choosing(SourcesChoices(visit.versus, tuple(trail))))

    def _list_keys(self) -> None:
        self._list(
            self.key, tr("The one that it favours"), lambda mark: self.store.update(second=mark)
        )

    def _list_rivals(self) -> None:
        choose = partial(self.store.choose, SourcesChoices)
        self._list(self.versus, tr("The mean of the other keys"), lambda mark: choose(versus=mark))

    def _list(
        self, owner: MenuButton, default: str, choose: Callable[[Anchor | None], None]
    ) -> None:
        menu = owner.menu()
        frame = self.store.latest
        menu.clear()
        add_action(menu, default, default, partial(choose, None))
        menu.addSeparator()
        if frame and (focus := frame.focus):
            weights = focus.head.attention[focus.position]
            seen = frame.scoring.seen(focus.position)
            for key in sorted((seen.start + np.argsort(-weights[seen])[:OFFERED]).tolist()):
                caption = (
                    f"{plain_caption(quoted(frame.tokens.labels[key]))}\t{short(weights[key])}"
                )
                add_action(
                    menu,
                    caption,
                    tr("Token {number}", number=key),
                    partial(choose, self.store.anchor(key)),
                )


PANEL = SourcesView
