"""The tables of a hand-made head, and how each number is computed, for the screen and figures.

A matrix stands above its product, and the inputs to its left, so that a number's row and column
meet at it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from headscope.explorer.panels.words import divisor_text, quoted
from headscope.explorer.views.hand.choices import HandChoices
from headscope.language import Message, join_sentences, tr, translated, with_minus_sign
from headscope.models.core.scoring import Visibility
from headscope.models.designs.design import Design, input_rows
from headscope.models.designs.edits import Table
from headscope.models.masks import Mode
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.sheet_figure import LABEL, Cell, NumberTable, SheetData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.hand.compute import HandResult

MAX_KEYS = 12  # the attention table shows only the chosen token's strongest keys
MAX_TERMS = 12  # of a sum that is spelled out
MAX_LEADING_DIMENSIONS = 8  # a wider table of inputs goes last, so that it hides no other table
# The rows of the attention table.
DOT_PRODUCT_ROW = 0
SCORE_ROW = 1
WEIGHT_ROW = 2


class Computed(StrEnum):
    """A table that is computed from the design and the text."""

    INPUTS = "inputs"
    QUERIES = "queries"
    KEYS = "keys"
    VALUES = "values"
    CONTEXT = "context"
    ATTENTION = "looks"


class _Projection(NamedTuple):
    """How the queries, the keys or the values are computed and shown."""

    matrix: Table
    ink: Role
    title: str


PROJECTIONS: dict[str, _Projection] = {
    Computed.QUERIES: _Projection(Table.QUERY, "query", Message("Queries")),
    Computed.KEYS: _Projection(Table.KEY, "key", Message("Keys")),
    Computed.VALUES: _Projection(Table.VALUE, "value", Message("Values")),
}


def sheet_data(frame: Frame, focus: Focus, result: HandResult) -> SheetData:
    if frame.state.of(HandChoices).all_words:
        return _all_words_sheet(result.design)
    return _ForwardPassSheet(frame, focus, result).sheet


def is_label(cell: Cell) -> bool:
    """Whether a cell is the label of a row or a column, and not a number."""
    return LABEL in (cell.row, cell.column)


def format_number(value: float) -> str:
    """Formats a number with up to four decimals, and no zeros at its end."""
    return with_minus_sign(f"{value:z.4f}".rstrip("0").rstrip("."))


def _all_words_sheet(design: Design) -> SheetData:
    def table(name: Table, title: str, rows: Sequence[str], slot: int) -> NumberTable:
        values = np.array(getattr(design, name))
        return NumberTable(
            name,
            title,
            rows,
            design.dimensions,
            values,
            "muted",
            band=0,
            slot=slot,
            is_editable=True,
            shows_rows=True,
        )

    tables = [table(Table.EMBEDDINGS, tr("Each word's embedding"), design.words, 0)]
    if design.positions:
        labels = [tr("place {number}", number=index + 1) for index in range(len(design.positions))]
        tables.append(table(Table.POSITIONS, tr("What each position adds"), labels, 1))
    return SheetData(tables, partial(_describe_cell, SheetData(tables)))


def _describe_cell(data: SheetData, cell: Cell) -> str:
    """Returns a cell's table, row, column and value, or for a label what can be done with it."""
    table = data.table(cell.table)
    assert table
    if is_label(cell):
        name = table.rows[cell.row] if cell.column == LABEL else table.columns[cell.column]
        can_change = table.is_editable and (cell.table, cell.column) != (Table.POSITIONS, LABEL)
        return (
            tr("{name}. Type over it to rename it, or press Delete.", name=quoted(name))
            if can_change
            else name
        )
    row = quoted(table.rows[cell.row])
    column = quoted(table.columns[cell.column])
    return tr(
        "{name}, row {row}, column {column}: {value}",
        name=table.title,
        row=row,
        column=column,
        value=format_number(table.values[cell.row, cell.column]),
    )


class _ForwardPassSheet:
    """Builds the tables of the text's forward pass through the head, and explains their cells."""

    def __init__(self, frame: Frame, focus: Focus, result: HandResult) -> None:
        self._frame = frame
        self._head = focus.head
        self._position = focus.position
        self._design = result.design
        self._words = result.words
        visible_keys = np.flatnonzero(
            frame.scoring.visibility(len(self._words))[self._position] == Visibility.SEEN
        )
        strongest = np.argsort(-focus.head.attention[self._position, visible_keys], kind="stable")[
            :MAX_KEYS
        ]
        self._keys: list[int] = sorted(visible_keys[strongest].tolist())
        self.sheet = SheetData(
            [*self._tables(), self._attention_table(len(visible_keys))],
            self._describe,
            self._operands,
        )

    def _tables(self) -> Iterator[NumberTable]:
        """Yields the matrices, and under them the inputs and the products."""
        design = self._design
        head = self._head
        if len(design.dimensions) <= MAX_LEADING_DIMENSIONS:
            inputs_slot = 0
            first_slot = 1
        else:
            inputs_slot = len(PROJECTIONS) + 1
            first_slot = 0
        token_table = partial(
            NumberTable, rows=self._frame.tokens.labels, band=1, chosen_row=self._position
        )
        for slot, (name, (matrix, ink, title)) in enumerate(PROJECTIONS.items(), first_slot):
            columns = design.value_names if matrix is Table.VALUE else design.key_names
            yield NumberTable(
                matrix,
                f"× W {matrix}",
                rows=design.dimensions,
                columns=columns,
                values=np.array(getattr(design, matrix)),
                ink=ink,
                band=0,
                slot=slot,
                is_editable=True,
                shows_rows=slot == first_slot,
            )
            yield token_table(
                name,
                f"= {translated(title)}",
                columns=columns,
                values=getattr(head, matrix),
                ink=ink,
                slot=slot,
                shows_rows=slot == 0,
            )
        yield token_table(
            Computed.CONTEXT,
            tr("Context"),
            columns=design.value_names,
            values=head.context,
            ink="value",
            slot=first_slot + len(PROJECTIONS),
        )
        yield token_table(
            Computed.INPUTS,
            tr("Input embeddings"),
            columns=design.dimensions,
            values=np.array(input_rows(design, self._words)),
            ink="muted",
            slot=inputs_slot,
            is_editable=True,
            shows_rows=True,
        )

    def _attention_table(self, n_visible_keys: int) -> NumberTable:
        """Returns the chosen token's dot products, scores and weights for its strongest keys."""
        labels = self._frame.tokens.labels
        position = self._position
        keys = self._keys
        head = self._head
        query_label = quoted(labels[position])
        title = (
            tr("Where {who} looks most", who=query_label)
            if n_visible_keys > len(keys)
            else tr("Where {who} looks", who=query_label)
        )
        scores = head.scores(position)[keys]
        scoring = self._frame.scoring
        values = np.stack([scores, scoring.scaled_copy(scores), head.attention[position, keys]])
        rows = ("q·k", f"÷ {divisor_text(scoring)}", tr("weight"))
        columns = [labels[key] for key in keys]
        return NumberTable(
            Computed.ATTENTION,
            title,
            rows,
            columns,
            values,
            "attention",
            band=2,
            slot=0,
            shows_rows=True,
            is_wide=True,
        )

    def _factor_pairs(self, cell: Cell) -> list[tuple[Cell, Cell]]:
        """Returns the pairs of cells whose products sum to this cell, if it is a dot product."""
        table, row, column = cell
        if is_label(cell):
            return []
        if table in PROJECTIONS:
            dims = range(len(self._design.dimensions))
            matrix = PROJECTIONS[table].matrix
            return [(Cell(Computed.INPUTS, row, dim), Cell(matrix, dim, column)) for dim in dims]
        if (table, row) == (Computed.ATTENTION, DOT_PRODUCT_ROW):
            dims = range(len(self._design.key_names))
            key = self._keys[column]
            return [
                (Cell(Computed.QUERIES, self._position, dim), Cell(Computed.KEYS, key, dim))
                for dim in dims
            ]
        return []

    def _operands(self, cell: Cell) -> list[Cell]:
        """Returns the cells that this one is computed from."""
        table, row, column = cell
        key_columns = range(len(self._keys))
        if table == Computed.ATTENTION and column != LABEL:
            if row == SCORE_ROW:
                return [Cell(table, DOT_PRODUCT_ROW, column)]
            if row == WEIGHT_ROW:  # softmax takes every score
                return [Cell(table, SCORE_ROW, key_column) for key_column in key_columns]
        if table == Computed.CONTEXT and row != LABEL:
            attended_keys = np.flatnonzero(self._head.attention[row]).tolist()
            cells = [Cell(Computed.VALUES, key, column) for key in attended_keys]
            if row == self._position:
                cells += [
                    Cell(Computed.ATTENTION, WEIGHT_ROW, key_column) for key_column in key_columns
                ]
            return cells
        return [factor for pair in self._factor_pairs(cell) for factor in pair]

    def _value(self, cell: Cell) -> float:
        table = self.sheet.table(cell.table)
        assert table
        return float(table.values[cell.row, cell.column])

    def _describe(self, cell: Cell) -> str:
        table, row, column = cell
        if is_label(cell):
            return _describe_cell(self.sheet, cell)
        value_text = format_number(self._value(cell))
        labels = self._frame.tokens.labels
        terms = _format_sum([(self._value(a), self._value(b)) for a, b in self._factor_pairs(cell)])
        if table in PROJECTIONS:
            matrix = PROJECTIONS[table].matrix
            return tr(
                "The input of {word} times a column of W {matrix}: {terms} = {result}",
                word=quoted(labels[row]),
                matrix=matrix,
                terms=terms,
                result=value_text,
            )
        if (table, row) == (Computed.ATTENTION, DOT_PRODUCT_ROW):
            return tr(
                "The query of {query} times the key of {key}: {terms} = {result}",
                query=quoted(labels[self._position]),
                key=quoted(labels[self._keys[column]]),
                terms=terms,
                result=value_text,
            )
        if (table, row) == (Computed.ATTENTION, SCORE_ROW):
            product = format_number(self._value(Cell(table, DOT_PRODUCT_ROW, column)))
            return tr(
                "The score: {product} ÷ {divisor} = {result}",
                product=product,
                divisor=divisor_text(self._frame.scoring),
                result=value_text,
            )
        if table == Computed.ATTENTION:
            return self._describe_weight(column, value_text)
        if table == Computed.CONTEXT:
            weights = self._head.attention[row]
            values = self._head.value[:, column]
            pairs = zip(weights, values, strict=True)
            terms = _format_sum([(weight, value) for weight, value in pairs if weight])
            query_label = quoted(labels[row])
            unmasked_text = format_number(weights @ values)
            if self._frame.masks.on(self._frame.state.head):
                return tr(
                    "The weights of {who} times a column of the values: {terms} = "
                    "{unmasked}. With your masks it is {result}.",
                    who=query_label,
                    terms=terms,
                    unmasked=unmasked_text,
                    result=value_text,
                )
            return tr(
                "The weights of {who} times a column of the values: {terms} = {result}",
                who=query_label,
                terms=terms,
                result=value_text,
            )
        cell_text = _describe_cell(self.sheet, cell)
        source_note = self._input_source_note(cell)
        return (
            join_sentences(tr("{sentence}.", sentence=cell_text), source_note)
            if source_note
            else cell_text
        )

    def _describe_weight(self, column: int, weight_text: str) -> str:
        if self._frame.row_is_held or self._frame.head_value is Mode.RULE:
            return tr(
                "This weight is {result} by your mask, not by the scores.", result=weight_text
            )
        score = format_number(self._value(Cell(Computed.ATTENTION, SCORE_ROW, column)))
        return tr(
            "Softmax: exp({score}) ÷ the sum of exp(score) for every key it sees = {result}",
            score=score,
            result=weight_text,
        )

    def _input_source_note(self, cell: Cell) -> str:
        """Says whether an input comes from the word or the position. Other cells get ""."""
        if cell.table != Computed.INPUTS:
            return ""
        if self._design.is_positional(cell.column):
            return tr("It belongs to the position, whichever word is there.")
        return tr("It belongs to the word, wherever that is.")


def _format_sum(terms: Sequence[tuple[float, float]]) -> str:
    """Spells out a sum of products. A long one loses its zero terms, and then its end."""

    def factor(value: float) -> str:
        return f"({format_number(value)})" if round(value, 4) < 0 else format_number(value)

    if len(terms) > MAX_TERMS // 2:
        terms = [(a, b) for a, b in terms if a and b]
    parts = [f"{factor(a)} × {factor(b)}" for a, b in terms[:MAX_TERMS]]
    if len(terms) > MAX_TERMS:
        parts.append("…")
    return " + ".join(parts) or "0"
