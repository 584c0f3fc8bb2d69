"""A KV cache for a batch of texts that all begin with the same tokens."""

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
        if not self.count:
            return [key], [value]
        read = self._layers[layer].read
        past_keys = read(lambda page: page.key, 0, self.count)
        past_values = read(lambda page: page.value, 0, self.count)
        return [past_keys, key], [past_values, value]
