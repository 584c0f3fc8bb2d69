"""Attention in one text minus that in another, wherever their tokens are paired."""

from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from headscope.models.analysis.pairing import Pairing
from headscope.models.runs.trace import Array, Trace


def pairing_of(a: Trace, b: Trace) -> Pairing:
    return Pairing(a.tokens.ids, b.tokens.ids)


def grid_difference(a: Array, b: Array, pairing: Pairing) -> Array:
    """Returns [T, T]: grid A minus grid B on A's tokens, with 0 for the unpaired tokens."""
    a_positions, b_positions = pairing.indices()
    if len(a) == len(b):
        return a - b
    a_cells = np.ix_(a_positions, a_positions)
    b_cells = np.ix_(b_positions, b_positions)
    difference = np.zeros_like(a)
    difference[a_cells] = a[a_cells] - b[b_cells]
    return difference


def query_rows(trace: Trace, layer: int, queries: list[int]) -> Tensor:
    """Returns [heads, queries, T]: a layer's weights for these queries, in ascending order."""
    rows = []
    # Consecutive queries have the same offset from their index, and are computed together.
    for _, group in groupby(enumerate(queries), lambda pair: pair[1] - pair[0]):
        consecutive = [query for _, query in group]
        weights = trace.layer_attention(layer, consecutive[0], consecutive[-1] + 1)
        rows.append(torch.nn.functional.pad(weights, (0, len(trace.tokens) - weights.shape[-1])))
    return torch.cat(rows, dim=1)
