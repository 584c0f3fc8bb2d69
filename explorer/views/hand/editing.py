"""Turns what the user does to a cell of the sheet into a new State, or into an error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from headscope.explorer.document.masks import with_moved_tokens
from headscope.explorer.document.state import State
from headscope.explorer.tables.typed_numbers import (
    NumberTable,
    check_labels,
    names_any,
    read_number,
    read_table,
)
from headscope.explorer.views.hand.choices import HandChoices
from headscope.explorer.views.hand.tables import Computed, is_label
from headscope.language import Message, join_sentences, tr
from headscope.models.designs import edits
from headscope.models.designs.design import (
    MAX_POSITIONS,
    Design,
    describe_shape,
    input_rows,
    words_of,
)
from headscope.models.designs.edits import AXES, Axis, Table
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Anchor, Tokens
from headscope.widgets.charts.sheet_figure import LABEL, Cell

NOT_EDITABLE = Message("That table is computed. Change the framed numbers that it is made from.")


class _LabelLocation(NamedTuple):
    """Where a row's or a column's label is in a design."""

    axis: Axis  # the list of names that has it
    number: int  # its index in that list
    design: Design  # the head's design, with the label added if it is a word that the head lacked


@dataclass(frozen=True)
class DesignEditor:
    """Turns one edit of the sheet into a new State, given the design and tokens on screen."""

    state: State
    design: Design
    tokens: Tokens

    def type_text(self, cell: Cell, text: str) -> State:
        """Sets a number from typed text, or renames the word or dimension that a label names."""
        if not is_label(cell):
            return self.with_number(cell, read_number(text))
        axis, number, design = self._locate_label(cell)
        state = self.state.with_design(edits.renamed(design, axis, number, text))
        if axis is Axis.WORDS:
            return self._with_word_renamed(state, number, text.strip())
        return state

    def with_number(self, cell: Cell, number: float) -> State:
        table, row, column = cell
        if table == Computed.INPUTS:
            word = words_of(self.tokens)[row]
            return self.state.with_design(edits.with_input(self.design, word, row, column, number))
        return self.state.with_design(
            edits.with_number(self.design, _design_table(table), row, column, number)
        )

    def delete(self, cell: Cell) -> State:
        """Sets a number to 0, or removes the word or the dimension that a label names."""
        if not is_label(cell):
            return self.with_number(cell, 0)
        axis, number, design = self._locate_label(cell)
        return self.state.with_design(edits.without(design, axis, number))

    def paste(self, cell: Cell, text: str) -> State:
        """Replaces the cell's whole table, or only the cell if the text is one number."""
        is_inputs = cell.table == Computed.INPUTS
        words = words_of(self.tokens)
        old_rows = (
            input_rows(self.design, words)
            if is_inputs
            else getattr(self.design, _design_table(cell.table))
        )
        table = read_table(text)
        rows = table.rows
        row_lengths = [len(row) for row in rows]
        if row_lengths == [1] and not is_label(cell):
            return self.with_number(cell, rows[0][0])
        if row_lengths != [len(row) for row in old_rows]:
            problem = Message(
                "That has {theirs}, and this table has {ours}.",
                theirs=describe_shape(rows),
                ours=describe_shape(old_rows),
            )
            is_transposed = row_lengths == [len(old_rows)] * len(old_rows[0])
            advice = ""
            if is_transposed:
                advice = tr("nn.Linear keeps its matrix turned over: print its .weight.T.")
            raise HeadscopeError(join_sentences(problem, advice))
        self._check_labels(cell, table)
        if is_inputs:
            return self.state.with_design(self._with_inputs(words, rows))
        return self.state.with_design(
            edits.with_table(self.design, _design_table(cell.table), rows)
        )

    def with_word(self, word: str) -> State:
        """Adds a word, and puts it at the end of the text so that its row shows."""
        word = word.strip()
        state = self.state.with_design(edits.with_word(self.design, word))
        max_tokens = len(self.design.positions) if self.design.positions else MAX_POSITIONS
        if word.lower() in map(str.lower, words_of(self.tokens)):
            return state
        if len(self.tokens) >= max_tokens:
            return state.choosing(replace(state.of(HandChoices), all_words=True))
        return _with_text(state, f"{state.on_show.text.rstrip()} {word}".lstrip())

    def _check_labels(self, cell: Cell, table: NumberTable) -> None:
        """Raises if a pasted table's labels do not match those of the table that it replaces.

        The labels of dimensions are ignored if none of them matches.
        """
        is_inputs = cell.table == Computed.INPUTS
        row_axis, column_axis = AXES[Table.EMBEDDINGS if is_inputs else _design_table(cell.table)]
        columns = getattr(self.design, column_axis)
        if is_inputs:
            rows: Sequence[str] = self.tokens.labels
        elif row_axis:
            rows = getattr(self.design, row_axis)
        else:
            rows = [str(position) for position in range(len(table.rows))]
        if row_axis is not Axis.WORDS and not names_any(table.row_labels, rows):
            table = table._replace(row_labels=())
        if not names_any(table.column_labels, columns):
            table = table._replace(column_labels=())
        check_labels(table, rows, columns)

    def _with_inputs(self, words: Sequence[str], rows: Sequence[Sequence[float]]) -> Design:
        """Returns the design whose embeddings and positions give these input rows for the words."""
        design = self.design
        for position, (word, row) in enumerate(zip(words, rows, strict=True)):
            for column, number in enumerate(row):
                if (
                    design.row_of(word) is None
                    or input_rows(design, words[: position + 1])[-1][column] != number
                ):
                    design = edits.with_input(design, word, position, column, number)
        for word, row, stored_row in zip(words, rows, input_rows(design, words), strict=True):
            if not np.allclose(row, stored_row):
                raise HeadscopeError(
                    "“{word}” is in the text twice, and can have only one embedding.", word=word
                )
        return design

    def _locate_label(self, cell: Cell) -> _LabelLocation:
        design = self.design
        is_inputs = cell.table == Computed.INPUTS
        if is_inputs and cell.column == LABEL:
            word = words_of(self.tokens)[cell.row]
            row = design.row_of(word)
            if row is None:
                return _LabelLocation(Axis.WORDS, len(design.words), edits.with_word(design, word))
            return _LabelLocation(Axis.WORDS, row, design)
        row_axis, column_axis = AXES[Table.EMBEDDINGS if is_inputs else _design_table(cell.table)]
        if cell.row == LABEL:
            return _LabelLocation(column_axis, cell.column, design)
        if row_axis is None:
            raise HeadscopeError("Positions are counted, and have no names.")
        return _LabelLocation(row_axis, cell.row, design)

    def _with_word_renamed(self, state: State, row: int, word: str) -> State:
        """Returns the State with a renamed word changed in the text too."""
        spans = zip(words_of(self.tokens), self.tokens.spans, strict=True)
        for old, (start, stop) in reversed(list(spans)):
            if self.design.row_of(old) == row:
                state = _with_word_at(state, start, stop, word)
        return state


def _with_word_at(state: State, start: int, stop: int, word: str) -> State:
    """Returns the State with a word of its text respelled. Its masks stay on it."""
    text = state.on_show.text

    def moved_anchor(anchor: Anchor | None) -> Anchor | None:
        if anchor is None or anchor.character < start:
            return anchor
        if anchor.character < stop:
            return Anchor(start)
        return anchor._replace(character=anchor.character + len(word) - (stop - start))

    changed = _with_text(state, text[:start] + word + text[stop:])
    if state.shows_b:
        return changed
    return replace(changed, masks=with_moved_tokens(state.masks, moved_anchor))


def _design_table(table: str) -> Table:
    """Returns the design's table of this name. Raises for a computed table, which is read-only."""
    if table not in tuple(Table):
        raise HeadscopeError(NOT_EDITABLE)
    return Table(table)


def _with_text(state: State, text: str) -> State:
    """Returns the State with the text that is shown, A or B, replaced."""
    return state.with_other(text) if state.shows_b else state.with_text(text)
