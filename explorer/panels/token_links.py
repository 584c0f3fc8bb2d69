"""The band beside the arcs: the words that the chosen token looks at in any head."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.words import as_words, head_words, quoted_at, short_head_name
from headscope.explorer.session.store import Store
from headscope.language import tr
from headscope.widgets.base.layout import column
from headscope.widgets.base.scales import format_precise, whole_percent
from headscope.widgets.charts.link_band import BandRow, Chip, LinkBand, Slot

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.analysis.one_head.token_links import HeadLink


class TokenLinks(StoreObserver):
    """Lists each word with its strongest heads. A click chooses that head, and that link."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._links: dict[int, list[HeadLink]] = {}
        self.band = LinkBand()
        self.setLayout(column(self.band))
        self.band.chosen.connect(self._choose)

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_nothing(self, hint: str) -> None:
        self._links = {}
        self.band.show_rows("", ())

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        links = focus.links_by_key
        if links is None:
            self.blank("")
            return
        if not self.is_new(links, repr(frame.state.head)):
            return
        self._links = links
        if links or not frame.is_complete:
            title = tr("In all the heads, it looks most at")
        else:
            title = tr("No head looks from it at an earlier word. Click a later one.")
        words = as_words(frame.tokens)
        rows = [
            BandRow(words[key], [_chip(frame, key, link) for link in heads])
            for key, heads in links.items()
        ]
        self.band.show_rows(title, rows)

    def _choose(self, slot: Slot) -> None:
        row, index = slot
        key = list(self._links)[row]
        link = self._links[key][index]
        # A mark would stay when the user goes on to other heads, so it is set only where needed.
        second = None if link.is_top_key else self.store.anchor(key)
        self.store.update(head=link.head, second=second)


def _chip(frame: Frame, key: int, link: HeadLink) -> Chip:
    text = f"{short_head_name(link.head)}  {whole_percent(link.weight)}"
    tip = tr(
        "In {head}, {word} gets a weight of {weight}.",
        head=head_words(link.head),
        word=quoted_at(frame.tokens, key),
        weight=format_precise(link.weight),
    )
    return Chip(text, tip, is_chosen=link.head == frame.state.head)
