"""Keys or values in chunks along the token axis, which attention reads without copying them.

On a long text, joining them into one would take longer than the products themselves.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

import torch
from torch import Tensor

from headscope.models.core.scoring import grouped_matmul

Pieces: TypeAlias = Sequence[Tensor]  # in text order, each [batch, n_kv_heads, tokens, d]


def token_counts(chunks: Pieces) -> list[int]:
    return [chunk.shape[-2] for chunk in chunks]


def drop_last_tokens(chunks: Pieces, count: int) -> Pieces:
    """Leaves out the last `count` tokens, which must all be in the last chunk."""
    if not count:
        return chunks
    return [*chunks[:-1], chunks[-1][..., :-count, :]]


def dot_products(queries: Tensor, keys: Pieces) -> Tensor:
    """Returns [batch, n_heads, new, all]: every query times every key."""
    products = [grouped_matmul(queries, chunk.mT) for chunk in keys]
    return torch.cat(products, dim=-1) if len(products) > 1 else products[0]


def weighted_sum(weights: Tensor, values: Pieces, skipped: slice | None = None) -> Tensor:
    """Returns [batch, n_heads, new, d_value]: the values, weighted and summed for each query.

    `skipped` are tokens that no query gives any weight.
    """
    if skipped and skipped.stop > skipped.start:
        first = weights[..., : skipped.start], _tokens_between(values, 0, skipped.start)
        last = (
            weights[..., skipped.stop :],
            _tokens_between(values, skipped.stop, weights.shape[-1]),
        )
        return weighted_sum(*last) + weighted_sum(*first) if skipped.start else weighted_sum(*last)
    weight_chunks = weights.split_with_sizes(token_counts(values), -1)
    total, *rest = map(grouped_matmul, weight_chunks, values)
    return sum(rest, total)


def _tokens_between(chunks: Pieces, start: int, stop: int) -> Pieces:
    offsets = accumulate(token_counts(chunks), initial=0)
    return [
        chunk[..., max(start - offset, 0) : stop - offset, :]
        for chunk, offset in zip(chunks, offsets, strict=False)
        if offset < stop and offset + chunk.shape[-2] > start
    ]
