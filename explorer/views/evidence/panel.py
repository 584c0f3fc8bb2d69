"""The panel that draws the Evidence view."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog

from headscope.explorer.document.disk import read_text
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import Side
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import excerpt
from headscope.explorer.registry import View
from headscope.explorer.views.evidence import content
from headscope.explorer.views.evidence.choices import REPEATS, EvidenceChoices, Listing
from headscope.language import Message, tr
from headscope.models.errors import HeadscopeError
from headscope.models.limits import check_text
from headscope.widgets.base.layout import column, row
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import MenuButton, Segments, add_action

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.evidence.compute import EvidenceResult
    from headscope.models.analysis.one_head.evidence import ExampleLink

LISTING_OPTIONS = (
    (Listing.STRONGEST, Message("Strongest"), Message("Its strongest links, in their sentences")),
    (
        Listing.FAVOURED,
        Message("What it prefers"),
        Message("The pairs of tokens and the distances that it favours"),
    ),
    (
        Listing.WRONGEST,
        Message("Where its rule fails"),
        Message("The links where its rule is most wrong"),
    ),
)


class EvidenceView(FindingView["EvidenceResult"]):
    """Shows the chosen head's links, favoured pairs and distances in tables."""

    view = View.EVIDENCE

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.finding = Finding(context, self.view, REPEATS)
        self.listing = Segments(LISTING_OPTIONS)
        self.source = MenuButton(tr("Text"), tr("The text that is searched"))
        self.tables = (
            Table(tr("Evidence"), tr("Click a link to open its text. Undo brings yours back.")),
            Table(tr("Distances"), tr("How far back the head looks")),
        )
        self._links: list[ExampleLink] = []
        menu = self.source.menu()
        choose = partial(store.choose, EvidenceChoices, UndoLabel.OPEN)
        add_action(
            menu,
            tr("The sample texts"),
            tr("The model-written reference text"),
            partial(choose, name="", text=""),
        )
        add_action(menu, tr("Search a text file…"), tr("Your own, of up to 1 MB"), self._ask_file)
        tables_row = row(*self.tables, spacing=16)
        layout = column(self.finding, tables_row, row(self.listing, None, self.source), spacing=4)
        layout.setStretchFactor(tables_row, 1)
        self.setLayout(layout)
        self.listing.chosen.connect(lambda listing: store.choose(EvidenceChoices, listing=listing))
        self.tables[0].activated.connect(self._open_link)
        self.tables[0].hovered.connect(partial(self.tables[0].show_marks, None))

    def show_state(self, state: State) -> None:
        choices = state.of(EvidenceChoices)
        self.listing.show_value(choices.listing)
        source = excerpt(choices.name) if choices.text else tr("samples")
        self.source.show_caption(tr("In: {source}", source=source))

    def show_nothing(self, hint: str) -> None:
        self._links = []
        self.tables[0].hint = hint
        self.tables[0].show_columns([])
        self.tables[1].hide()

    def show_result(self, frame: Frame, focus: Focus, result: EvidenceResult) -> None:
        evidence = result.evidence
        if not evidence:
            self.blank("")
        self.finding.show_statement(frame, content.statement(frame, result))
        if self.is_new(evidence, frame.state.of(EvidenceChoices).listing) and evidence:
            self._links = content.listed_links(frame, evidence)
            column_sets = content.tables(frame, evidence)
            for table, columns in zip(self.tables, column_sets, strict=False):
                table.show_columns(columns)
            self.tables[1].setVisible(len(column_sets) > 1)

    def _open_link(self, row_index: int) -> None:
        """Makes a link's sentence the text, with its query pinned and its key as second token."""
        if row_index >= len(self._links):
            return
        link = self._links[row_index]
        store = self.store
        query = link.tokens.anchor(link.query)
        key = link.tokens.anchor(link.key)
        state = replace(store.state, side=Side.A).with_text(link.text)
        store.set(
            replace(state, kept=(), pinned=query, second=key), UndoLabel.EXAMPLE, supplied=True
        )

    def _ask_file(self) -> None:
        filters = tr("Text (*.txt *.md);;All files (*)")
        name, _ = QFileDialog.getOpenFileName(self, tr("Search a text file"), "", filters)
        if not name:
            return
        path = Path(name)
        try:
            text, remark = read_text(path)
            check_text(text)
            if not text.strip():
                raise HeadscopeError(
                    "{name} has no text in it. Choose another file.", name=path.name
                )
        except HeadscopeError as error:
            self.store.complained.emit(str(error))
        else:
            self.store.choose(EvidenceChoices, UndoLabel.OPEN, name=path.name, text=text)
            if remark:
                self.store.complained.emit(remark)


PANEL = EvidenceView
