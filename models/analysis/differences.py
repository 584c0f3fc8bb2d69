"""Attention in one text, less that in another, wherever their tokens are paired."""

from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.pairing import Pairing
from headscope.models.analysis.thumbnail_keys import Keys
from headscope.models.core.transformer import QUERIES_AT_ONCE
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work


def pairing_of(a: Trace, b: Trace) -> Pairing:
    return Pairing(a.tokens.ids, b.tokens.ids)


def grid_difference(a: Array, b: Array, pairing: Pairing) -> Array:
    """[T, T] on A's tokens, and 0 for the unpaired ones."""
    own, theirs = pairing.indices()
    if len(a) == len(b):
        return a - b
    difference = np.zeros_like(a)
    difference[np.ix_(own, own)] = a[np.ix_(own, own)] - b[np.ix_(theirs, theirs)]
    return difference


def pattern_differences(a: Trace, b: Trace, keys: Keys) -> Array:
    """[L, H, queries, columns] for a span of A's tokens, and 0 for the unpaired ones."""
    config, span, pairing = a.model.config, keys.span, pairing_of(a, b)
    (own, theirs), (own_keys, their_keys) = map(pairing.indices, (span, range(span.stop)))
    values = np.zeros((config.layers, config.heads, len(span), len(keys.columns)), np.float32)
    whole = np.zeros((config.heads, len(own), span.stop), np.float32)
    for layer in range(config.layers if own else 0):
        difference = _weights(a, layer, own, own_keys) - _weights(b, layer, theirs, their_keys)
        whole[..., own_keys] = as_array(difference)
        values[layer][:, np.array(own) - span.start] = keys.pooled(whole)
    return values


def differing_attention(a: Trace, b: Trace) -> Work[Array]:
    """[L, H] the share of attention that the two put elsewhere, over the paired queries."""
    config, (own, theirs) = a.model.config, pairing_of(a, b).indices()
    shares = np.zeros((config.layers, config.heads), np.float32)
    for layer in range(config.layers):
        for first in range(1, len(own), QUERIES_AT_ONCE):  # the first query has no choice
            some = slice(first, first + QUERIES_AT_ONCE)
            both = _weights(a, layer, own[some], own), _weights(b, layer, theirs[some], theirs)
            shares[layer] += as_array((1 - torch.minimum(*both).sum(-1)).sum(-1)) / (len(own) - 1)
            yield Progress("Comparing the patterns", layer / config.layers)
    return shares.clip(0)


def _weights(trace: Trace, layer: int, queries: list[int], keys: list[int]) -> Tensor:
    """[heads, queries, keys], for positions in rising order."""
    rows = []
    for _, run in groupby(enumerate(queries), lambda pair: pair[1] - pair[0]):
        neighbours = [query for _, query in run]
        weights = trace.weights(layer, neighbours[0], neighbours[-1] + 1)
        rows.append(torch.nn.functional.pad(weights, (0, len(trace.tokens) - weights.shape[-1])))
    return torch.cat(rows, dim=1)[..., keys]
