"""The changes that a user makes to a design. Each gives a new one, or raises."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import count
from typing import Any, NamedTuple, TypeVar

from headscope.models.designs.design import SPECIAL_TOKENS, Design, Matrix, matrix
from headscope.models.errors import HeadscopeError

T = TypeVar("T")


class Table(StrEnum):
    """A table of a design, by the name of its field."""

    EMBEDDINGS = "embeddings"
    POSITIONS = "positions"
    QUERY = "query"
    KEY = "key"
    VALUE = "value"


class Axis(StrEnum):
    """A list of names in a design, by the name of its field."""

    WORDS = "words"
    DIMENSIONS = "dimensions"
    KEYS = "key_names"
    VALUES = "value_names"


class TableAxes(NamedTuple):
    """The lists of names that label a table's rows and its columns."""

    rows: Axis | None  # positions have no names
    columns: Axis


AXES = {
    Table.EMBEDDINGS: TableAxes(Axis.WORDS, Axis.DIMENSIONS),
    Table.POSITIONS: TableAxes(None, Axis.DIMENSIONS),
    Table.QUERY: TableAxes(Axis.DIMENSIONS, Axis.KEYS),
    Table.KEY: TableAxes(Axis.DIMENSIONS, Axis.KEYS),
    Table.VALUE: TableAxes(Axis.DIMENSIONS, Axis.VALUES),
}
NAME_PREFIXES = {Axis.DIMENSIONS: "x", Axis.KEYS: "d", Axis.VALUES: "v"}


def with_table(design: Design, table: Table, rows: Sequence[Sequence[float]]) -> Design:
    changes: dict[str, Any] = {table: matrix(rows)}
    return replace(design, **changes)


def with_number(design: Design, table: Table, row: int, column: int, number: float) -> Design:
    rows: Matrix = getattr(design, table)
    new_row = _replace_item(rows[row], column, number)
    return with_table(design, table, _replace_item(rows, row, new_row))


def with_input(design: Design, word: str, position: int, column: int, number: float) -> Design:
    """Sets one number of a token's input, which is its word's embedding plus its position's.

    The word takes the change, and is added if it is new, unless the dimension is positional.
    """
    if design.is_positional(column):
        return with_number(design, Table.POSITIONS, position, column, number)
    word_part = number - (design.positions[position][column] if design.positions else 0)
    row = design.row_of(word)
    if row is None:
        row = len(design.words)
        design = with_word(design, word)
    return with_number(design, Table.EMBEDDINGS, row, column, round(word_part, 10))


def with_word(design: Design, word: str) -> Design:
    """Adds a word, with the embedding that it had while it was unknown."""
    if design.row_of(word) is not None:
        raise HeadscopeError("The head has the word “{word}” already.", word=word)
    embeddings = (*design.embeddings, design.embedding_of(word))
    return replace(design, words=(*design.words, word), embeddings=embeddings)


def with_dimension(design: Design, axis: Axis) -> Design:
    """Adds a dimension that is 0 everywhere."""
    names: tuple[str, ...] = getattr(design, axis)
    candidates = (f"{NAME_PREFIXES[axis]}{n}" for n in count(len(names) + 1))
    new_name = next(name for name in candidates if name not in names)
    changes: dict[str, Any] = {axis: (*names, new_name)}
    for table, axes in AXES.items():
        if rows := getattr(design, table):
            if axes.rows is axis:
                rows = (*rows, (0.0,) * len(rows[0]))
            if axes.columns is axis:
                rows = matrix((*row, 0) for row in rows)
            changes[table] = rows
    return replace(design, **changes)


def renamed(design: Design, axis: Axis, index: int, name: str) -> Design:
    _check_not_special(design, axis, index)
    changes: dict[str, Any] = {axis: _replace_item(getattr(design, axis), index, name.strip())}
    return replace(design, **changes)


def without(design: Design, axis: Axis, index: int) -> Design:
    """Removes a word or a dimension, with all its numbers."""
    _check_not_special(design, axis, index)
    changes: dict[str, Any] = {axis: _remove_item(getattr(design, axis), index)}
    for table, axes in AXES.items():
        if rows := getattr(design, table):
            if axes.rows is axis:
                rows = _remove_item(rows, index)
            if axes.columns is axis:
                rows = matrix(_remove_item(row, index) for row in rows)
            changes[table] = rows
    return replace(design, **changes)


def _check_not_special(design: Design, axis: Axis, index: int) -> None:
    if axis is Axis.WORDS and design.words[index] in SPECIAL_TOKENS:
        raise HeadscopeError(
            "{name} is no word, so it keeps its name and place.", name=design.words[index]
        )


def _replace_item(items: Sequence[T], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])


def _remove_item(items: Sequence[T], index: int) -> tuple[T, ...]:
    return (*items[:index], *items[index + 1 :])
