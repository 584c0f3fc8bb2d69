"""Keys or values in several tensors, which attention reads where they lie.

On a long text, joining them into one would take longer than the products themselves.
"""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from headscope.models.core.scoring import shared_product

Pieces: TypeAlias = Sequence[Tensor]  # in the order of the text, each [batch, kv_heads, tokens, d]


def token_counts(pieces: Pieces) -> list[int]:
    return [piece.shape[-2] for piece in pieces]


def without_last(pieces: Pieces, count: int) -> Pieces:
    """Leaves out the last `count` tokens, which must all be in the last piece."""
    return [*pieces[:-1], pieces[-1][..., :-count, :]] if count else pieces


def dot_products(queries: Tensor, keys: Pieces) -> Tensor:
    """Returns [batch, heads, new, all]: every query times every key."""
    each = [shared_product(queries, piece.mT) for piece in keys]
    return torch.cat(each, dim=-1) if len(each) > 1 else each[0]


def mix(weights: Tensor, values: Pieces) -> Tensor:
    """Returns [batch, heads, new, value_width]: the values, weighted and summed for each query."""
    first, *later = map(shared_product, weights.split_with_sizes(token_counts(values), -1), values)
    return sum(later, first)
