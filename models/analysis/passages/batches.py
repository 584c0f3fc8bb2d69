"""Texts of different lengths, padded on the right. A causal model's real tokens never see that."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from headscope.models.core.network import Network
from headscope.models.limits import BATCH_TOKENS
from headscope.models.tokenizers.base import Tokens


class Batch(NamedTuple):
    """Some texts, and their ids as [texts, longest]."""

    texts: list[Tokens]
    ids: Tensor


def batches_of(network: Network, texts: Sequence[Tokens]) -> Iterator[Batch]:
    """Yields the texts in batches of like length, the longest first."""
    left = sorted(texts, key=len, reverse=True)
    while left:
        size = network.batch_size(BATCH_TOKENS, len(left[0]))
        rows = [torch.tensor(tokens.ids) for tokens in left[:size]]
        yield Batch(left[:size], pad_sequence(rows, batch_first=True))
        left = left[size:]
