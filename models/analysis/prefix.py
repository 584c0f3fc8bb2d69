"""A KV cache for a batch of texts that all begin with the same tokens."""

from functools import partial

from torch import Tensor

from headscope.models.core.hooks import KVCache
from headscope.models.core.pieces import Pieces
from headscope.models.runs.trace import Trace


class SharedPrefix(KVCache):
    """A KV cache that gives a trace's first `count` tokens to every text of a batch."""

    def __init__(self, trace: Trace, count: int) -> None:
        self._layers = trace.layers
        self._n_shared = count
        self.count = count  # to which a subclass may add tokens of its own

    def shared(self, layer: int) -> tuple[Pieces, Pieces]:
        """Returns the keys and the values of those tokens."""
        if not self._n_shared:
            return [], []
        read = partial(self._layers[layer].read, stop=self._n_shared)
        return [read(lambda page: page.key)], [read(lambda page: page.value)]

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        keys, values = self.shared(layer)
        return [*keys, key], [*values, value]
