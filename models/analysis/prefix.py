"""A KV cache for a batch of texts that all begin with the same tokens."""

import torch
from torch import Tensor

from headscope.models.core.hooks import KVCache
from headscope.models.core.pieces import Pieces
from headscope.models.runs.trace import Trace


class SharedPrefix(KVCache):
    """A KV cache that gives a trace's first `count` tokens to every text of a batch."""

    def __init__(self, trace: Trace, count: int) -> None:
        self._layers = trace.layers
        self.count = count

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        def concatenate(past: Tensor, new: Tensor) -> Pieces:
            return [torch.cat([past.expand(len(new), -1, -1, -1), new], dim=-2)]

        read = self._layers[layer].read
        keys = concatenate(read(lambda page: page.key, 0, self.count), key)
        values = concatenate(read(lambda page: page.value, 0, self.count), value)
        return keys, values
