"""The attention of every head at once."""

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.differences import pairing_of, query_rows
from headscope.models.analysis.one_head.thumbnail_keys import ThumbnailKeys
from headscope.models.heads import Head
from headscope.models.rules.rule import Overlap, Rule, agreement, rule_weights
from headscope.models.rules.terms import QueryKeyPairs
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.trace import Array, Trace, as_array

AWAKE = 0.1  # a head that gives no other token this much is resting
JUDGED = 64  # how many of a text's last queries a rule is judged on


class ThumbnailCache:
    """Computes every head's thumbnail, and keeps them: a keystroke changes only their last rows."""

    def __init__(self) -> None:
        self._run_key: RunKey | None = None
        self._keys = ThumbnailKeys(range(0), ())
        self._depth = 0
        self._values = np.zeros((0, 0, 0, 0), np.float32)

    def of(self, trace: Trace, keys: ThumbnailKeys, depth: int) -> Array:
        """Returns [L, H, queries, columns]: a span's thumbnails, with 0 from layer `depth` on."""
        config = trace.model.config
        span = keys.span
        before = self._keys
        values = np.zeros(
            (config.n_layers, config.n_heads, len(span), len(keys.columns)), np.float32
        )
        kept = 0
        same_columns = (span.start, keys.earlier) == (before.span.start, before.earlier)
        if same_columns:
            same = min(reusable_tokens(self._run_key, trace.run_key), before.span.stop, span.stop)
            kept = max(0, same - span.start)
        if kept:
            old = np.s_[:depth, :, :kept, : len(keys.earlier) + kept]
            values[old] = self._values[old]
        known = min(depth, self._depth)
        for layers, first in ((range(known), kept), (range(known, depth), 0)):
            if layers and (queries := span[first:]):
                rows = [_weights(trace, layer, queries) for layer in layers]
                values[layers.start : layers.stop, :, first:] = keys.pooled(
                    as_array(torch.stack(rows))
                )
        self._run_key = trace.run_key
        self._keys = keys
        self._values = values
        self._depth = depth
        return values


def _weights(trace: Trace, layer: int, queries: range) -> Tensor:
    newest = trace.layers[layer].newest
    if newest is not None and queries.stop == newest.shape[2] and len(queries) <= newest.shape[1]:
        return newest[:, -len(queries) :]
    return trace.layer_attention(layer, queries.start, queries.stop)


def favoured(weights: Tensor) -> Tensor:
    """Returns [...]: the key with the most weight. Key 0 counts only where a head is resting."""
    if weights.shape[-1] == 1:
        return weights.argmax(-1)
    most, key = weights[..., 1:].max(-1)
    return torch.where((most < AWAKE) & (weights[..., 0] > most), 0, key + 1)


def favoured_keys(trace: Trace, layers: int, query: int) -> dict[Head, int]:
    """Returns the key that each head of the first `layers` layers favours from one query."""
    keys = [
        favoured(trace.layer_attention(n, query, query + 1)[:, 0]).tolist() for n in range(layers)
    ]
    return {(layer, head): key for layer, row in enumerate(keys) for head, key in enumerate(row)}


def link_weights(trace: Trace, query: int, key: int, depth: int) -> Array:
    """Returns [L, H]: the weight that one token gives another, with NaN from layer `depth` on."""
    weights = np.full((trace.model.config.n_layers, trace.model.config.n_heads), np.nan, np.float32)
    for layer in range(depth):
        weights[layer] = as_array(trace.layer_attention(layer, query, query + 1)[:, 0, key])
    return weights


def rule_overlap(trace: Trace, head: Head, rule: Rule) -> Overlap | None:
    """Returns how well a rule matches q·k's weights on the last queries, or None if too few."""
    count = len(trace.tokens)
    scoring = trace.model.config.scoring(head[0])
    if (new := min(count - 1, JUDGED)) < 2:
        return None
    query, keys = (torch.from_numpy(x)[None, None] for x in (trace.query(head), trace.key(head)))
    real = scoring.weights(query[:, :, -new:], keys)[0]
    ruled = rule_weights(
        [rule], QueryKeyPairs(trace.model.lexicon.describe(trace.tokens.ids), new), scoring
    )
    return Overlap.of(agreement(real, ruled)[0], new)


def pattern_differences(a: Trace, b: Trace, keys: ThumbnailKeys, depth: int) -> Array:
    """Returns [L, H, queries, columns]: A's thumbnails minus B's, with 0 for A's unpaired tokens.

    Only the first `depth` layers are filled in.
    """
    config = a.model.config
    span = keys.span
    pairing = pairing_of(a, b)
    (own, theirs), (own_keys, their_keys) = map(pairing.indices, (span, range(span.stop)))
    values = np.zeros((config.n_layers, config.n_heads, len(span), len(keys.columns)), np.float32)
    whole = np.zeros((config.n_heads, len(own), span.stop), np.float32)
    for layer in range(depth if own else 0):
        in_a = query_rows(a, layer, own)
        in_b = query_rows(b, layer, theirs)
        whole[..., own_keys] = as_array(in_a[..., own_keys] - in_b[..., their_keys])
        values[layer][:, np.array(own) - span.start] = keys.pooled(whole)
    return values
