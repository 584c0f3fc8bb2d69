"""A design: all the numbers and names of one hand-made head, as one frozen value."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from headscope.language import Message
from headscope.language.joining import join_with_commas
from headscope.models.errors import HeadscopeError, brief
from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import START_LABEL
from headscope.models.tokenizers.words import UNKNOWN_LABEL, WORD
from headscope.models.toy_words import features_of

BY_HAND = "by-hand"  # the source of the user's own head
TITLE = Message("My head")
MAX_WORDS = 64
MAX_DIMENSIONS = 16
MAX_POSITIONS = 1024
MAX_MAGNITUDE = 1e6  # a score multiplies four numbers, and must fit in float32
MAX_NAME_LENGTH = 30
SPECIAL_TOKENS = START_LABEL, UNKNOWN_LABEL  # their embeddings are given like any word's

Matrix: TypeAlias = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Design:
    """One head, with the words that it reads. Making one that could not run raises an error."""

    words: tuple[str, ...]
    dimensions: tuple[str, ...]  # the names of an embedding's numbers
    key_names: tuple[str, ...]  # the same for a query and a key
    value_names: tuple[str, ...]
    embeddings: Matrix  # [words, dimensions]
    query: Matrix  # [dimensions, key_names]
    key: Matrix  # [dimensions, key_names]
    value: Matrix  # [dimensions, value_names]
    positions: Matrix | None = None  # [n_ctx, dimensions], added to the embeddings
    causal: bool = True  # a token cannot see later ones
    scaled: bool = True  # scores are divided by the square root of d_head

    def __post_init__(self) -> None:
        _check_words(self.words)
        for names in (self.dimensions, self.key_names, self.value_names):
            _check_names(names)
        width = len(self.dimensions)
        _check_table(Message("The table of embeddings"), self.embeddings, len(self.words), width)
        _check_table("W_query", self.query, width, len(self.key_names))
        _check_table("W_key", self.key, width, len(self.key_names))
        _check_table("W_value", self.value, width, len(self.value_names))
        if self.positions is not None:
            if not 1 <= len(self.positions) <= MAX_POSITIONS:
                raise HeadscopeError(
                    "Give from 1 to {max_positions:,} positions.", max_positions=MAX_POSITIONS
                )
            _check_table(
                Message("The table of positions"), self.positions, len(self.positions), width
            )

    @cached_property
    def plain_words(self) -> list[str]:
        """The words that can be typed."""
        return [word for word in self.words if word not in SPECIAL_TOKENS]

    def row_of(self, word: str) -> int | None:
        """Returns where a typed word is listed. Letter case counts only if it tells two apart."""
        if word in self.words:
            return self.words.index(word)
        lowered = word.lower()
        return next((row for row, known in enumerate(self.words) if known.lower() == lowered), None)

    def embedding_of(self, word: str) -> tuple[float, ...]:
        """Returns a word's embedding. That of an unknown word is 0, unless the design has one."""
        row = self.row_of(word)
        if row is None:
            row = self.row_of(UNKNOWN_LABEL)
        return (0.0,) * len(self.dimensions) if row is None else self.embeddings[row]

    def is_positional(self, column: int) -> bool:
        """Whether a dimension is filled by the positions, and by no word."""
        positions_use_it = any(row[column] for row in self.positions or ())
        return positions_use_it and not any(row[column] for row in self.embeddings)


def words_of(tokens: Tokens) -> list[str]:
    """Returns each token as it was typed."""
    return [
        START_LABEL if start < 0 else tokens.text[start:end].strip() for start, end in tokens.spans
    ]


def input_rows(design: Design, words: Sequence[str]) -> Matrix:
    """Returns each token's embedding plus its position's, without the noise of float32."""
    positions = design.positions or zeros(len(words), len(design.dimensions))
    return matrix(
        [round(a + b, 10) for a, b in zip(design.embedding_of(word), position, strict=True)]
        for word, position in zip(words, positions, strict=False)
    )


def matrix(rows: Iterable[Iterable[float]]) -> Matrix:
    return tuple(tuple(map(float, row)) for row in rows)


def identity(rows: int, columns: int) -> Matrix:
    return matrix([1 if row == column else 0 for column in range(columns)] for row in range(rows))


def zeros(rows: int, columns: int) -> Matrix:
    return ((0.0,) * columns,) * rows


def numbered(letter: str, count: int) -> tuple[str, ...]:
    """Returns names for dimensions that have no meaning of their own, such as x1, x2 and x3."""
    return tuple(f"{letter}{n + 1}" for n in range(count))


def describe_shape(rows: Sequence[Sequence[float]]) -> str:
    """Describes a table's shape for an error message, as in “3 rows of 2 or 4”."""
    *others, last = map(str, sorted({len(row) for row in rows}) or [0])
    lengths = last
    if others:
        lengths = Message("{others} or {last}", others=join_with_commas(others), last=last)
    if len(rows) == 1:
        return Message("1 row of {lengths}", lengths=lengths)
    return Message("{count} rows of {lengths}", count=len(rows), lengths=lengths)


def _check_words(words: Sequence[str]) -> None:
    for word in words:
        if word not in SPECIAL_TOKENS and not (
            len(word) <= MAX_NAME_LENGTH and re.fullmatch(WORD, word)
        ):
            raise HeadscopeError(
                "{word} is not one word of up to {longest_name} letters, or one sign.",
                word=brief(word),
                longest_name=MAX_NAME_LENGTH,
            )
    if duplicates := [word for index, word in enumerate(words) if word in words[:index]]:
        raise HeadscopeError("The head has the word “{word}” already.", word=duplicates[0])
    plain_words = set(words) - set(SPECIAL_TOKENS)
    counted_words = plain_words
    if START_LABEL in words:  # as in the toy, whose own words do not count towards the limit
        counted_words = plain_words - features_of({}).keys()
    if not plain_words or len(counted_words) > MAX_WORDS:
        raise HeadscopeError("A head by hand has from 1 to {max_words} words.", max_words=MAX_WORDS)


def _check_names(names: Sequence[str]) -> None:
    if not 1 <= len(names) <= MAX_DIMENSIONS:
        raise HeadscopeError(
            "A head by hand has from 1 to {max_dimensions} dimensions, not {count}.",
            max_dimensions=MAX_DIMENSIONS,
            count=len(names),
        )
    for index, name in enumerate(names):
        if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
            raise HeadscopeError(
                "A name has from 1 to {longest_name} visible characters.",
                longest_name=MAX_NAME_LENGTH,
            )
        if name in names[:index]:
            raise HeadscopeError("Another dimension is called “{name}” already.", name=name)


def _check_table(name: str, table: Matrix, rows: int, columns: int) -> None:
    if len(table) != rows or any(len(row) != columns for row in table):
        needed = describe_shape(zeros(rows, columns))
        raise HeadscopeError(
            "{name} has {shape}, and needs {needed}.",
            name=name,
            shape=describe_shape(table),
            needed=needed,
        )
    # Written with `not`, so that NaN is invalid too.
    if invalid := [number for row in table for number in row if not abs(number) <= MAX_MAGNITUDE]:
        raise HeadscopeError(
            "{name} takes finite numbers, up to a million either side of 0, not {stray:g}.",
            name=name,
            stray=invalid[0],
        )
