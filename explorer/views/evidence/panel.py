"""The panel that draws Where it matters."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFileDialog

from headscope.explorer.document.disk import read_text
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.passages import try_link
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import excerpt
from headscope.explorer.registry import View
from headscope.explorer.views.evidence import content
from headscope.explorer.views.evidence.choices import REPEATS, EvidenceChoices, Listing
from headscope.language import Message, tr
from headscope.models.errors import HeadscopeError
from headscope.models.limits import check_text
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import scale
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import MenuButton, Segments, add_action

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.evidence.compute import EvidenceResult
    from headscope.models.analysis.one_head.evidence import ExampleLink
    from headscope.models.analysis.passages.passage import Passage

LISTING_OPTIONS = (
    (
        Listing.MATTERS,
        Message("What it changes"),
        Message("Passages where the next token changes without this head"),
    ),
    (
        Listing.STRONGEST,
        Message("Where it looks hardest"),
        Message("Its strongest links, in their sentences"),
    ),
)
MIN_ROW_HEIGHT = 24
MAX_ROW_HEIGHT = 44
COMPACT_HEIGHT = 720  # of the window; in a taller one, the rows spread out
N_ROWS = 18  # that share its spare height


class EvidenceView(FindingView["EvidenceResult"]):
    """Lists the chosen head's passages, or its strongest links. A click opens one."""

    view = View.EVIDENCE

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.finding = Finding(context, self.view, REPEATS)
        self.listing = Segments(LISTING_OPTIONS)
        self.source = MenuButton(tr("Text"), tr("The text that is searched"))
        self.table = Table(
            tr("Passages"), tr("Click a passage to try it."), row_height=MIN_ROW_HEIGHT
        )
        self._listed: Sequence[ExampleLink | Passage] = ()
        self._head = store.state.head  # whose rows are listed
        menu = self.source.menu()
        choose = partial(store.choose, EvidenceChoices, UndoLabel.OPEN)
        add_action(
            menu,
            tr("The sample texts"),
            tr("They are model-written"),
            partial(choose, name="", text=""),
        )
        add_action(menu, tr("Search a text file…"), tr("Your own, of up to 1 MB"), self._ask_file)
        layout = column(self.finding, self.table, row(self.listing, None, self.source), spacing=4)
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        self.listing.chosen.connect(lambda listing: store.choose(EvidenceChoices, listing=listing))
        self.table.activated.connect(self._try_row)
        self.table.hovered.connect(lambda index: self.table.show_marks(self.table.marked, index))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        spare = max(int(self.window().height() / scale()) - COMPACT_HEIGHT, 0)
        self.table.row_height = min(MIN_ROW_HEIGHT + spare // N_ROWS, MAX_ROW_HEIGHT)
        self.table.refresh()

    def show_state(self, state: State) -> None:
        choices = state.of(EvidenceChoices)
        model_info = self.store.model_info
        is_trained = not model_info or model_info.metadata.trained
        self.listing.buttons[Listing.MATTERS].setEnabled(is_trained)
        self.listing.show_value(choices.listing if is_trained else Listing.STRONGEST)
        source = excerpt(choices.name) if choices.text else tr("samples")
        self.source.show_caption(tr("In: {source}", source=source))

    def show_nothing(self, hint: str) -> None:
        self._listed = ()
        self.table.hint = hint
        self.table.show_columns([])

    def show_result(self, frame: Frame, focus: Focus, result: EvidenceResult) -> None:
        self.finding.show_statement(frame, content.statement(frame, result))
        self._head = frame.state.head
        if self.is_new(result.passages, result.links):
            self._listed = result.links or content.listed_passages(result)
            self.table.hint = ""
            self.table.show_columns(content.columns(result) if self._listed else [])
        on_show = frame.tokens.ids, focus.position
        places = [(link.tokens.ids, link.query) for link in self._listed]
        self.table.show_marks(places.index(on_show) if on_show in places else None, self.table.lit)

    def _try_row(self, index: int) -> None:
        link = self._listed[index]
        try_link(self.store, self._head, link.tokens, link.query, link.key)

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
