"""Matrix products in float32 through oneDNN. It is private to torch, so it is tested before use.

On a CPU, a pass over a few tokens is bound by reading the matrices. oneDNN, given them packed in
its own order, comes close to that bound; `F.linear` takes twice as long. On many tokens the winner
depends on the processor, but `F.linear` would also need each matrix unpacked.
"""

import math
import os
from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import torch
from torch import Tensor

from headscope.models.core.parameters import Linear

# oneDNN and torch's wrapper of it each keep a plan for every length of text, up to 1,024, which
# comes to hundreds of megabytes. They read these limits when they are first used.
CACHED_PLANS = 32
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(CACHED_PLANS))
os.environ.setdefault("LRU_CACHE_CAPACITY", str(CACHED_PLANS))


def packed(plain: Linear, plain_from: float = math.inf) -> Linear:
    """Packs a layer. From `plain_from` rows on, it uses torch's own product all the same."""
    if plain.stored.is_cpu and _has_onednn():
        return _Packed(plain, plain_from)
    return Linear(plain.matrix, plain.bias)


def tall(matrix: Tensor) -> Linear:
    return _Tall(matrix) if matrix.is_cpu else Linear(matrix)


def multiply(x: Tensor, matrix: Tensor) -> Tensor:
    """Returns `x @ matrix` for a matrix that is not packed, with no gradient."""
    return _onednn(x.contiguous(), matrix.T) if _has_onednn() else x @ matrix


class FastLinear(Linear, ABC):
    """A linear layer with a fast product that torch cannot differentiate, plus its gradient."""

    @abstractmethod
    def product(self, x: Tensor) -> Tensor: ...

    def gradient(self, at_output: Tensor) -> Tensor:
        """Returns the gradient at the input. It unpacks the matrix, to keep no second copy."""
        return multiply(at_output, self.matrix)

    def __call__(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return self.product(x)
        y: Tensor = _Differentiable.apply(x, self)  # type: ignore[no-untyped-call]
        return y


class _Differentiable(torch.autograd.Function):
    """Lets torch pass a gradient back through a `FastLinear`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, linear: FastLinear) -> Tensor:
        ctx.linear = linear
        return linear.product(x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.linear.gradient(gradient), None


class _Packed(FastLinear):
    def __init__(self, plain: Linear, plain_from: float) -> None:
        packed = torch.ops.mkldnn._reorder_linear_weight(plain.matrix.contiguous(), 32)
        super().__init__(packed, plain.bias)
        self._plain_from = plain_from

    @property
    def stored(self) -> Tensor:
        return self._matrix.to_dense()

    def product(self, x: Tensor) -> Tensor:
        if x.shape[:-1].numel() >= self._plain_from:
            return Linear.__call__(self, x)
        return _onednn(x, self._matrix, self.bias)


class _Tall(FastLinear):
    """An output matrix, unpacked since its rows are looked up. It is fastest as the left factor."""

    def product(self, x: Tensor) -> Tensor:
        y = multiply(self.matrix, x.reshape(-1, x.shape[-1]).T)
        return y.T.reshape(*x.shape[:-1], -1).contiguous()


def _onednn(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    y: Tensor = torch.ops.mkldnn._linear_pointwise(x, matrix, bias, "none", [], "")
    return y


@cache
def _has_onednn() -> bool:
    try:
        matrix = torch.arange(6.0).view(2, 3)
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix, 32)
        results = (
            _onednn(torch.eye(3), packed).T,
            _onednn(torch.eye(2), matrix.T),
            packed.to_dense(),
        )
        return all(torch.equal(result, matrix) for result in results)
    except (AttributeError, RuntimeError):
        return False
