"""A model's parameters, in the one layout that the transformer reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from typing import Any

from torch import Tensor
from torch.nn import functional


class Linear:
    """A linear layer, `x @ matrix.T + bias`. products.py has faster ones with the same result."""

    def __init__(self, matrix: Tensor, bias: Tensor | None = None) -> None:
        self._matrix = matrix
        self.bias = bias

    @property
    def stored(self) -> Tensor:
        """The matrix in the precision that it is stored in, which may be half precision."""
        return self._matrix

    @property
    def matrix(self) -> Tensor:
        return self.stored.float()  # [out, in]

    def rows(self, indices: Tensor) -> Tensor:
        return self.stored[indices].float()  # [..., in]

    def mean_row(self) -> Tensor:
        return self.matrix.mean(0)

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.matrix, self.bias)


@dataclass(frozen=True)
class Norm:
    """The learned scale and shift of a LayerNorm or an RMSNorm."""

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
    output_norm: Norm | None = None  # on the attention's output, before it joins the residual


@dataclass(frozen=True)
class Parameters:
    """All of a model's parameters: the embeddings, the blocks and the unembedding."""

    token_embedding: Tensor  # [vocab_size, d_model], perhaps in half precision
    position_embedding: Tensor | None  # [n_ctx, d_model]
    blocks: tuple[Block, ...]
    final_norm: Norm | None
    unembedding: Linear  # its matrix is [vocab_size, d_model]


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
    copy: Parameters = _map_tensors(
        parameters, cache(lambda x: x.detach().float().clone().requires_grad_())
    )
    return copy


def snapshot(parameters: Parameters) -> Parameters:
    """Returns a copy of the parameters that later training does not alter."""
    copy: Parameters = _map_tensors(parameters, cache(lambda x: x.detach().clone()))
    return copy


def _map_tensors(part: Any, transform: Callable[[Tensor], Tensor]) -> Any:
    """Rebuilds some parameters with `transform` applied to each tensor, and with plain layers."""
    if isinstance(part, Tensor):
        return transform(part)
    if isinstance(part, Linear):
        return Linear(*_map_tensors((part.stored, part.bias), transform))
    if isinstance(part, tuple):
        return tuple(_map_tensors(item, transform) for item in part)
    if part is None:
        return None
    values = {
        field.name: _map_tensors(getattr(part, field.name), transform) for field in fields(part)
    }
    return replace(part, **values)
