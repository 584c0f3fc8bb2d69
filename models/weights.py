"""A model's numbers, in the one layout that the transformer reads."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return product


@cache
def _has_onednn() -> bool:
    """Whether oneDNN's operators work here. They are private to torch, so they are tried first."""
    try:
        weight = torch.arange(6.0).view(2, 3)
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 32)
        product = _onednn(torch.eye(3), packed)
        return torch.equal(product, weight.T) and torch.equal(packed.to_dense(), weight)
    except (AttributeError, RuntimeError):
        return False


class Linear:
    """`x @ weight.T + bias`, by the fastest route.

    On a CPU, a pass over a few tokens is bound by reading the weights. oneDNN, given matrices
    packed in its own order, comes close to that bound; `F.linear` takes twice as long.
    With hundreds of tokens, `F.linear` is the faster.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None, *, pack: bool = True) -> None:
        self._fast = weight.is_cpu and _has_onednn()
        self._weight = weight.contiguous()  # [out, in]
        if self._fast and pack:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 32)
        self.bias = bias

    @property
    def weight(self) -> Tensor:
        return self._weight.to_dense()

    def __call__(self, x: Tensor, plain_from: int = 512) -> Tensor:
        """From `plain_from` rows on, torch's own product is used, which rounds a little less."""
        if x.shape[:-1].numel() >= plain_from:
            return functional.linear(x, self.weight, self.bias)
        if self._weight.is_mkldnn:
            return _onednn(x, self._weight, self.bias)
        # An unpacked matrix is read fastest as the left factor.
        rows = x.reshape(-1, x.shape[-1])
        y = _onednn(self._weight, rows) if self._fast else self._weight @ rows.T
        y = y.T.reshape(*x.shape[:-1], -1).contiguous()
        return y if self.bias is None else y + self.bias


@dataclass(frozen=True)
class Norm:
    scale: Tensor
    shift: Tensor | None = None


@dataclass(frozen=True)
class Mlp:
    norm: Norm | None
    up: Linear  # in a gated MLP, the gate's rows and then the rows that it gates
    down: Linear


@dataclass(frozen=True)
class Block:
    norm: Norm | None
    qkv: Linear  # every head's query rows, then the keys', then the values'
    output: Linear
    mlp: Mlp | None
    query_norm: Norm | None = None
    key_norm: Norm | None = None


@dataclass(frozen=True)
class Weights:
    tokens: Tensor  # [vocabulary, width]
    positions: Tensor | None  # [context, width]
    blocks: tuple[Block, ...]
    final_norm: Norm | None
    unembedding: Tensor  # [vocabulary, width]


def tensors_in(part: object) -> Iterator[Tensor]:
    """Every tensor of some weights, in a fixed order."""
    if isinstance(part, Tensor):
        yield part
    elif isinstance(part, Linear):
        yield from tensors_in((part.weight, part.bias))
    elif isinstance(part, tuple):
        for item in part:
            yield from tensors_in(item)
    elif is_dataclass(part):
        yield from tensors_in(tuple(getattr(part, field.name) for field in fields(part)))
