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
from headscope.models.tokenizers.base import common_prefix_length
from headscope.models.work import Progress, Work


class _Side(NamedTuple):
    """All that one trace's weights in a layer depend on, and which of its positions are paired."""

    run_key: RunKey
    paired: tuple[int, ...]
    is_sink: Tensor | None  # [heads, T], if resting is ignored

    def count_unchanged(self, old: "_Side", layer: int) -> int:
        """Returns how many of the first paired queries have the same weights as in `old`."""
        n_tokens = reusable_tokens(old.run_key, self.run_key, layer)
        if self.is_sink is not None and old.is_sink is not None:
            # A later token moves the median of the values' norms, and so may make a sink of one.
            differs = (self.is_sink[:, :n_tokens] != old.is_sink[:, :n_tokens]).any(0)
            n_tokens = int(differs.int().argmax()) if differs.any() else n_tokens
        n_reusable = bisect_left(self.paired, n_tokens)
        return min(n_reusable, common_prefix_length(self.paired, old.paired))


class _CachedLayer(NamedTuple):
    """One layer's last result, with the two runs that it was measured on."""

    a: _Side
    b: _Side
    variations: Array  # [heads, paired queries]


class AttentionChanges:
    """Measures how far each head's attention differs between two runs.

    It caches each query's total variation, since a keystroke changes only those from its token on.
    """

    def __init__(self, *, ignore_resting: bool) -> None:
        """With `ignore_resting`, a move from one attention sink to another is no change."""
        self._ignore_resting = ignore_resting
        self._cache: dict[int, _CachedLayer] = {}  # by layer

    def between(self, a: Trace, b: Trace, n_layers_done: int) -> Work[Array]:
        """Returns [L, H]: mean total variation over the paired queries; NaN in layers not done."""
        config = a.model.config
        a_paired, b_paired = pairing_of(a, b).indices()
        n_queries = len(a_paired)
        # A text's first query can only look at itself, so it is not counted.
        n_skipped = 1 if a_paired[:1] == b_paired[:1] == [0] else 0
        means = np.full((config.n_layers, config.n_heads), np.nan, np.float32)
        for layer in range(n_layers_done):
            a_side = self._side(a, a_paired, layer)
            b_side = self._side(b, b_paired, layer)
            variations = np.zeros((config.n_heads, n_queries), np.float32)
            first = n_skipped
            if reusable_tokens(a.run_key, b.run_key, layer) == len(a.tokens) == len(b.tokens):
                first = n_queries  # the runs are the same up to this layer
            elif cached := self._cache.get(layer):
                n_cached = min(
                    a_side.count_unchanged(cached.a, layer), b_side.count_unchanged(cached.b, layer)
                )
                first = max(n_skipped, n_cached)
                variations[:, :n_cached] = cached.variations[:, :n_cached]
            for start in range(first, n_queries, QUERIES_AT_ONCE):
                batch = slice(start, start + QUERIES_AT_ONCE)
                variations[:, batch] = as_array(_variations(a, b, layer, a_side, b_side, batch))
                yield Progress(Message("Comparing the patterns"), layer / config.n_layers)
            self._cache[layer] = _CachedLayer(a_side, b_side, variations)
            means[layer] = variations.sum(1) / max(n_queries - n_skipped, 1)
        return means

    def _side(self, trace: Trace, paired: list[int], layer: int) -> _Side:
        is_sink = trace.sinks(layer) if self._ignore_resting else None
        return _Side(trace.run_key, tuple(paired), is_sink)


def _variations(
    a: Trace, b: Trace, layer: int, a_side: _Side, b_side: _Side, batch: slice
) -> Tensor:
    """Returns [heads, queries]: the total variation between two runs, for some paired queries."""
    a_paired = list(a_side.paired)
    b_paired = list(b_side.paired)
    a_queries = a_paired[batch]
    is_aligned = len(a.tokens) == len(b.tokens)
    if is_aligned:  # so that a head that has not changed gives exactly 0
        a_rows = a.layer_attention(layer, a_queries[0], a_queries[-1] + 1)
        b_rows = b.layer_attention(layer, a_queries[0], a_queries[-1] + 1)
    else:
        a_rows = query_rows(a, layer, a_queries)
        b_rows = query_rows(b, layer, b_paired[batch])

    def between(a_rows: Tensor, b_rows: Tensor) -> Tensor:
        if is_aligned:
            return total_variation(a_rows, b_rows)
        a_on_paired = a_rows[..., a_paired]
        b_on_paired = b_rows[..., b_paired]
        # All weight on the unpaired keys differs. A masked row may sum to 0, not to 1.
        a_on_unpaired = a_rows.sum(-1) - a_on_paired.sum(-1)
        b_on_unpaired = b_rows.sum(-1) - b_on_paired.sum(-1)
        return total_variation(a_on_paired, b_on_paired) + (a_on_unpaired + b_on_unpaired) / 2

    variation = between(a_rows, b_rows)
    if a_side.is_sink is None or b_side.is_sink is None:
        return variation
    a_on_words = a_rows * ~a_side.is_sink[:, None, : a_rows.shape[-1]]
    b_on_words = b_rows * ~b_side.is_sink[:, None, : b_rows.shape[-1]]
    a_resting = a_rows.sum(-1) - a_on_words.sum(-1)
    b_resting = b_rows.sum(-1) - b_on_words.sum(-1)
    with_sinks_pooled = between(a_on_words, b_on_words) + (a_resting - b_resting).abs() / 2
    # A key that is a sink in only one run would otherwise count, though no weight has moved.
    return variation.minimum(with_sinks_pooled)
