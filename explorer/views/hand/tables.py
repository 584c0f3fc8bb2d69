"""The tables of a hand-made head, and how each of their numbers is made. For screen and figure.

A matrix stands above its product, and the inputs to its left, so that a number's row and column
meet at it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.words import divisor_text, quoted
from headscope.explorer.views.hand.choices import HandChoices
from headscope.language import Message, sentences, tr, translated
from headscope.models.core.scoring import Sight
from headscope.models.designs.design import Design, input_rows
from headscope.models.designs.edits import Table
from headscope.models.masks import Mode
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.sheet_figure import LABEL, Cell, NumberTable, SheetData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.hand.compute import HandResult

MOST_KEYS = 12  # of the chosen token, the strongest, and terms of a sum that is spelled out
FEW = 8  # dimensions
PRODUCT, SCORE, WEIGHT = range(3)  # the rows of the chosen token's table


class Made(StrEnum):
    """A table that is made from the design and the text."""

    INPUTS = "inputs"
    QUERIES = "queries"
    KEYS = "keys"
    VALUES = "values"
    CONTEXT = "context"
    LOOKS = "looks"


PRODUCTS: dict[str, tuple[Table, Role]] = {
    Made.QUERIES: (Table.QUERY, "query"),
    Made.KEYS: (Table.KEY, "key"),
    Made.VALUES: (Table.VALUE, "value"),
}


def sheet(frame: Frame, focus: Focus, result: HandResult) -> SheetData:
    if frame.state.of(HandChoices).all_words:
        return _all_words(result.design)
    return _Products(frame, focus, result).sheet


TITLES: dict[str, str] = {
    Made.QUERIES: Message("Queries"),
    Made.KEYS: Message("Keys"),
    Made.VALUES: Message("Values"),
}


def number(value: float) -> str:
    """Formats a number with up to four decimals, and no zeros at its end."""
    return f"{value:z.4f}".rstrip("0").rstrip(".").replace("-", "−")


def _all_words(design: Design) -> SheetData:
    def table(name: Table, title: str, rows: Sequence[str], slot: int) -> NumberTable:
        values = np.array(getattr(design, name))
        return NumberTable(
            name,
            title,
            rows,
            design.dimensions,
            values,
            "muted",
            0,
            slot,
            is_editable=True,
            shows_rows=True,
        )

    tables = [table(Table.EMBEDDINGS, tr("Each word's embedding"), design.words, 0)]
    if design.positions:
        places = [tr("place {number}", number=n + 1) for n in range(len(design.positions))]
        tables.append(table(Table.POSITIONS, tr("What each position adds"), places, 1))
    return SheetData(tables, partial(_named, SheetData(tables)))


def _named(data: SheetData, cell: Cell) -> str:
    """Returns a cell's place and number, or for a label what can be done with it."""
    table = data.table(cell.table)
    assert table
    if LABEL in cell[1:]:
        name = table.rows[cell.row] if cell.column == LABEL else table.columns[cell.column]
        can_change = table.is_editable and (cell.table, cell.column) != (Table.POSITIONS, LABEL)
        return (
            tr("{name}. Type over it to rename it, or press Delete.", name=quoted(name))
            if can_change
            else name
        )
    row = quoted(table.rows[cell.row])
    column = quoted(table.columns[cell.column])
    name = table.title
    return tr(
        "{name}, row {row}, column {column}: {value}",
        name=name,
        row=row,
        column=column,
        value=number(table.values[cell[1:]]),
    )


class _Products:
    """The text's way through the head."""

    def __init__(self, frame: Frame, focus: Focus, result: HandResult) -> None:
        self._frame = frame
        self._head = focus.head
        self._at = focus.position
        self._design = result.design
        self._words = result.words
        seen = np.flatnonzero(frame.scoring.sight(len(self._words))[self._at] == Sight.SEEN)
        strongest = np.argsort(-focus.head.attention[self._at, seen], kind="stable")[:MOST_KEYS]
        self._keys: list[int] = sorted(seen[strongest].tolist())
        self.sheet = SheetData(
            [*self._tables(), self._looks(len(seen))], self._describe, self._made_from
        )

    def _tables(self) -> Iterator[NumberTable]:
        """Yields the matrices, and under them the inputs and the products."""
        design = self._design
        head = self._head
        first = int(len(design.dimensions) <= FEW)  # or the inputs go last, and hide nothing
        of_tokens = partial(
            NumberTable, rows=self._frame.tokens.labels, band=1, chosen_row=self._at
        )
        for slot, (made, (own, ink)) in enumerate(PRODUCTS.items(), first):
            names = design.value_names if own is Table.VALUE else design.key_names
            yield NumberTable(
                own, f"× W {own}", design.dimensions, names, np.array(getattr(design, own)), ink,
                band=0, slot=slot, is_editable=True, shows_rows=slot == first,
            )  # fmt: skip
            yield of_tokens(
                made, f"= {translated(TITLES[made])}", columns=names, values=getattr(head, own),
                ink=ink, slot=slot, shows_rows=not slot,
            )  # fmt: skip
        yield of_tokens(
            Made.CONTEXT, tr("Context"), columns=design.value_names, values=head.context,
            ink="value", slot=first + 3,
        )  # fmt: skip
        yield of_tokens(
            Made.INPUTS, tr("Input embeddings"), columns=design.dimensions, ink="muted",
            values=np.array(input_rows(design, self._words)), slot=0 if first else 4,
            is_editable=True, shows_rows=True,
        )  # fmt: skip

    def _looks(self, seen: int) -> NumberTable:
        labels = self._frame.tokens.labels
        at = self._at
        keys = self._keys
        head = self._head
        who = quoted(labels[at])
        title = (
            tr("Where {who} looks most", who=who)
            if seen > len(keys)
            else tr("Where {who} looks", who=who)
        )
        scores = head.scores[at, keys]
        scoring = self._frame.scoring
        values = np.stack([scores, scoring.scaled_copy(scores), head.attention[at, keys]])
        rows = ("q·k", f"÷ {divisor_text(scoring)}", tr("weight"))
        names = [labels[n] for n in keys]
        return NumberTable(
            Made.LOOKS, title, rows, names, values, "attention", 2, 0,
            shows_rows=True, is_wide=True,
        )  # fmt: skip

    def _pairs(self, cell: Cell) -> list[tuple[Cell, Cell]]:
        """Returns the cells that are multiplied and summed to give one."""
        table, row, column = cell
        if LABEL in (row, column):
            return []
        if table in PRODUCTS:
            inner = range(len(self._design.dimensions))
            own = PRODUCTS[table][0]
            return [(Cell(Made.INPUTS, row, n), Cell(own, n, column)) for n in inner]
        if (table, row) == (Made.LOOKS, PRODUCT):
            inner = range(len(self._design.key_names))
            key = self._keys[column]
            return [(Cell(Made.QUERIES, self._at, n), Cell(Made.KEYS, key, n)) for n in inner]
        return []

    def _made_from(self, cell: Cell) -> list[Cell]:
        table, row, column = cell
        keys = range(len(self._keys))
        if table == Made.LOOKS and row > PRODUCT and column != LABEL:
            return [Cell(table, row - 1, n) for n in keys if row == WEIGHT or n == column]
        if table == Made.CONTEXT and row != LABEL:
            values = [
                Cell(Made.VALUES, n, column)
                for n in np.flatnonzero(self._head.attention[row]).tolist()
            ]
            return values + [Cell(Made.LOOKS, WEIGHT, n) for n in keys if row == self._at]
        return [each for pair in self._pairs(cell) for each in pair]

    def _value(self, cell: Cell) -> float:
        table = self.sheet.table(cell.table)
        assert table
        return float(table.values[cell[1:]])

    def _describe(self, cell: Cell) -> str:
        table, row, column = cell
        if LABEL in (row, column):
            return _named(self.sheet, cell)
        result = number(self._value(cell))
        labels = self._frame.tokens.labels
        terms = _sum([(self._value(a), self._value(b)) for a, b in self._pairs(cell)])
        if table in PRODUCTS:
            own = PRODUCTS[table][0]
            return tr(
                "The input of {word} times a column of W {matrix}: {terms} = {result}",
                word=quoted(labels[row]),
                matrix=own,
                terms=terms,
                result=result,
            )
        if (table, row) == (Made.LOOKS, PRODUCT):
            query, key = (quoted(labels[n]) for n in (self._at, self._keys[column]))
            return tr(
                "The query of {query} times the key of {key}: {terms} = {result}",
                query=query,
                key=key,
                terms=terms,
                result=result,
            )
        if (table, row) == (Made.LOOKS, SCORE):
            product = number(self._value(Cell(table, PRODUCT, column)))
            return tr(
                "The score: {product} ÷ {divisor} = {result}",
                product=product,
                divisor=divisor_text(self._frame.scoring),
                result=result,
            )
        if table == Made.LOOKS:
            return self._softmax(column, result)
        if table == Made.CONTEXT:
            weights = self._head.attention[row]
            values = self._head.value[:, column]
            terms = _sum([(a, b) for a, b in zip(weights, values, strict=True) if a])
            who = quoted(labels[row])
            result_if_unmasked = number(weights @ values)
            if self._frame.masks.on(self._frame.state.head):
                return tr(
                    "The weights of {who} times a column of the values: {terms} = "
                    "{unmasked}. With your masks it is {result}.",
                    who=who,
                    terms=terms,
                    unmasked=result_if_unmasked,
                    result=result,
                )
            return tr(
                "The weights of {who} times a column of the values: {terms} = {result}",
                who=who,
                terms=terms,
                result=result,
            )
        named = _named(self.sheet, cell)
        whose = self._whose_input(cell)
        return sentences(tr("{sentence}.", sentence=named), whose) if whose else named

    def _softmax(self, column: int, result: str) -> str:
        if self._frame.row_is_held or self._frame.head_value is Mode.RULE:
            return tr("This weight is {result} by your mask, not by the scores.", result=result)
        score = number(self._value(Cell(Made.LOOKS, SCORE, column)))
        return tr(
            "Softmax: exp({score}) ÷ the sum of exp(score) for every key it sees = {result}",
            score=score,
            result=result,
        )

    def _whose_input(self, cell: Cell) -> str:
        if cell.table != Made.INPUTS:
            return ""
        if self._design.is_positional(cell.column):
            return tr("It belongs to the position, whichever word is there.")
        return tr("It belongs to the word, wherever that is.")


def _sum(terms: Sequence[tuple[float, float]]) -> str:
    """Spells out a sum of products. Of a long one it leaves out the zeros, and then the end."""

    def factor(value: float) -> str:
        return f"({number(value)})" if round(value, 4) < 0 else number(value)

    kept = terms if len(terms) <= MOST_KEYS // 2 else [x for x in terms if all(x)]
    written = [f"{factor(a)} × {factor(b)}" for a, b in kept[:MOST_KEYS]]
    return " + ".join(written + ["…"] * (len(kept) > MOST_KEYS)) or "0"
