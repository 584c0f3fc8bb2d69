"""Kinds of word, with the weight that each gets: as words, and as a chart that can be checked."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.masks import carried
from headscope.explorer.panels.words import quoted
from headscope.explorer.session.store import Store
from headscope.language import Message, listed, tr, translated
from headscope.models.analysis.one_head.taste import Taste, Verdict
from headscope.models.tokenizers.base import Anchor
from headscope.models.tokenizers.keeping import with_token
from headscope.models.word_kinds import OWN, plural
from headscope.widgets.base.glossary import explained
from headscope.widgets.base.layout import column
from headscope.widgets.base.scales import Scale, precise, whole_percent
from headscope.widgets.base.sizes import px, sized
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import add_action, plain_caption
from headscope.widgets.controls.labels import Label, Look

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame

FIRST = 4  # kinds that are listed before the rest are folded
ROW = 19
MEANING = Message("the median weight of its words:")
ALIKE = {
    "plural": "noun",
    "past verb": "verb",
}  # one name does for both, if both are favourites
TIP = Message("Click a kind to see its words, and a word to put it in your text.")


class Trial(NamedTuple):
    """A link's weight with other words in one of its two places."""

    taste: Taste
    place: int
    query: int
    key: int


def favourites(taste: Taste) -> str:
    """Returns the kinds that stand out, as in “names and nouns”."""
    kinds = (ALIKE[x] if ALIKE.get(x) in taste.favourites else x for x in taste.favourites)
    return listed([plural(kind) for kind in dict.fromkeys(kinds)])


def word_by_word(frame: Frame, taste: Taste) -> Taste:
    """Makes each word a kind of its own, for a model whose words are all of one kind."""
    (ids,) = taste.words.values()
    label = frame.opened.tokenizer.label
    kinds = {f"“{label(token)}”": (token,) for token in ids}
    return Taste.of(kinds, ids, taste.every_weight, taste.real)


def brief_rows(taste: Taste) -> list[str | None]:
    """Returns the first kinds, the user's own words and the last kind, with None for the rest."""
    *first, last = taste.ranked
    rows: list[str | None] = [x for n, x in enumerate(first) if n < FIRST or x == OWN]
    return [*rows, None, last] if len(first) - len(rows) > 1 else [*taste.ranked]


def weight_columns(
    names: list[str], weights: list[float], stressed: list[bool], ink: Role, title: str = ""
) -> list[Column]:
    """Returns a chart of named weights. A row with NaN has only its name."""
    values = np.array(weights, np.float32)
    inks: list[Role] = ["muted" if np.isnan(each) else "text" for each in weights]
    tips = [name if np.isnan(x) else _tip(name, x) for name, x in zip(names, weights, strict=True)]
    return [
        Texts(names, inks, tips, width=100, title=title, ink=ink, runs_on=300),
        Bars(values, MEANING, Scale(), ink=ink, share=1, stressed=stressed),
        Numbers(values, MEANING, lambda x: "" if np.isnan(x) else whole_percent(x), width=34),
    ]


def _tip(name: str, weight: float) -> str:
    name = translated(name)
    return f"{explained(name) or name}\n{translated(MEANING)} {precise(weight)}"


def kind_columns(taste: Taste, rows: list[str | None], ink: Role, title: str = "") -> list[Column]:
    rest = tr("{count} more…", count=len(taste.ranked) - len(rows) + 1)
    named = taste.favourites if taste.verdict is Verdict.KINDS else taste.ranked
    return weight_columns(
        [plural(kind) if kind else rest for kind in rows],
        [taste.medians[kind] if kind else np.nan for kind in rows],
        [kind in named for kind in rows],
        ink,
        title,
    )


class Chart(QWidget):
    """A small titled table that is always as tall as its rows."""

    def __init__(self, name: str, tip: str, look: Look) -> None:
        super().__init__()
        self.title = Label(look=look)
        self.table = Table(name, tip, 0, ROW)
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.hovered.connect(lambda row: self.table.show_marks(self.table.marked, row))
        self.setLayout(column(self.title, self.table, None, spacing=1))
        self.show_columns([])

    def show_columns(self, columns: list[Column], hint: str = "") -> None:
        self.table.hint = hint
        self.table.show_columns(columns)
        sized(self.table.setFixedHeight, max(self.table.count, FIRST + 2) * self.table.row_height)

    def spread(self, more: int) -> None:
        """Makes each row some pixels taller than the least, up to a limit."""
        self.table.row_height = ROW + min(max(more, 0), 7)
        self.show_columns(list(self.table.columns), self.table.hint)


class KindChart(Chart):
    """A bar for each kind. A click lists the kind's words, and one of those goes into the text."""

    def __init__(self, store: Store, name: str, ink: Literal["query", "key"]) -> None:
        super().__init__(name, TIP, ink)
        self._store = store
        self._ink = ink
        self._is_whole = False
        self.trial: Trial | None = None
        self.rows: list[str | None] = []
        self.words = QMenu(self)
        self.table.activated.connect(self._open)
        store.changed.connect(self.words.close)

    def show_trial(self, frame: Frame | None, trial: Trial | None, hint: str = "") -> None:
        if trial is None or self.trial is None or trial[1:] != self.trial[1:]:
            self._is_whole = False
        if frame and trial and len(trial.taste.words) == 1:
            trial = trial._replace(taste=word_by_word(frame, trial.taste))
        self._frame = frame
        self.trial = trial
        if trial is None:
            self.rows = []
            self.show_columns([], hint)
        else:
            self.rows = [*trial.taste.ranked] if self._is_whole else brief_rows(trial.taste)
            self.show_columns(kind_columns(trial.taste, self.rows, self._ink))

    def _open(self, row: int) -> None:
        frame = self._frame
        trial = self.trial
        assert frame and trial
        if (kind := self.rows[row]) is None:
            self._is_whole = True
            self.show_trial(frame, trial)
            return
        self.words.clear()
        self.words.addAction(tr("Click a word to put it in your text")).setEnabled(False)
        weights = zip(trial.taste.weights[kind].tolist(), trial.taste.words[kind], strict=True)
        for weight, token in sorted(weights, reverse=True):
            word = plain_caption(quoted(frame.opened.tokenizer.label(token)))
            put = partial(put_in_text, self._store, frame, trial, token)
            add_action(self.words, f"{word}\t{whole_percent(weight)}", precise(weight), put)
        below = QPoint(px(20), px(self.table.row_rect(row).bottom()))
        self.words.popup(self.table.mapToGlobal(below))


def put_in_text(store: Store, frame: Frame, trial: Trial, token: int) -> None:
    """Puts a token in the trial's place, and keeps the same link chosen."""
    if not store.shows_text_of(frame):
        return
    tokens = with_token(frame.opened.tokenizer, frame.tokens, trial.place, token)
    if tokens is None:
        store.complained.emit(
            tr("That place holds only a part of a character, so no word fits in.")
        )
        return
    pinned = store.state.pinned and tokens.anchor(trial.query)
    state = replace(store.state.with_tokens(tokens), pinned=pinned, second=tokens.anchor(trial.key))
    if not frame.state.shows_b:  # a mask at that place passes to the new word

        def same_place(anchor: Anchor | None) -> Anchor | None:
            return None if (n := frame.a.find(anchor)) is None else tokens.anchor(n)

        state = replace(state, masks=carried(store.state.masks, same_place))
    store.set(state, UndoLabel.OTHER_WORD, supplied=True)
