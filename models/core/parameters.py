"""A model's numbers, in the one layout that the transformer reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from typing import Any

from torch import Tensor
from torch.nn import functional


class Linear:
    """A linear layer, `x @ matrix.T + bias`. products.py has quicker routes to the same result."""

    def __init__(self, matrix: Tensor, bias: Tensor | None = None) -> None:
        self._matrix = matrix
        self.bias = bias

    @property
    def stored(self) -> Tensor:
        """The matrix in the precision that it is kept in, which may be 16 bits."""
        return self._matrix

    @property
    def matrix(self) -> Tensor:
        return self.stored.float()  # [out, in]

    def rows(self, numbers: Tensor) -> Tensor:
        return self.stored[numbers].float()  # [..., in]

    def mean_row(self) -> Tensor:
        return self.matrix.mean(0)

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.matrix, self.bias)


@dataclass(frozen=True)
class Norm:
    """The learnt scale and shift of a LayerNorm or an RMSNorm."""

    scale: Tensor
    shift: Tensor | None = None


@dataclass(frozen=True)
class Mlp:
    """The parameters of one layer's MLP."""

    norm: Norm | None
    up: Linear  # in a gated MLP, the gate's rows and then the rows that it gates
    down: Linear
    output_norm: Norm | None = None


@dataclass(frozen=True)
class Block:
    """The parameters of one layer: its attention, its MLP and their norms."""

    norm: Norm | None
    qkv: Linear  # every head's query rows, then the keys', then the values'
    output: Linear
    mlp: Mlp | None
    query_norm: Norm | None = None
    key_norm: Norm | None = None
    output_norm: Norm | None = None  # on what the heads write together


@dataclass(frozen=True)
class Parameters:
    """All of a model's parameters: the embeddings, the blocks and the output matrix."""

    token_embedding: Tensor  # [vocabulary, width], perhaps in 16 bits
    position_embedding: Tensor | None  # [context, width]
    blocks: tuple[Block, ...]
    final_norm: Norm | None
    unembedding: Linear  # its matrix is [vocabulary, width]


def tensors_in(part: object) -> Iterator[Tensor]:
    """Yields every tensor of some parameters, in a fixed order."""
    if isinstance(part, Tensor):
        yield part
    elif isinstance(part, Linear):
        yield from tensors_in((part.stored, part.bias))
    elif isinstance(part, tuple):
        for item in part:
            yield from tensors_in(item)
    elif is_dataclass(part):
        yield from tensors_in(tuple(getattr(part, field.name) for field in fields(part)))


def trainable(parameters: Parameters) -> Parameters:
    """Returns a copy with plain layers, whose tensors collect gradients. Tied ones stay tied."""
    copy: Parameters = _mapped(
        parameters, cache(lambda x: x.detach().float().clone().requires_grad_())
    )
    return copy


def snapshot(parameters: Parameters) -> Parameters:
    """Returns a copy of the parameters that later training does not change."""
    copy: Parameters = _mapped(parameters, cache(lambda x: x.detach().clone()))
    return copy


def _mapped(part: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(part, Tensor):
        return change(part)
    if isinstance(part, Linear):
        return Linear(*_mapped((part.stored, part.bias), change))
    if isinstance(part, tuple):
        return tuple(_mapped(item, change) for item in part)
    if part is None:
        return None
    return replace(part, **{f.name: _mapped(getattr(part, f.name), change) for f in fields(part)})
