"""The changes that a user makes to a design. Each gives a new one, or raises."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import count
from typing import Any, TypeVar

from headscope.models.designs.design import SPECIAL, Design, Matrix, matrix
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


# What names each table's rows, and its columns.
AXES: dict[Table, tuple[Axis | None, Axis]] = {
    Table.EMBEDDINGS: (Axis.WORDS, Axis.DIMENSIONS),
    Table.POSITIONS: (None, Axis.DIMENSIONS),
    Table.QUERY: (Axis.DIMENSIONS, Axis.KEYS),
    Table.KEY: (Axis.DIMENSIONS, Axis.KEYS),
    Table.VALUE: (Axis.DIMENSIONS, Axis.VALUES),
}
LETTERS = {Axis.DIMENSIONS: "x", Axis.KEYS: "d", Axis.VALUES: "v"}


def with_table(design: Design, table: Table, rows: Sequence[Sequence[float]]) -> Design:
    changes: dict[str, Any] = {table: matrix(rows)}
    return replace(design, **changes)


def with_number(design: Design, table: Table, row: int, column: int, number: float) -> Design:
    rows: Matrix = getattr(design, table)
    return with_table(design, table, _with(rows, row, _with(rows[row], column, number)))


def with_input(design: Design, word: str, position: int, column: int, number: float) -> Design:
    """Sets one number of a token's input, which is its word's embedding plus its position's.

    The word takes the change, and is added if it is new, unless the dimension is positional.
    """
    if design.is_positional(column):
        return with_number(design, Table.POSITIONS, position, column, number)
    own = number - (design.positions[position][column] if design.positions else 0)
    if (row := design.row_of(word)) is None:
        row = len(design.words)
        design = with_word(design, word)
    return with_number(design, Table.EMBEDDINGS, row, column, round(own, 10))


def with_word(design: Design, word: str) -> Design:
    """Adds a word, with the embedding that it had while it was unknown."""
    if design.row_of(word) is not None:
        raise HeadscopeError("The head has the word “{word}” already.", word=word)
    embeddings = (*design.embeddings, design.embedding_of(word))
    return replace(design, words=(*design.words, word), embeddings=embeddings)


def with_dimension(design: Design, axis: Axis) -> Design:
    """Adds a dimension that is 0 everywhere."""
    names: tuple[str, ...] = getattr(design, axis)
    free = (f"{LETTERS[axis]}{n}" for n in count(len(names) + 1))
    changes: dict[str, Any] = {axis: (*names, next(x for x in free if x not in names))}
    for table, (down, across) in AXES.items():
        if rows := getattr(design, table):
            rows = (*rows, (0.0,) * len(rows[0])) if down is axis else rows
            changes[table] = matrix((*row, 0) for row in rows) if across is axis else rows
    return replace(design, **changes)


def renamed(design: Design, axis: Axis, number: int, name: str) -> Design:
    _check_is_own(design, axis, number)
    changes: dict[str, Any] = {axis: _with(getattr(design, axis), number, name.strip())}
    return replace(design, **changes)


def without(design: Design, axis: Axis, number: int) -> Design:
    """Removes a word or a dimension, with all its numbers."""
    _check_is_own(design, axis, number)
    changes: dict[str, Any] = {axis: _without(getattr(design, axis), number)}
    for table, (down, across) in AXES.items():
        if rows := getattr(design, table):
            rows = _without(rows, number) if down is axis else rows
            changes[table] = matrix(_without(x, number) for x in rows) if across is axis else rows
    return replace(design, **changes)


def _check_is_own(design: Design, axis: Axis, number: int) -> None:
    if axis is Axis.WORDS and design.words[number] in SPECIAL:
        raise HeadscopeError(
            "{name} is no word, so it keeps its name and place.", name=design.words[number]
        )


def _with(items: Sequence[T], number: int, item: T) -> tuple[T, ...]:
    return (*items[:number], item, *items[number + 1 :])


def _without(items: Sequence[T], number: int) -> tuple[T, ...]:
    return (*items[:number], *items[number + 1 :])
