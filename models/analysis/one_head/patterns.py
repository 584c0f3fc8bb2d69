"""The attention of every head at once."""

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.differences import pairing_of, query_rows
from headscope.models.analysis.one_head.thumbnail_keys import ThumbnailKeys
from headscope.models.core.hooks import NO_EDIT
from headscope.models.core.sinks import top_key
from headscope.models.heads import Head
from headscope.models.rules.rule import Overlap, Rule, overlap_sums, rule_weights
from headscope.models.rules.terms import QueryKeyPairs
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.trace import Array, Trace, as_array

N_JUDGED_QUERIES = 64  # how many of a text's last queries a rule is judged on


class ThumbnailCache:
    """Computes and caches every head's thumbnail. A keystroke changes only their last rows."""

    def __init__(self) -> None:
        self._run_key: RunKey | None = None
        self._keys = ThumbnailKeys(range(0), ())
        self._n_layers_done = 0
        self._values = np.zeros((0, 0, 0, 0), np.float32)

    def of(self, trace: Trace, keys: ThumbnailKeys, n_layers_done: int) -> Array:
        """Returns [L, H, queries, columns]: a span's thumbnails, with 0 for layers not yet done."""
        config = trace.model.config
        span = keys.span
        values = np.zeros(
            (config.n_layers, config.n_heads, len(span), len(keys.columns)), np.float32
        )
        n_cached_rows = self._count_cached_rows(trace, keys)
        if n_cached_rows:
            cached = np.s_[:n_layers_done, :, :n_cached_rows, : len(keys.earlier) + n_cached_rows]
            values[cached] = self._values[cached]
        n_cached_layers = min(n_layers_done, self._n_layers_done)
        cached_layers = range(n_cached_layers)
        new_layers = range(n_cached_layers, n_layers_done)
        for layers, first_row in ((cached_layers, n_cached_rows), (new_layers, 0)):
            queries = span[first_row:]
            if layers and queries:
                weights = torch.stack([layer_weights(trace, layer, queries) for layer in layers])
                values[layers.start : layers.stop, :, first_row:] = keys.pooled(as_array(weights))
        self._run_key = trace.run_key
        self._keys = keys
        self._values = values
        self._n_layers_done = n_layers_done
        return values

    def _count_cached_rows(self, trace: Trace, keys: ThumbnailKeys) -> int:
        """Returns how many leading rows of the cached thumbnails still hold."""
        old_keys = self._keys
        if keys.span.start != old_keys.span.start or keys.earlier != old_keys.earlier:
            return 0
        n_reusable = reusable_tokens(self._run_key, trace.run_key)
        return max(0, min(n_reusable, old_keys.span.stop, keys.span.stop) - keys.span.start)


def layer_weights(trace: Trace, layer: int, queries: range) -> Tensor:
    """Returns [heads, queries, keys], from the weights that the pass left if they cover these."""
    newest = trace.layers[layer].newest
    if newest is not None and queries.stop == newest.shape[2] and len(queries) <= newest.shape[1]:
        return newest[:, -len(queries) :]
    return trace.layer_attention(layer, queries.start, queries.stop)


def top_words(trace: Trace, n_layers: int, query: int) -> dict[Head, int | None]:
    """Returns one query's top key in each head of the first layers, or None where it rests."""
    words: dict[Head, int | None] = {}
    for layer in range(n_layers):
        weights = as_array(trace.layer_attention(layer, query, query + 1)[:, 0])
        for head_index, is_sink in enumerate(trace.sinks(layer).cpu().numpy()):
            key = top_key(weights[head_index], is_sink)
            words[layer, head_index] = None if is_sink[key] else key
    return words


def link_weights(trace: Trace, query: int, key: int, n_layers_done: int) -> Array:
    """Returns [L, H]: the weight that one token gives another, with NaN for layers not yet done."""
    weights = np.full((trace.model.config.n_layers, trace.model.config.n_heads), np.nan, np.float32)
    for layer in range(n_layers_done):
        weights[layer] = as_array(trace.layer_attention(layer, query, query + 1)[:, 0, key])
    return weights


def rule_overlap(trace: Trace, head: Head, rule: Rule) -> Overlap | None:
    """Returns how well a rule matches q·k's weights on the last queries, or None if too few."""
    scoring = trace.model.config.scoring(head[0])
    n_queries = min(len(trace.tokens) - 1, N_JUDGED_QUERIES)
    if n_queries < 2:
        return None
    layer, head_index = head
    n_tokens = len(trace.tokens)
    real = trace.head_attention(layer, head_index, n_tokens - n_queries, NO_EDIT).cpu()[None]
    pairs = QueryKeyPairs(trace.model.lexicon.describe(trace.tokens.ids), n_queries)
    predicted = rule_weights([rule], pairs, scoring)
    return Overlap.from_sums(overlap_sums(real, predicted)[0], n_queries)


def pattern_differences(a: Trace, b: Trace, keys: ThumbnailKeys, n_layers_done: int) -> Array:
    """Returns [L, H, queries, columns]: A's thumbnails minus B's, with 0 for A's unpaired tokens.

    Only the first `n_layers_done` layers are filled in.
    """
    config = a.model.config
    span = keys.span
    pairing = pairing_of(a, b)
    a_queries, b_queries = pairing.indices(span)
    a_keys, b_keys = pairing.indices(range(span.stop))
    values = np.zeros((config.n_layers, config.n_heads, len(span), len(keys.columns)), np.float32)
    if not a_queries:
        return values
    difference = np.zeros((config.n_heads, len(a_queries), span.stop), np.float32)
    for layer in range(n_layers_done):
        a_weights = query_rows(a, layer, a_queries)
        b_weights = query_rows(b, layer, b_queries)
        difference[..., a_keys] = as_array(a_weights[..., a_keys] - b_weights[..., b_keys])
        values[layer][:, np.array(a_queries) - span.start] = keys.pooled(difference)
    return values
