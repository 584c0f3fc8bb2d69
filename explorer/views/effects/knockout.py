"""The attention knockout sweep: its text, its heatmap and its controls."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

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
from headscope.widgets.controls.labels import PlainLabel
from headscope.widgets.controls.token_picker import TokenPicker

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import ResolvedQuestion
    from headscope.models.analysis.attribution.knockouts import Knockouts

MIN_RELATIVE_CHANGE = 0.1  # of the answer's probability; a smaller change is not a finding
NOTE = Message(
    "Each cell is a real run, in which every head of those layers gives that link no weight. "
    "Its other keys share the weight. The start token is never hidden, since heads rest on it."
)


def value_name(question: ResolvedQuestion) -> str:
    """Returns what the heatmap's numbers are, for its legend."""
    target, rival = quoted_apart(question.target_label, question.rival_label)
    if question.rival:
        return tr(
            "change in the chance of {answer} less that of {rival}, in points of percent",
            answer=target,
            rival=rival,
        )
    return tr("change in the chance of {answer}, in points of percent", answer=target)


def _has_chosen_group(knockouts: Knockouts) -> bool:
    """Whether the last column hides several tokens that the user chose, all at once."""
    return len(knockouts.groups[-1]) > 1


def strongest_cell(knockouts: Knockouts) -> Cell:
    """Returns the cell with the largest change, in the user's group's column if there is one."""
    sizes = np.abs(np.nan_to_num(knockouts.changes))
    if _has_chosen_group(knockouts):
        return int(sizes[:, -1].argmax()), len(knockouts.groups) - 1
    return divmod(int(sizes.argmax()), len(knockouts.groups))


def headline(frame: Frame, question: ResolvedQuestion, knockouts: Knockouts) -> str:
    cell = strongest_cell(knockouts)
    window_index, group_index = cell
    group = knockouts.groups[group_index]
    query = quoted(frame.a.labels[question.position])
    hidden = token_words(group, frame.a)
    if abs(knockouts.changes[cell]) < MIN_RELATIVE_CHANGE * knockouts.before.max():
        if len(group) == 1:
            hidden = tr("one token")
        return tr("Hiding {hidden} from {looker} changes little.", hidden=hidden, looker=query)
    return tr(
        "Hiding {hidden} from {looker} matters most in {layers}: {outcome}.",
        hidden=hidden,
        looker=query,
        layers=layers_text(knockouts.windows[window_index]),
        outcome=_outcome_text(question, knockouts, cell),
    )


def heatmap_data(frame: Frame, question: ResolvedQuestion, knockouts: Knockouts) -> HeatData:
    values = 100 * knockouts.changes
    labels = as_words(frame.a)

    def describe(cell: Cell) -> str:
        window_index, group_index = cell
        hidden = token_words(knockouts.groups[group_index], frame.a)
        layers = layers_text(knockouts.windows[window_index])
        outcome = (
            tr("not known yet")
            if np.isnan(values[cell])
            else _outcome_text(question, knockouts, cell)
        )
        return tr(
            "With {hidden} hidden in {where}\n{outcome}",
            hidden=hidden,
            where=layers,
            outcome=outcome,
        )

    return HeatData(
        values,
        Scale(max(float(np.abs(np.nan_to_num(values)).max()), 0.1), signed=True),
        rows=[window_name(window) for window in knockouts.windows],
        columns=[
            labels[group[0]] if len(group) == 1 else tr("together") for group in knockouts.groups
        ],
        describe=describe,
        last_apart=_has_chosen_group(knockouts),
    )


def layers_text(window: range) -> str:
    return (
        tr("layers {first} to {last}", first=window[0], last=window[-1])
        if len(window) > 1
        else tr("layer {layer}", layer=window[0])
    )


def _outcome_text(question: ResolvedQuestion, knockouts: Knockouts, cell: Cell) -> str:
    labels = [question.target_label]
    if question.rival:
        labels.append(question.rival_label)
    changes = zip(labels, knockouts.before, knockouts.after[cell], strict=False)
    return joined_changes(
        tr(
            "{word} goes from {before} to {after}",
            word=quoted(label),
            before=percent(before),
            after=percent(after),
        )
        for label, before, after in changes
    )


class _ShownSweep(NamedTuple):
    """The sweep that the heatmap shows."""

    query: int  # the position that the tokens are hidden from
    knockouts: Knockouts


class KnockoutBoard(QWidget):
    """A picker of tokens to hide together, above the heatmap of the knockouts."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._sweep: _ShownSweep | None = None
        self.together = TokenPicker(tr("Tokens to hide together"), 1)
        self.map = Heatmap(
            tr("Effect of hiding each token"), tr("Right-click or M makes a cell your mask.")
        )
        self.keep = button(
            tr("Make it a mask"), tr("Add the outlined cell to your masks"), self._add_mask
        )
        controls = row(PlainLabel(tr("Together:")), self.together, self.keep)
        self.setLayout(column(controls, self.map, spacing=4))
        self.together.picked.connect(self._choose_group)
        self.map.chosen.connect(self.map.show_marks)
        self.map.alternate.connect(self._add_mask)

    def clear(self, hint: str) -> None:
        self._sweep = None
        self.map.hint = hint
        self.map.show_content(None)
        self.keep.setEnabled(False)

    def show_knockouts(
        self, frame: Frame, question: ResolvedQuestion, knockouts: Knockouts
    ) -> HeatData:
        choices = frame.state.of(EffectsChoices)
        chosen_positions = [frame.a.find(mark) for mark in choices.together]
        self.together.show_tokens(as_words(frame.a), chosen_positions)
        self._sweep = _ShownSweep(question.position, knockouts)
        data = heatmap_data(frame, question, knockouts)
        self.map.show_content(data)
        self.map.show_marks(strongest_cell(knockouts))
        self.keep.setEnabled(True)
        return data

    def _choose_group(self) -> None:
        with self._store.reporting_errors():
            anchors = self._store.masks.anchors(self.together.chosen, in_a=True)
            marks = tuple(anchor for anchor in anchors if anchor)
            self._store.choose(EffectsChoices, together=marks)

    def _add_mask(self, cell: Cell | None = None) -> None:
        """Adds a cell's knockout to the user's masks. By default that is the marked cell."""
        cell = cell or self.map.marked
        if not (self._sweep and cell):
            return
        window_index, group_index = cell
        window = self._sweep.knockouts.windows[window_index]
        group = self._sweep.knockouts.groups[group_index]
        editor = self._store.masks
        with self._store.reporting_errors():
            queries = editor.anchors([self._sweep.query], in_a=True)
            keys = editor.anchors(group, in_a=True)
            editor.add(MaskEntry((window[0], window[-1]), ALL, CUT, queries, keys))
