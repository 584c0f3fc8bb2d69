"""All heads: the wall, with a row for each layer, and the ways to find a head on it."""

from __future__ import annotations

from dataclasses import replace
from itertools import filterfalse
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit

from headscope.explorer.document.state import MAX_WORD_LENGTH, Show
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.head_ranking import HeadRanking
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.panels.wall_content import HINT, wall_content
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.language import Message, tr
from headscope.widgets.base.layout import column, row
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.wall import Wall
from headscope.widgets.controls.buttons import Choice, with_help
from headscope.widgets.controls.labels import ElidedLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.document.state import State

FIND_OPTIONS = (
    (
        Show.PATTERN,
        Message("Every head's pattern"),
        Message("Each head's attention grid, without the start token"),
    ),
    (
        Show.LINK,
        Message("Heads that join two words"),
        Message("Drag from one word of your text to another"),
    ),
    (
        Show.WORD,
        Message("Heads that look at a word, or write it"),
        Message("Search the passages where each head matters"),
    ),
    (
        Show.PREVIOUS,
        Message("Heads that look at the token before"),
        Message("Rank heads by their weight on the token before, in prose"),
    ),
    (
        Show.SAME,
        Message("Heads that find a repeated token"),
        Message("Rank heads by their weight on a random token's earlier copy"),
    ),
    (
        Show.INDUCTION,
        Message("Heads that find what came next last time (induction)"),
        Message("Rank heads by their weight on the token after that copy"),
    ),
    (
        Show.COPYING,
        Message("Heads that copy what they look at"),
        Message("Rank heads by the logits that they add to the token they look at"),
    ),
    (
        Show.RESTING,
        Message("Heads that mostly rest"),
        Message("Rank heads by the share of their attention that rests, in prose"),
    ),
    (
        Show.MATTERS,
        Message("Links that help the next token"),
        Message("An estimate of how much each link helps the answer, or harms it"),
    ),
    (
        Show.CHANGE,
        Message("Heads that the masks or B change"),
        Message("How much of each head's attention the masks move, or B differs in"),
    ),
    (
        Show.CHANGE_IN_SET,
        Message("Heads that differ over all the pairs"),
        Message("How far models A and B differ, over all their texts"),
    ),
)
GROUP_STARTS = Show.LINK, Show.PREVIOUS, Show.MATTERS  # a line goes above each, in the menu


class WallView(StoreObserver):
    """The wall of heads. Under it is its legend, or the list of the heads that were found."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.choice = Choice(tr("Find"), tr("Find a head"), FIND_OPTIONS)
        for show in GROUP_STARTS:
            self.choice.menu().insertSeparator(self.choice.options[show])
        self.wall = Wall(tr("All heads"))
        self.legend = Legend()
        self.ranking = HeadRanking(store)
        self.heading = ElidedLabel(tr("All heads"), "title")
        self.word = with_help(QLineEdit(), tr("A word"), tr("The word to find heads by"))
        self.word.setPlaceholderText(tr("Type a word"))
        self.word.setMaxLength(MAX_WORD_LENGTH)
        self.word.setProperty("small", True)
        heading = row(self.heading, self.word, self.choice)
        layout = column(heading, self.wall, self.legend, self.ranking, spacing=3)
        layout.setStretchFactor(self.wall, 2)
        layout.setStretchFactor(self.ranking, 1)
        self.setLayout(layout)
        self.numbers = [self.wall, self.ranking]
        self.choice.chosen.connect(self._find_by)
        self.word.textEdited.connect(
            lambda word: store.update(wall=replace(store.state.wall, word=word))
        )
        self.wall.chosen.connect(store.choose_head)
        self.wall.mask_toggled.connect(store.masks.toggle)
        self.wall.layer_toggled.connect(store.masks.toggle_layer)
        self.wall.isolated.connect(store.masks.isolate)
        self.wall.hovered.connect(store.hover_head)

    def show_state(self, state: State) -> None:
        show = state.wall.show
        self.choice.show_value(show, tr("Find"))
        self.choice.options[Show.CHANGE_IN_SET].setVisible(state.other_model is not None)
        heading = tr("All heads")
        if model_info := self.store.model_info:
            config = model_info.config
            self.wall.absent = frozenset(filterfalse(config.has_head, config.all_heads))
            count = config.n_layers * config.n_heads - len(self.wall.absent)
            heading = tr("The one head") if count == 1 else tr("All {count} heads", count=count)
        self.heading.setText(heading)
        self.heading.setVisible(show is not Show.WORD)
        self.word.setVisible(show is Show.WORD)
        if self.word.text() != state.wall.word:
            self.word.setText(state.wall.word)
        has_thumbnails = show in (Show.PATTERN, Show.MATTERS)
        self.legend.setVisible(has_thumbnails)
        self.ranking.setVisible(not has_thumbnails)

    def show_marks(self) -> None:
        """The user's masks are badged at once, and the slider's when the worker names them."""
        store = self.store
        letters = {}
        if frame := store.latest:
            n_heads = frame.model_info.config.n_heads
            replaced_heads = frame.rule_order[: frame.state.rule_heads]
            letters = dict.fromkeys(replaced_heads, "R")
            for (layer, index), letter in badges(store.masks.placed().masks, n_heads).items():
                if index < n_heads:  # the wall has no column for the MLPs
                    letters[layer, index] = letter
        self.wall.show_marks(store.shown.head, letters, store.hovered_head)
        self.ranking.mark_chosen()

    def show_nothing(self, hint: str) -> None:
        self.wall.hint = hint
        self.wall.show_content(None)
        self.legend.show_scale(None)
        self.ranking.clear()

    def has_part(self, frame: Frame) -> bool:
        return True

    def show_frame(self, frame: Frame | None) -> None:
        if frame and Pane.HEADS not in frame.state.view.panes:
            self.blank("")
        elif frame is None or frame.wall is None:
            super().show_frame(frame)
        elif self.is_new(frame.wall, len(frame.traits), frame.state.wall.word):
            content = wall_content(frame, frame.wall)
            self.wall.show_content(content.tiles, frame.model_info.config.heads_per_kv)
            scale = None if content.note is HINT else content.scale
            self.legend.show_scale(scale, content.note or content.meaning, content.ends)
            self.ranking.show_heads(content, frame.wall)

    def _find_by(self, show: Show) -> None:
        self.store.update(wall=replace(self.store.state.wall, show=show))
        if show is Show.WORD:
            self.word.setFocus()
