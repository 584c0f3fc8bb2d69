"""Attention in one text, less that in another, wherever their tokens are paired."""

from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.pairing import Pairing
from headscope.models.analysis.thumbnail_keys import Keys
from headscope.models.runs.trace import Array, Trace, as_array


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


def pattern_differences(a: Trace, b: Trace, keys: Keys, depth: int) -> Array:
    """[L, H, queries, columns] for a span of A's tokens, and 0 for the unpaired ones.

    Only the first `depth` layers are filled in.
    """
    config, span, pairing = a.model.config, keys.span, pairing_of(a, b)
    (own, theirs), (own_keys, their_keys) = map(pairing.indices, (span, range(span.stop)))
    values = np.zeros((config.layers, config.heads, len(span), len(keys.columns)), np.float32)
    whole = np.zeros((config.heads, len(own), span.stop), np.float32)
    for layer in range(depth if own else 0):
        difference = paired_weights(a, layer, own, own_keys) - paired_weights(
            b, layer, theirs, their_keys
        )
        whole[..., own_keys] = as_array(difference)
        values[layer][:, np.array(own) - span.start] = keys.pooled(whole)
    return values


def paired_weights(trace: Trace, layer: int, queries: list[int], keys: list[int]) -> Tensor:
    """[heads, queries, keys], for positions in rising order."""
    rows = []
    for _, run in groupby(enumerate(queries), lambda pair: pair[1] - pair[0]):
        neighbours = [query for _, query in run]
        weights = trace.weights(layer, neighbours[0], neighbours[-1] + 1)
        rows.append(torch.nn.functional.pad(weights, (0, len(trace.tokens) - weights.shape[-1])))
    return torch.cat(rows, dim=1)[..., keys]
