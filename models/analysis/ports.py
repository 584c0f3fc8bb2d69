"""The query, key and value inputs of one head, computed apart from its layer's other heads."""

from torch import Tensor

from headscope.models.core.parameters import Linear, Norm
from headscope.models.core.transformer import Transformer
from headscope.models.heads import Port

INPUTS = (Port.QUERY, Port.KEY, Port.VALUE)


class Ports:
    """Computes the query, key or value of a single head of one layer."""

    def __init__(self, transformer: Transformer, layer: int) -> None:
        self._transformer = transformer
        self._layer = layer
        config = transformer.config
        self.block = block = transformer.parameters.blocks[layer]
        self._matrices = block.qkv.matrix.split(config.qkv_sizes)
        self._biases = None if block.qkv.bias is None else block.qkv.bias.split(config.qkv_sizes)

    def projection(self, head: int, port: Port) -> Linear:
        config = self._transformer.config
        n = INPUTS.index(port)
        width = config.d_value if port is Port.VALUE else config.d_head
        own = head if port is Port.QUERY else head // config.heads_per_kv
        rows = slice(own * width, (own + 1) * width)
        return Linear(self._matrices[n][rows], self._biases[n][rows] if self._biases else None)

    def norm(self, port: Port) -> Norm | None:
        """Returns the norm that follows a port's projection, or None if the model has none."""
        return {Port.QUERY: self.block.query_norm, Port.KEY: self.block.key_norm}.get(port)

    def projected(self, head: int, port: Port, stream: Tensor) -> Tensor:
        return self.projection(head, port)(self._transformer.normalize(stream, self.block.norm))

    def vectors(self, head: int, port: Port, stream: Tensor, first: int) -> Tensor:
        """Returns [..., tokens, d] as they enter attention. `stream` starts at token `first`."""
        x = self._transformer.normalize(self.projected(head, port, stream), self.norm(port))
        return x if port is Port.VALUE else self._transformer.apply_rotary(self._layer, x, first)
