"""Matrix products in float32 through oneDNN. It is private to torch, so it is tested before use.

On a CPU, a pass over a few tokens is bound by reading the matrices. oneDNN, given them packed in
its own order, comes close to that bound; `F.linear` takes twice as long.
"""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import torch
from torch import Tensor

from headscope.models.core.parameters import Linear

PLAIN_FROM = 512  # rows; with this many, torch's own product is the faster


def packed(plain: Linear, plain_from: int = PLAIN_FROM) -> Linear:
    if plain.stored.is_cpu and _has_onednn():
        return _Packed(plain, plain_from)
    return Linear(plain.matrix, plain.bias)


def tall(matrix: Tensor) -> Linear:
    return _Tall(matrix) if matrix.is_cpu else Linear(matrix)


class FastLinear(Linear, ABC):
    """A linear layer with a fast product that torch cannot differentiate, plus its gradient."""

    @abstractmethod
    def product(self, x: Tensor) -> Tensor: ...

    def gradient(self, at_output: Tensor) -> Tensor:
        """Returns the gradient at the input. It unpacks the matrix, to keep no second copy."""
        return at_output @ self.matrix

    def __call__(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return self.product(x)
        product: Tensor = _Differentiable.apply(x, self)  # type: ignore[no-untyped-call]
        return product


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
    def __init__(self, plain: Linear, plain_from: int) -> None:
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


class _Tall(Linear):
    """An output matrix, unpacked since its rows are looked up. It is fastest as the left factor."""

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad or x.shape[:-1].numel() >= PLAIN_FROM:
            return super().__call__(x)
        rows = x.reshape(-1, x.shape[-1])
        y = _onednn(self.matrix, rows) if _has_onednn() else self.matrix @ rows.T
        return y.T.reshape(*x.shape[:-1], -1).contiguous()


def _onednn(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, matrix, bias, "none", [], "")
    return product


@cache
def _has_onednn() -> bool:
    try:
        matrix = torch.arange(6.0).view(2, 3)
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix, 32)
        product = _onednn(torch.eye(3), packed)
        return torch.equal(product, matrix.T) and torch.equal(packed.to_dense(), matrix)
    except (AttributeError, RuntimeError):
        return False
