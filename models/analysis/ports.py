"""The query, key and value inputs of one head, computed apart from its layer's other heads."""

from torch import Tensor

from headscope.models.core.parameters import Linear, Norm
from headscope.models.core.transformer import Transformer
from headscope.models.heads import Port

QKV_PORTS = (Port.QUERY, Port.KEY, Port.VALUE)


class HeadProjections:
    """Computes the query, key or value of a single head of one layer."""

    def __init__(self, transformer: Transformer, layer: int) -> None:
        self._transformer = transformer
        self._layer = layer
        config = transformer.config
        self.block = transformer.parameters.blocks[layer]
        qkv = self.block.qkv
        self._matrices = qkv.matrix.split(config.qkv_sizes)
        self._biases = None if qkv.bias is None else qkv.bias.split(config.qkv_sizes)

    def projection(self, head: int, port: Port) -> Linear:
        config = self._transformer.config
        index = QKV_PORTS.index(port)
        width = config.d_value if port is Port.VALUE else config.d_head
        stored_head = head if port is Port.QUERY else head // config.heads_per_kv
        rows = slice(stored_head * width, (stored_head + 1) * width)
        bias = self._biases[index][rows] if self._biases else None
        return Linear(self._matrices[index][rows], bias)

    def norm(self, port: Port) -> Norm | None:
        """Returns the norm that follows a port's projection, or None if the model has none."""
        return {Port.QUERY: self.block.query_norm, Port.KEY: self.block.key_norm}.get(port)

    def project(self, head: int, port: Port, residual: Tensor) -> Tensor:
        """Applies the block's input norm, and then one head's projection."""
        return self.projection(head, port)(self._transformer.normalize(residual, self.block.norm))

    def vectors(self, head: int, port: Port, residual: Tensor, first: int) -> Tensor:
        """Returns [..., tokens, d] as they enter attention. `residual` starts at token `first`."""
        x = self._transformer.normalize(self.project(head, port, residual), self.norm(port))
        return x if port is Port.VALUE else self._transformer.apply_rotary(self._layer, x, first)
