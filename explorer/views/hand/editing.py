"""Turns what the user does to a cell of the sheet into a new State, or into an error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from headscope.explorer.document.masks import carried
from headscope.explorer.document.state import State
from headscope.explorer.tables.typed_numbers import (
    NumberTable,
    check_labels,
    names_any,
    read_number,
    read_table,
)
from headscope.explorer.views.hand.choices import HandChoices
from headscope.explorer.views.hand.tables import Made
from headscope.language import Message, sentences, tr
from headscope.models.designs import edits
from headscope.models.designs.design import MAX_POSITIONS, Design, input_rows, shape_words, words_of
from headscope.models.designs.edits import AXES, Axis, Table
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Anchor, Tokens
from headscope.widgets.charts.sheet_figure import LABEL, Cell

IS_MADE = Message("That table is computed. Change the framed numbers that it is made from.")


@dataclass(frozen=True)
class Editing:
    """The State, the design and the tokens that a change applies to."""

    state: State
    design: Design
    tokens: Tokens

    def typed(self, cell: Cell, text: str) -> State:
        if LABEL not in cell[1:]:
            return self.with_number(cell, read_number(text))
        axis, number, design = self._named(cell)
        state = self.state.with_design(edits.renamed(design, axis, number, text))
        return self._respelled(state, number, text.strip()) if axis is Axis.WORDS else state

    def with_number(self, cell: Cell, number: float) -> State:
        table, row, column = cell
        if table == Made.INPUTS:
            word = words_of(self.tokens)[row]
            return self.state.with_design(edits.with_input(self.design, word, row, column, number))
        return self.state.with_design(
            edits.with_number(self.design, _own(table), row, column, number)
        )

    def deleted(self, cell: Cell) -> State:
        """Sets a number to 0, or removes the word or the dimension that a label names."""
        if LABEL not in cell[1:]:
            return self.with_number(cell, 0)
        axis, number, design = self._named(cell)
        return self.state.with_design(edits.without(design, axis, number))

    def pasted(self, cell: Cell, text: str) -> State:
        """Puts a whole table in the place of the cell's, or one number in the cell."""
        is_inputs = cell.table == Made.INPUTS
        words = words_of(self.tokens)
        old = (
            input_rows(self.design, words) if is_inputs else getattr(self.design, _own(cell.table))
        )
        table = read_table(text)
        rows = table.rows
        if [*map(len, rows)] == [1] and LABEL not in cell[1:]:
            return self.with_number(cell, rows[0][0])
        if [*map(len, rows)] != [*map(len, old)]:
            is_turned = [*map(len, rows)] == [len(old)] * len(old[0])
            theirs = shape_words(rows)
            ours = shape_words(old)
            turn = (
                tr("nn.Linear keeps its matrix turned over: print its .weight.T.")
                if is_turned
                else ""
            )
            raise HeadscopeError(
                sentences(
                    Message(
                        "That has {theirs}, and this table has {ours}.", theirs=theirs, ours=ours
                    ),
                    turn,
                )
            )
        self._check_labels(cell, table)
        if is_inputs:
            return self.state.with_design(self._with_inputs(words, rows))
        return self.state.with_design(edits.with_table(self.design, _own(cell.table), rows))

    def with_word(self, word: str) -> State:
        """Adds a word, and puts it at the end of the text so that its row shows."""
        state = self.state.with_design(edits.with_word(self.design, word := word.strip()))
        is_full = len(self.tokens) >= len(self.design.positions or range(MAX_POSITIONS))
        if word.lower() in map(str.lower, words_of(self.tokens)):
            return state
        if is_full:
            return state.choosing(replace(state.of(HandChoices), all_words=True))
        return _with_text(state, f"{state.on_show.text.rstrip()} {word}".lstrip())

    def _check_labels(self, cell: Cell, table: NumberTable) -> None:
        """Raises if a table's labels do not fit. Dimensions may all go by other names."""
        is_inputs = cell.table == Made.INPUTS
        down, across = AXES[Table.EMBEDDINGS if is_inputs else _own(cell.table)]
        columns = getattr(self.design, across)
        if is_inputs:
            rows: Sequence[str] = self.tokens.labels
        elif down:
            rows = getattr(self.design, down)
        else:
            rows = [str(n) for n in range(len(table.rows))]
        if down is not Axis.WORDS and not names_any(table.row_labels, rows):
            table = table._replace(row_labels=())
        if not names_any(table.column_labels, columns):
            table = table._replace(column_labels=())
        check_labels(table, rows, columns)

    def _with_inputs(self, words: Sequence[str], rows: Sequence[Sequence[float]]) -> Design:
        design = self.design
        for position, (word, row) in enumerate(zip(words, rows, strict=True)):
            for column, number in enumerate(row):
                if (
                    design.row_of(word) is None
                    or input_rows(design, words[: position + 1])[-1][column] != number
                ):
                    design = edits.with_input(design, word, position, column, number)
        for word, row, kept in zip(words, rows, input_rows(design, words), strict=True):
            if not np.allclose(row, kept):
                raise HeadscopeError(
                    "“{word}” is in the text twice, and can have only one embedding.", word=word
                )
        return design

    def _named(self, cell: Cell) -> tuple[Axis, int, Design]:
        """Returns the list that a label is in, its place there, and a design that lists it."""
        design = self.design
        if cell.table == Made.INPUTS and cell.column == LABEL:
            if (row := design.row_of(word := words_of(self.tokens)[cell.row])) is None:
                return Axis.WORDS, len(design.words), edits.with_word(design, word)
            return Axis.WORDS, row, design
        down, across = AXES[Table.EMBEDDINGS if cell.table == Made.INPUTS else _own(cell.table)]
        if cell.row == LABEL:
            return across, cell.column, design
        if down is None:
            raise HeadscopeError("Positions are counted, and have no names.")
        return down, cell.row, design

    def _respelled(self, state: State, row: int, word: str) -> State:
        """Returns the State with a renamed word changed in the text too."""
        spans = zip(words_of(self.tokens), self.tokens.spans, strict=True)
        for old, (start, stop) in reversed(list(spans)):
            if self.design.row_of(old) == row:
                state = _with_word_at(state, start, stop, word)
        return state


def _with_word_at(state: State, start: int, stop: int, word: str) -> State:
    """Returns the State with a word of its text respelled. Its masks stay on it."""
    text = state.on_show.text

    def same_token(anchor: Anchor | None) -> Anchor | None:
        if anchor is None or anchor.character < start:
            return anchor
        if anchor.character < stop:
            return Anchor(start)
        return anchor._replace(character=anchor.character + len(word) - (stop - start))

    changed = _with_text(state, text[:start] + word + text[stop:])
    if state.shows_b:
        return changed
    return replace(changed, masks=carried(state.masks, same_token))


def _own(table: str) -> Table:
    if table not in tuple(Table):
        raise HeadscopeError(IS_MADE)
    return Table(table)


def _with_text(state: State, text: str) -> State:
    return state.with_other(text) if state.shows_b else state.with_text(text)
