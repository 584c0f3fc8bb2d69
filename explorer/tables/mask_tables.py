"""Makes a mask from a table of weights that was written for a text."""

from collections.abc import Sequence
from dataclasses import replace

from headscope.explorer.document.masks import MaskEntry
from headscope.explorer.tables.typed_numbers import NumberTable, check_labels, is_start_label
from headscope.language import Message, sentences
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Tokens


def table_entry(table: NumberTable, head: Head, tokens: Tokens, config: Config) -> MaskEntry:
    """Returns the entry for a table with a row for each token, the start token's being optional."""
    if not config.causal:
        raise HeadscopeError("A table of weights can be used only while the future is hidden.")
    rows = table.rows
    labels = _labels_meant(table, tokens)
    check_labels(table, labels, labels)
    skipped = len(tokens) - len(rows)
    words = len(tokens) - tokens.has_start
    if skipped not in (0, tokens.has_start):
        if tokens.has_start:
            raise HeadscopeError(
                "The table has {rows:,} rows, and the text has {tokens:,} tokens, or "
                "{with_start:,} with the start token. Give it one row for each token.",
                rows=len(rows),
                tokens=words,
                with_start=words + 1,
            )
        raise HeadscopeError(
            "The table has {rows:,} rows, and the text has {tokens:,} tokens. Give it one row "
            "for each token.",
            rows=len(rows),
            tokens=words,
        )
    for n, row in enumerate(rows):
        seen = config.scoring(head[0]).seen(n + skipped)
        if strays := [key for key, x in enumerate(row) if x and key + skipped not in seen]:
            place = {"row": n + 1, "weight": row[strays[0]], "column": strays[0] + 1}
            fault = (
                Message("Row {row} gives {weight:g} to column {column}, a token that comes later.")
                if strays[0] > n
                else Message(
                    "Row {row} gives {weight:g} to column {column}, a token that is too far back "
                    "for this layer."
                )
            )
            advice = Message("A row is a query, and needs 0 for every key that it cannot see.")
            raise HeadscopeError(sentences(fault.filled(**place), advice))
        if not (any(row) or (tokens.has_start and 0 in seen)):
            raise HeadscopeError(
                "Row {row} is all zeros, and has no start token to rest on. Give it a weight.",
                row=n + 1,
            )
    weights = tuple((*map(float, row), *[0.0] * n, 0.0)[: n + 1] for n, row in enumerate(rows))
    keys = tuple(map(tokens.anchor, range(skipped, len(tokens))))
    return replace(MaskEntry.of_head(head), keys=keys, table=weights)


def _labels_meant(table: NumberTable, tokens: Tokens) -> Sequence[str]:
    """Returns the labels of the tokens that a table is for: with the start token, or without."""
    first = (table.row_labels or table.column_labels)[:1]
    if tokens.has_start and not any(map(is_start_label, first)):
        return tokens.labels[1:]
    return tokens.labels
