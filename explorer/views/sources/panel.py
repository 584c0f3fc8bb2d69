"""The panel that draws “Why there?”."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.base import Freshness
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import quoted, short_head_name
from headscope.explorer.registry import View
from headscope.explorer.views.sources import content
from headscope.explorer.views.sources.choices import (
    INDUCTION,
    MAX_TRAIL_LENGTH,
    SourcesChoices,
    Visit,
)
from headscope.language import Message, tr
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Anchor
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import format_short
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import MenuButton, add_action, button, plain_caption
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.sources.compute import SourcesResult

TIP = Message("Click a head to ask the same of it. Right-click or M switches it off.")
NOTE = Message("Click a head to ask the same of it. → is where it looked from that token.")
MAX_MENU_KEYS = 12


class SourcesView(FindingView["SourcesResult"]):
    """Shows two lists: the parts that wrote the query, and those that wrote the key."""

    view = View.SOURCES

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context.store)
        self.finding = Finding(context, self.view, INDUCTION)
        self.back = button(tr("Back"), tr("Return to the head that you came from"), self._go_back)
        self.key_button = MenuButton(
            tr("Key"), tr("The key to explain. Right-click a token to choose any.")
        )
        self.versus = MenuButton(tr("Compared with"), tr("What the key's score is compared with"))
        n_rows = content.MAX_LISTED_WRITERS + 1
        query_table = Table(tr("Who wrote the query"), TIP, n_rows)
        key_table = Table(tr("Who wrote the key"), TIP, n_rows)
        self.lists = (query_table, key_table)
        self.note = Label(NOTE, "note")
        self._writer_lists: tuple[content.WriterList, ...] = ()
        controls = row(self.back, self.key_button, self.versus, self.note)
        controls.setStretchFactor(self.note, 1)
        lists = row(*self.lists, spacing=16)
        layout = column(self.finding, lists, controls, self.finding.folded(), spacing=4)
        layout.setStretchFactor(lists, 1)
        self.setLayout(layout)
        for side, table in enumerate(self.lists):
            table.activated.connect(partial(self._follow_head, side))
            table.alternate.connect(partial(self._toggle_mask, side))
            table.hovered.connect(partial(table.show_marks, None))
        self.key_button.menu().aboutToShow.connect(self._fill_key_menu)
        self.versus.menu().aboutToShow.connect(self._fill_versus_menu)

    def show_state(self, state: State) -> None:
        trail = state.of(SourcesChoices).trail
        self.back.setEnabled(bool(trail))
        self.back.setText(
            tr("Back to {head}", head=short_head_name(trail[-1].head)) if trail else tr("Back")
        )

    def show_nothing(self, hint: str) -> None:
        self._writer_lists = ()
        self.lists[0].hint = hint
        for table in self.lists:
            table.show_columns([])

    def show_result(self, frame: Frame, focus: Focus, result: SourcesResult) -> None:
        if not self.is_new(result):
            return
        self.finding.show_statement(frame, content.statement(frame, result))
        both_sides = content.writer_lists(frame, result)
        self._writer_lists = both_sides
        for table, side in zip(self.lists, both_sides, strict=True):
            table.show_columns(content.columns(frame, side, content.common_scale(both_sides)))
        labels = frame.tokens.labels
        self.key_button.show_caption(tr("Key: {key}", key=quoted(labels[result.key])), widest=130)
        rival = tr("the others") if result.versus is None else quoted(labels[result.versus])
        self.versus.show_caption(tr("Against: {rival}", rival=rival), widest=150)

    def _head_at(self, side: int, index: int) -> Head | None:
        """Returns the head in a row of a list, or None if the row has something else."""
        writers = self._writer_lists[side].top_writers
        writer = writers[index] if index < len(writers) else None
        return writer if isinstance(writer, tuple) else None

    def _toggle_mask(self, side: int, index: int) -> None:
        if head := self._head_at(side, index):
            self.store.masks.toggle(head)

    def _follow_head(self, side: int, index: int) -> None:
        """Asks the same question of a listed head, and adds the current one to the trail."""
        store = self.store
        state = store.state
        frame = None if self.freshness is Freshness.BEHIND else store.latest
        # The frame is out of date on the second click of a double click.
        is_current = frame and frame.state == store.shown
        head = self._head_at(side, index)
        if head and is_current:
            choices = state.of(SourcesChoices)
            visit = Visit(state.head, state.pinned, state.second, choices.versus)
            trail = (*choices.trail, visit)[-MAX_TRAIL_LENGTH:]
            pinned = store.anchor(self._writer_lists[side].position)
            new_state = replace(state, head=head, pinned=pinned, second=None)
            store.set(new_state.choosing(SourcesChoices(trail=trail)))

    def _go_back(self) -> None:
        *trail, visit = self.store.state.of(SourcesChoices).trail
        new_state = replace(
            self.store.state, head=visit.head, pinned=visit.pinned, second=visit.second
        )
        self.store.set(new_state.choosing(SourcesChoices(visit.versus, tuple(trail))))

    def _fill_key_menu(self) -> None:
        self._fill_menu(
            self.key_button,
            tr("The one that it favours"),
            lambda mark: self.store.update(second=mark),
        )

    def _fill_versus_menu(self) -> None:
        choose = partial(self.store.choose, SourcesChoices)
        self._fill_menu(
            self.versus, tr("The mean of the other keys"), lambda mark: choose(versus=mark)
        )

    def _fill_menu(
        self, menu_button: MenuButton, default: str, choose: Callable[[Anchor | None], None]
    ) -> None:
        """Fills a button's menu with a default choice and the chosen token's strongest keys."""
        menu = menu_button.menu()
        frame = self.store.latest
        menu.clear()
        add_action(menu, default, default, partial(choose, None))
        menu.addSeparator()
        if frame and (focus := frame.focus):
            weights = focus.head.attention[focus.position]
            keys = np.array(frame.scoring.visible_keys(focus.position))
            strongest = keys[np.argsort(-weights[keys])[:MAX_MENU_KEYS]]
            for key in sorted(strongest.tolist()):
                label = plain_caption(quoted(frame.tokens.labels[key]))
                caption = f"{label}\t{format_short(weights[key])}"
                add_action(
                    menu,
                    caption,
                    tr("Token {number}", number=key),
                    partial(choose, self.store.anchor(key)),
                )


PANEL = SourcesView
