"""Makes a mask from a table of weights that was written for a text."""

from collections.abc import Sequence
from dataclasses import replace

from headscope.explorer.document.masks import MaskEntry
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Tokens


def table_entry(
    rows: Sequence[Sequence[float]], head: Head, tokens: Tokens, config: Config
) -> MaskEntry:
    """Returns the entry for a table with a row for each token, the start token's being optional."""
    if not config.causal:
        raise HeadscopeError("A table of weights can be used only while the future is hidden.")
    skipped, words = len(tokens) - len(rows), len(tokens) - tokens.has_start
    if skipped not in (0, tokens.has_start):
        with_start = f", or {len(tokens):,} with the start token" * tokens.has_start
        raise HeadscopeError(
            f"The table has {len(rows):,} rows, and the text has {words:,} tokens{with_start}. "
            "Give it one row for each token."
        )
    for n, row in enumerate(rows):
        seen = config.scoring(head[0]).seen(n + skipped)
        if strays := [key for key, x in enumerate(row) if x and key + skipped not in seen]:
            why = "comes later" if strays[0] > n else "is too far back for this layer"
            raise HeadscopeError(
                f"Row {n + 1} gives {row[strays[0]]:g} to column {strays[0] + 1}, a token that "
                f"{why}. A row is a query, and needs 0 for every key that it cannot see."
            )
    table = tuple((*map(float, row), *[0.0] * n, 0.0)[: n + 1] for n, row in enumerate(rows))
    keys = tuple(map(tokens.anchor, range(skipped, len(tokens))))
    return replace(MaskEntry.of_head(head), keys=keys, table=table)
