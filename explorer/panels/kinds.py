"""The attention weight that each kind of word gets, as text and as a clickable bar chart."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.masks import with_moved_tokens
from headscope.explorer.panels.words import quoted
from headscope.explorer.session.store import Store
from headscope.language import Message, join_with_and, tr, translated
from headscope.models.analysis.one_head.preference import Selectivity, WordPreference
from headscope.models.tokenizers.base import Anchor
from headscope.models.tokenizers.kept_tokens import with_token
from headscope.models.word_kinds import OWN, plural
from headscope.widgets.base.glossary import definitions_in
from headscope.widgets.base.layout import column
from headscope.widgets.base.scales import Scale, format_precise, whole_percent
from headscope.widgets.base.sizes import apply_scaled, px
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import add_action, plain_caption
from headscope.widgets.controls.labels import Label, Look

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

N_LEADING_KINDS = 4  # kinds that are listed before the rest are collapsed into one row
MIN_ROW_HEIGHT = 19
MAX_EXTRA_ROW_HEIGHT = 7
VALUE_NAME = Message("the median weight of its words:")
# If a kind and its broader kind are both favourites, only the broader one is named.
BROADER_KINDS = {"plural": "noun", "past verb": "verb"}
TIP = Message("Click a kind to see its words, and a word to put it in your text.")


class LinkProbe(NamedTuple):
    """A link's weights when other words are put at its query's position or at its key's."""

    preference: WordPreference
    place: int  # where the other words are put
    query: int
    key: int


def favourites(preference: WordPreference) -> str:
    """Returns the kinds that stand out, as in “names and nouns”."""
    kinds = (
        BROADER_KINDS[kind] if BROADER_KINDS.get(kind) in preference.favourites else kind
        for kind in preference.favourites
    )
    return join_with_and([plural(kind) for kind in dict.fromkeys(kinds)])


def _one_kind_per_word(frame: Frame, preference: WordPreference) -> WordPreference:
    """Makes each word a kind of its own, for a model whose words are all of one kind."""
    (ids,) = preference.words.values()
    tokenizer = frame.model_info.tokenizer
    kinds = {f"“{tokenizer.label(token)}”": (token,) for token in ids}
    return WordPreference.of(kinds, ids, preference.every_weight, preference.real)


def _collapsed_rows(preference: WordPreference) -> list[str | None]:
    """Returns the first kinds, the user's own words and the last kind, with None for the rest."""
    *upper_kinds, last_kind = preference.ranked
    rows: list[str | None] = [
        kind for rank, kind in enumerate(upper_kinds) if rank < N_LEADING_KINDS or kind == OWN
    ]
    n_hidden = len(upper_kinds) - len(rows)
    return [*rows, None, last_kind] if n_hidden > 1 else list(preference.ranked)


def weight_columns(
    names: list[str], weights: list[float], emphasised: list[bool], ink: Role, title: str = ""
) -> list[Column]:
    """Returns a chart of named weights. A row with NaN has only its name."""
    values = np.array(weights, np.float32)
    inks: list[Role] = ["muted" if np.isnan(weight) else "text" for weight in weights]
    tips = [_row_tip(name, weight) for name, weight in zip(names, weights, strict=True)]
    return [
        Texts(names, inks, tips, width=100, title=title, ink=ink, runs_on=300),
        Bars(values, VALUE_NAME, Scale(), ink=ink, share=1, stressed=emphasised),
        Numbers(values, VALUE_NAME, _format_weight, width=34),
    ]


def _format_weight(weight: float) -> str:
    return "" if np.isnan(weight) else whole_percent(weight)


def _row_tip(name: str, weight: float) -> str:
    if np.isnan(weight):
        return name
    name = translated(name)
    return f"{definitions_in(name) or name}\n{translated(VALUE_NAME)} {format_precise(weight)}"


def kind_columns(
    preference: WordPreference, rows: list[str | None], ink: Role, title: str = ""
) -> list[Column]:
    """Returns a chart of the kinds in `rows`, where None stands for all those that are left out."""
    collapsed_label = tr("{count} more…", count=len(preference.ranked) - len(rows) + 1)
    has_favourites = preference.verdict is Selectivity.KINDS
    emphasised_kinds = preference.favourites if has_favourites else preference.ranked
    return weight_columns(
        [plural(kind) if kind else collapsed_label for kind in rows],
        [preference.medians[kind] if kind else np.nan for kind in rows],
        [kind in emphasised_kinds for kind in rows],
        ink,
        title,
    )


class Chart(QWidget):
    """A small titled table that is always as tall as its rows."""

    def __init__(self, name: str, tip: str, look: Look) -> None:
        super().__init__()
        self.title = Label(look=look)
        self.table = Table(name, tip, fewest_rows=0, row_height=MIN_ROW_HEIGHT)
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.hovered.connect(lambda row: self.table.show_marks(self.table.marked, row))
        self.setLayout(column(self.title, self.table, None, spacing=1))
        self.show_columns([])

    def show_columns(self, columns: list[Column], hint: str = "") -> None:
        self.table.hint = hint
        self.table.show_columns(columns)
        n_rows = max(self.table.count, N_LEADING_KINDS + 2)
        apply_scaled(self.table.setFixedHeight, n_rows * self.table.row_height)

    def spread(self, pixels: int) -> None:
        """Makes each row this many pixels taller than the minimum, up to a limit."""
        self.table.row_height = MIN_ROW_HEIGHT + min(max(pixels, 0), MAX_EXTRA_ROW_HEIGHT)
        self.show_columns(list(self.table.columns), self.table.hint)


class KindChart(Chart):
    """A bar for each kind. A click lists the kind's words, and one of those goes into the text."""

    def __init__(self, store: Store, name: str, ink: Literal["query", "key"]) -> None:
        super().__init__(name, TIP, ink)
        self._store = store
        self._ink = ink
        self._is_expanded = False
        self.trial: LinkProbe | None = None
        self.rows: list[str | None] = []
        self.words = QMenu(self)
        self.table.activated.connect(self._on_row_activated)
        store.changed.connect(self.words.close)

    def show_trial(self, frame: Frame | None, probe: LinkProbe | None, hint: str = "") -> None:
        if probe is None or self.trial is None or not _has_same_positions(probe, self.trial):
            self._is_expanded = False
        if frame and probe and len(probe.preference.words) == 1:
            probe = probe._replace(preference=_one_kind_per_word(frame, probe.preference))
        self._frame = frame
        self.trial = probe
        if probe is None:
            self.rows = []
            self.show_columns([], hint)
        else:
            self.rows = (
                list(probe.preference.ranked)
                if self._is_expanded
                else _collapsed_rows(probe.preference)
            )
            self.show_columns(kind_columns(probe.preference, self.rows, self._ink))

    def _on_row_activated(self, row: int) -> None:
        frame = self._frame
        probe = self.trial
        assert frame and probe
        kind = self.rows[row]
        if kind is None:
            self._is_expanded = True
            self.show_trial(frame, probe)
            return
        self.words.clear()
        self.words.addAction(tr("Click a word to put it in your text")).setEnabled(False)
        weights = probe.preference.weights[kind].tolist()
        ids = probe.preference.words[kind]
        for weight, token in sorted(zip(weights, ids, strict=True), reverse=True):
            word = plain_caption(quoted(frame.model_info.tokenizer.label(token)))
            put_word = partial(_put_in_text, self._store, frame, probe, token)
            add_action(
                self.words, f"{word}\t{whole_percent(weight)}", format_precise(weight), put_word
            )
        below_row = QPoint(px(20), px(self.table.row_rect(row).bottom()))
        self.words.popup(self.table.mapToGlobal(below_row))


def _has_same_positions(a: LinkProbe, b: LinkProbe) -> bool:
    return a.place == b.place and a.query == b.query and a.key == b.key


def _put_in_text(store: Store, frame: Frame, probe: LinkProbe, token: int) -> None:
    """Puts a token at the probed position, and keeps the same link chosen."""
    if not store.shows_text_of(frame):
        return
    tokens = with_token(frame.model_info.tokenizer, frame.tokens, probe.place, token)
    if tokens is None:
        store.complained.emit(
            tr("That place holds only a part of a character, so no word fits in.")
        )
        return
    pinned = tokens.anchor(probe.query) if store.state.pinned else None
    state = replace(store.state.with_tokens(tokens), pinned=pinned, second=tokens.anchor(probe.key))
    if not frame.state.shows_b:  # a mask at that position passes to the new token

        def same_position(anchor: Anchor | None) -> Anchor | None:
            position = frame.a.find(anchor)
            return None if position is None else tokens.anchor(position)

        state = replace(state, masks=with_moved_tokens(store.state.masks, same_position))
    store.set(state, UndoLabel.OTHER_WORD, supplied=True)
