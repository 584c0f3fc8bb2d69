"""How much of each head's attention goes elsewhere, under masks or in another text."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.differences import pairing_of, query_rows
from headscope.models.core.measures import total_variation
from headscope.models.core.transformer import QUERIES_AT_ONCE
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import shared_length
from headscope.models.work import Progress, Work


class _Side(NamedTuple):
    """All that one trace's weights in a layer depend on, and which of its tokens are paired."""

    run_key: RunKey
    paired: tuple[int, ...]

    def shared_with(self, old: "_Side", layer: int) -> int:
        """Returns how many of the first paired queries have the same weights as in `old`."""
        untouched = bisect_left(self.paired, reusable_tokens(old.run_key, self.run_key, layer))
        return min(untouched, shared_length(self.paired, old.paired))


class Changes:
    """Measures how far each head's attention differs between two runs.

    It keeps each query's share, since a keystroke changes only those from its token on.
    """

    def __init__(self) -> None:
        self._known: dict[int, tuple[list[_Side], Array]] = {}  # by layer; [heads, queries]

    def between(self, a: Trace, b: Trace, depth: int) -> Work[Array]:
        """Returns [L, H]: mean total variation over the paired queries, NaN from layer `depth`."""
        config = a.model.config
        paired = [tuple(each) for each in pairing_of(a, b).indices()]
        shares = np.full((config.n_layers, config.n_heads), np.nan, np.float32)
        idle = int(paired[0][:1] == paired[1][:1] == (0,))  # a text's first query has no choice
        sides = [_Side(a.run_key, paired[0]), _Side(b.run_key, paired[1])]
        for layer in range(depth):
            rows = np.zeros((config.n_heads, len(paired[0])), np.float32)
            first = idle
            if reusable_tokens(a.run_key, b.run_key, layer) == len(a.tokens) == len(b.tokens):
                first = rows.shape[1]
            elif layer in self._known:
                before, old = self._known[layer]
                kept = min(x.shared_with(y, layer) for x, y in zip(sides, before, strict=True))
                first = max(idle, kept)
                rows[:, :kept] = old[:, :kept]
            for start in range(first, rows.shape[1], QUERIES_AT_ONCE):
                some = slice(start, start + QUERIES_AT_ONCE)
                rows[:, some] = as_array(_moved(a, b, layer, paired, some))
                yield Progress(Message("Comparing the patterns"), layer / config.n_layers)
            self._known[layer] = sides, rows
            shares[layer] = rows.sum(1) / max(rows.shape[1] - idle, 1)
        return shares


def _moved(a: Trace, b: Trace, layer: int, paired: list[tuple[int, ...]], some: slice) -> Tensor:
    """Returns [heads, queries]: the total variation between two runs, for some paired queries."""
    own, theirs = paired
    if len(a.tokens) == len(b.tokens):  # so that a head that has not changed gives exactly 0
        rows = layer, own[some][0], own[some][-1] + 1
        return total_variation(a.layer_attention(*rows), b.layer_attention(*rows))
    wholes = query_rows(a, layer, list(own[some])), query_rows(b, layer, list(theirs[some]))
    both = [whole[..., list(keys)] for whole, keys in zip(wholes, paired, strict=True)]
    # All weight on the unpaired keys differs. A masked row may sum to 0, not to 1.
    unpaired = sum(x.sum(-1) - y.sum(-1) for x, y in zip(wholes, both, strict=True))
    return total_variation(*both) + unpaired / 2
