"""The knockout sweep: what it says, its picture and its controls."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QWidget

from headscope.explorer.document.masks import ALL, CUT, MaskEntry
from headscope.explorer.panels.head_map import window_name
from headscope.explorer.panels.mask_words import token_words
from headscope.explorer.panels.words import (
    as_words,
    joined_changes,
    percent,
    quoted,
    quoted_apart,
)
from headscope.explorer.session.store import Store
from headscope.explorer.views.effects.choices import EffectsChoices
from headscope.language import Message, tr
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell, HeatData
from headscope.widgets.controls.buttons import button
from headscope.widgets.controls.labels import Plain
from headscope.widgets.controls.token_picker import TokenPicker

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import ResolvedQuestion
    from headscope.models.analysis.attribution.knockouts import Knockouts

SLIGHT = 0.1  # of the answer's own chance; a smaller change is not called a finding
NOTE = Message(
    "Each cell is a real run, in which every head of those layers has that link cut. Its other "
    "keys share the weight. The start token is never hidden, since heads rest on it."
)


def meaning(asked: ResolvedQuestion) -> str:
    target, rival = quoted_apart(asked.target_label, asked.rival_label)
    if asked.rival:
        return tr(
            "change in the chance of {answer} less that of {rival}, in points of percent",
            answer=target,
            rival=rival,
        )
    return tr("change in the chance of {answer}, in points of percent", answer=target)


def strongest(found: Knockouts) -> Cell:
    """Returns the cell with the largest change, among the chosen tokens' if there are any."""
    sizes = np.abs(np.nan_to_num(found.changes))
    if len(found.groups[-1]) > 1:
        return int(sizes[:, -1].argmax()), len(found.groups) - 1
    return divmod(int(sizes.argmax()), len(found.groups))


def headline(frame: Frame, asked: ResolvedQuestion, found: Knockouts) -> str:
    cell = strongest(found)
    group = found.groups[cell[1]]
    looker = quoted(frame.a.labels[asked.position])
    hidden = token_words(group, frame.a)
    if abs(found.changes[cell]) < SLIGHT * found.before.max():
        hidden = hidden if len(group) > 1 else tr("one token")
        return tr("Hiding {hidden} from {looker} changes little.", hidden=hidden, looker=looker)
    return tr(
        "Hiding {hidden} from {looker} matters most in {layers}: {outcome}.",
        hidden=hidden,
        looker=looker,
        layers=layers_words(found.windows[cell[0]]),
        outcome=_outcome(asked, found, cell),
    )


def heat(frame: Frame, asked: ResolvedQuestion, found: Knockouts) -> HeatData:
    values = 100 * found.changes
    words = as_words(frame.a)

    def describe(cell: Cell) -> str:
        hidden = token_words(found.groups[cell[1]], frame.a)
        where = layers_words(found.windows[cell[0]])
        outcome = tr("not known yet") if np.isnan(values[cell]) else _outcome(asked, found, cell)
        return tr(
            "With {hidden} hidden in {where}\n{outcome}",
            hidden=hidden,
            where=where,
            outcome=outcome,
        )

    return HeatData(
        values,
        Scale(max(float(np.abs(np.nan_to_num(values)).max()), 0.1), signed=True),
        rows=[*map(window_name, found.windows)],
        columns=[words[group[0]] if len(group) == 1 else tr("together") for group in found.groups],
        describe=describe,
        last_apart=len(found.groups[-1]) > 1,
    )


def layers_words(window: range) -> str:
    return (
        tr("layers {first} to {last}", first=window[0], last=window[-1])
        if len(window) > 1
        else tr("layer {layer}", layer=window[0])
    )


def _outcome(asked: ResolvedQuestion, found: Knockouts, cell: Cell) -> str:
    labels = [asked.target_label, *[asked.rival_label] * bool(asked.rival)]
    each = zip(labels, found.before, found.after[cell], strict=False)
    return joined_changes(
        tr(
            "{word} goes from {before} to {after}",
            word=quoted(word),
            before=percent(before),
            after=percent(after),
        )
        for word, before, after in each
    )


class KnockoutBoard(QWidget):
    """The tokens to hide together, and the heatmap of the trials."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._shown: tuple[ResolvedQuestion, Knockouts] | None = None
        self.together = TokenPicker(tr("Tokens to hide together"), 1)
        self.map = Heatmap(
            tr("Effect of hiding each token"), tr("Right-click or M makes a cell your mask.")
        )
        self.keep = button(
            tr("Make it a mask"), tr("Add the outlined cell to your masks"), self._keep
        )
        choices = Plain(tr("Together:")), self.together, self.keep
        self.setLayout(column(row(*choices), self.map, spacing=4))
        self.together.picked.connect(self._pick)
        self.map.chosen.connect(self.map.show_marks)
        self.map.alternate.connect(self._keep)

    def clear(self, hint: str) -> None:
        self._shown = None
        self.map.hint = hint
        self.map.show_content(None)
        self.keep.setEnabled(False)

    def show_trials(self, frame: Frame, asked: ResolvedQuestion, found: Knockouts) -> HeatData:
        choices = frame.state.of(EffectsChoices)
        self.together.show_tokens(as_words(frame.a), [*map(frame.a.find, choices.together)])
        self._shown = asked, found
        self.map.show_content(data := heat(frame, asked, found))
        self.map.show_marks(strongest(found))
        self.keep.setEnabled(True)
        return data

    def _pick(self) -> None:
        with self._store.masks.reporting():
            anchors = self._store.masks.anchors(self.together.chosen, in_a=True)
            self._store.choose(EffectsChoices, together=tuple(filter(None, anchors)))

    def _keep(self, cell: Cell | None = None) -> None:
        if self._shown and (cell := cell or self.map.marked):
            (asked, found) = self._shown
            editor = self._store.masks
            window = found.windows[cell[0]]
            group = found.groups[cell[1]]
            with editor.reporting():
                tokens, keys = (editor.anchors(x, in_a=True) for x in ([asked.position], group))
                editor.add(MaskEntry((window[0], window[-1]), ALL, CUT, tokens, keys))
