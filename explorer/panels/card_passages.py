"""The part of the card with the two passages where the chosen head matters most."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.finding import format_duration
from headscope.explorer.panels.passages import (
    NONE_FOUND,
    TRY_IT,
    chances,
    passage_quote,
    try_passage,
)
from headscope.explorer.panels.view import ViewContext
from headscope.language import tr
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.quotes import CAPTIONED_ROW, CaptionedQuotes
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import button
from headscope.widgets.controls.labels import ElidedLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.analysis.passages.passage import Passage
    from headscope.models.heads import Head

N_SHOWN = 2


class CardPassages(StoreObserver):
    """Quotes two passages, each with a word's chance with the head and without."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context.store)
        self._shown: list[tuple[Head, Passage]] = []
        self.heading = ElidedLabel(tr("Where it matters most"), "note")
        tip = tr("The model wrote these. Click one to open it, and then switch the head off.")
        self.table = Table(tr("Where it matters most"), tip, N_SHOWN, CAPTIONED_ROW)
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        apply_scaled(self.table.setFixedHeight, N_SHOWN * CAPTIONED_ROW + 1)
        self.start = button(
            tr("Start"), tr("Start this work"), partial(context.start, Task.PASSAGES)
        )
        self.start.setProperty("small", True)
        self.start.hide()
        self.setLayout(column(row(self.heading, self.start), self.table, spacing=1))
        self.numbers = [self.table]
        self.table.activated.connect(lambda index: try_passage(self.store, *self._shown[index]))
        self.table.hovered.connect(partial(self.table.show_marks, None))

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_nothing(self, hint: str) -> None:
        self._shown = []
        self.table.hint = ""
        self.table.show_columns([])
        self.start.hide()

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        self.setVisible(frame.model_info.metadata.trained)
        found = focus.passages
        if found is None:
            self.blank("")
            return
        seconds = frame.plan.seconds.get(Task.PASSAGES)  # None unless the search is stopped
        self.start.setVisible(seconds is not None)
        if found.is_complete:
            self.table.hint = NONE_FOUND
        elif seconds:
            self.table.hint = tr(
                "The search takes about {duration}, once for all heads.",
                duration=format_duration(seconds),
            )
        else:
            self.table.hint = tr("Looking…") if seconds is None else ""
        if not found.passages:
            self.table.refresh()
        if self.is_new(found):
            passages = found.passages[:N_SHOWN]
            self._shown = [(frame.state.head, passage) for passage in passages]
            quotes = [passage_quote(passage) for passage in passages]
            captions = [chances(passage) for passage in passages]
            self.table.show_columns([CaptionedQuotes(quotes, captions, TRY_IT, share=1)])
