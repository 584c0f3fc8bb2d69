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


def pack_float32(linear: Linear, fallback_rows: float = math.inf) -> Linear:
    """Packs a layer for oneDNN. One text of `fallback_rows` rows or more uses `F.linear`."""
    if linear.stored.is_cpu and _has_onednn():
        return _PackedLinear(linear, fallback_rows)
    return Linear(linear.matrix, linear.bias)


def tall_linear(matrix: Tensor) -> Linear:
    """Returns a fast layer for a matrix with many rows, which stays unpacked."""
    return _TallLinear(matrix) if matrix.is_cpu else Linear(matrix)


def fast_matmul(x: Tensor, matrix: Tensor) -> Tensor:
    """Returns `x @ matrix` for a matrix that is not packed, with no gradient."""
    return _onednn_linear(x.contiguous(), matrix.T) if _has_onednn() else x @ matrix


class FastLinear(Linear, ABC):
    """A linear layer with a fast product that torch cannot differentiate, plus its gradient."""

    @abstractmethod
    def product(self, x: Tensor) -> Tensor: ...

    def input_gradient(self, grad_output: Tensor) -> Tensor:
        """Returns the gradient at the input. It unpacks the matrix, to hold no second copy."""
        return fast_matmul(grad_output, self.matrix)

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
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        return ctx.linear.input_gradient(grad_output), None


class _PackedLinear(FastLinear):
    """A linear layer whose matrix is in oneDNN's own memory layout."""

    def __init__(self, linear: Linear, fallback_rows: float) -> None:
        reordered = torch.ops.mkldnn._reorder_linear_weight(linear.matrix.contiguous(), 32)
        super().__init__(reordered, linear.bias)
        self._fallback_rows = fallback_rows

    @property
    def stored(self) -> Tensor:
        return self._matrix.to_dense()

    def product(self, x: Tensor) -> Tensor:
        if x.ndim > 1 and x.shape[:-1].numel() == x.shape[-2] >= self._fallback_rows:
            return Linear.__call__(self, x)
        return _onednn_linear(x, self._matrix, self.bias)


class _TallLinear(FastLinear):
    """The unembedding, unpacked since its rows are looked up. It is fastest as the left factor."""

    def product(self, x: Tensor) -> Tensor:
        y = fast_matmul(self.matrix, x.reshape(-1, x.shape[-1]).T)
        return y.T.reshape(*x.shape[:-1], -1).contiguous()


def _onednn_linear(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    y: Tensor = torch.ops.mkldnn._linear_pointwise(x, matrix, bias, "none", [], "")
    return y


@cache
def _has_onednn() -> bool:
    try:
        matrix = torch.arange(6.0).view(2, 3)
        reordered = torch.ops.mkldnn._reorder_linear_weight(matrix, 32)
        results = (
            _onednn_linear(torch.eye(3), reordered).T,
            _onednn_linear(torch.eye(2), matrix.T),
            reordered.to_dense(),
        )
        return all(torch.equal(result, matrix) for result in results)
    except (AttributeError, RuntimeError):
        return False
