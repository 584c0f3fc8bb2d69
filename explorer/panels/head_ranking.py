"""The list of the heads that Find has found, the best first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.document.state import Show
from headscope.explorer.panels.passages import chances, passage_quote, try_passage
from headscope.explorer.panels.words import head_words, short_head_name
from headscope.explorer.session.store import Store
from headscope.language import capitalised, tr, translated
from headscope.widgets.base.scales import format_signed, whole_percent
from headscope.widgets.base.theme import Face
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.quotes import Quotes
from headscope.widgets.charts.table import Table
from headscope.widgets.charts.wall_figure import Tiles

if TYPE_CHECKING:
    from headscope.explorer.compute.wall import WallArrays
    from headscope.explorer.panels.wall_content import WallContent
    from headscope.models.analysis.passages.by_word import WordMatch
    from headscope.models.heads import Head

ROW_HEIGHT = 17
NAME_WIDTH = 50


class HeadRanking(Table):
    """A click on a row chooses its head. If the row quotes a passage, it opens that too."""

    def __init__(self, store: Store) -> None:
        super().__init__(tr("The heads that were found"), tr("Click a head."), 3, ROW_HEIGHT)
        self._store = store
        self.heads: tuple[Head, ...] = ()
        self._matches: tuple[WordMatch, ...] = ()
        self.activated.connect(self._choose)
        self.hovered.connect(lambda row: store.hover_head(None if row is None else self.heads[row]))

    def clear(self, hint: str = "") -> None:
        self.heads = ()
        self._matches = ()
        self.hint = hint
        self.show_columns([])

    def show_heads(self, content: WallContent, arrays: WallArrays) -> None:
        if not (content.ranked and isinstance(content.tiles, Tiles)):
            self.clear(content.why_unranked)
            return
        self.heads = content.ranked
        by_head = {match.head: match for match in arrays.matches}
        self._matches = tuple(by_head[head] for head in self.heads if head in by_head)
        names = Texts(
            [short_head_name(head) for head in self.heads],
            tips=[self._tip(index) for index in range(len(self.heads))],
            face=Face.SMALL,
            title=capitalised(content.meaning),
            width=NAME_WIDTH,
            runs_on=1000,
        )
        details: list[Column]
        if self._matches:
            details = [Quotes([passage_quote(match.passage) for match in self._matches], share=1)]
        else:
            values = np.array([content.tiles.values[head] for head in self.heads], np.float32)
            format_value = format_signed if arrays.show is Show.COPYING else whole_percent
            details = [
                Bars(values, content.meaning, content.tiles.scale, ink="attention", share=1),
                Numbers(values, content.meaning, format_value, width=40),
            ]
        self.show_columns([names, *details])
        self.mark_chosen()

    def mark_chosen(self) -> None:
        """Marks the rows of the chosen head and of the one under the mouse."""
        rows = {head: row for row, head in enumerate(self.heads)}
        hovered = self._store.hovered_head
        self.show_marks(rows.get(self._store.shown.head), rows.get(hovered) if hovered else None)

    def _tip(self, row: int) -> str:
        name = capitalised(head_words(self.heads[row]))
        if not self._matches:
            return name
        _, passage, is_written = self._matches[row]
        role = tr("It changes that word's chance.") if is_written else tr("It looks at that word.")
        return "\n".join(map(translated, (name, role, chances(passage))))

    def _choose(self, row: int) -> None:
        if self._matches:
            try_passage(self._store, self.heads[row], self._matches[row].passage)
        else:
            self._store.choose_head(self.heads[row])
