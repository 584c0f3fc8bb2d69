"""Makes a mask from a table of weights that was written for a text."""

from collections.abc import Sequence
from dataclasses import replace

from headscope.explorer.document.masks import MaskEntry
from headscope.explorer.tables.typed_numbers import NumberTable, check_labels, is_start_label
from headscope.language import Message, join_sentences
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Tokens


def table_entry(table: NumberTable, head: Head, tokens: Tokens, config: Config) -> MaskEntry:
    """Returns the mask for a table with a row for each token. The start token may have none."""
    if not config.causal:
        raise HeadscopeError("A table of weights can be used only while the future is hidden.")
    rows = table.rows
    labels = _expected_labels(table, tokens)
    check_labels(table, labels, labels)
    first_position = len(tokens) - len(rows)  # of the token that the first row is for
    n_text_tokens = len(tokens) - 1 if tokens.has_start else len(tokens)
    if len(rows) not in (len(tokens), n_text_tokens):
        if tokens.has_start:
            raise HeadscopeError(
                "The table has {rows:,} rows, and the text has {tokens:,} tokens, or "
                "{with_start:,} with the start token. Give it one row for each token.",
                rows=len(rows),
                tokens=n_text_tokens,
                with_start=n_text_tokens + 1,
            )
        raise HeadscopeError(
            "The table has {rows:,} rows, and the text has {tokens:,} tokens. Give it one row "
            "for each token.",
            rows=len(rows),
            tokens=n_text_tokens,
        )
    layer, _ = head
    for index, row in enumerate(rows):
        visible_keys = config.scoring(layer).visible_keys(first_position + index)
        hidden_columns = [
            column
            for column, weight in enumerate(row)
            if weight and first_position + column not in visible_keys
        ]
        if hidden_columns:
            column = hidden_columns[0]
            if column > index:
                message = Message(
                    "Row {row} gives {weight:g} to column {column}, a token that comes later."
                )
            else:
                message = Message(
                    "Row {row} gives {weight:g} to column {column}, a token that is too far back "
                    "for this layer."
                )
            problem = message.filled(row=index + 1, weight=row[column], column=column + 1)
            advice = Message("A row is a query, and needs 0 for every key that it cannot see.")
            raise HeadscopeError(join_sentences(problem, advice))
        has_sink = tokens.has_start and 0 in visible_keys
        if not (any(row) or has_sink):
            raise HeadscopeError(
                "Row {row} is all zeros, and has no start token to rest on. Give it a weight.",
                row=index + 1,
            )
    weights = tuple(_with_length(row, index + 1) for index, row in enumerate(rows))
    keys = tuple(map(tokens.anchor, range(first_position, len(tokens))))
    return replace(MaskEntry.of_head(head), keys=keys, table=weights)


def _with_length(row: Sequence[float], length: int) -> tuple[float, ...]:
    """Cuts a row to a length, or pads it with zeros."""
    weights = tuple(map(float, row[:length]))
    return weights + (0.0,) * (length - len(weights))


def _expected_labels(table: NumberTable, tokens: Tokens) -> Sequence[str]:
    """Returns the labels of the tokens that a table is for: with the start token, or without."""
    labels = table.row_labels or table.column_labels
    includes_start = bool(labels) and is_start_label(labels[0])
    if tokens.has_start and not includes_start:
        return tokens.labels[1:]
    return tokens.labels
