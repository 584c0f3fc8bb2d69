"""Quicker matrix products, for parameters that no longer change.

On a CPU, a pass over a few tokens is bound by reading the matrices. oneDNN, given them packed in
its own order, comes close to that bound; `F.linear` takes twice as long.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from headscope.models.core.parameters import Block, Linear

PLAIN_FROM = 512  # rows; with this many, torch's own product is the faster
# It also rounds a little less. On long, repetitive texts the scores magnify rounding in q and k.
QKV_PLAIN_FROM = 64


def quick_block(block: Block) -> Block:
    if not (block.qkv.matrix.is_cpu and _has_onednn()):
        return block
    mlp = block.mlp and replace(block.mlp, up=_Packed(block.mlp.up), down=_Packed(block.mlp.down))
    qkv = _Packed(block.qkv, QKV_PLAIN_FROM)
    return replace(block, qkv=qkv, output=_Packed(block.output), mlp=mlp)


def quick_unembedding(matrix: Tensor) -> Linear:
    """Its rows are looked up too, so it is not packed."""
    return _Tall(matrix) if matrix.is_cpu else Linear(matrix)


class _Packed(Linear):
    def __init__(self, plain: Linear, plain_from: int = PLAIN_FROM) -> None:
        packed = torch.ops.mkldnn._reorder_linear_weight(plain.matrix.contiguous(), 32)
        super().__init__(packed, plain.bias)
        self._plain_from = plain_from

    @property
    def matrix(self) -> Tensor:
        return self._matrix.to_dense()

    def __call__(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return self.product(x)
        product: Tensor = _Differentiable.apply(x, self)  # type: ignore[no-untyped-call]
        return product

    def product(self, x: Tensor) -> Tensor:
        if x.shape[:-1].numel() >= self._plain_from:
            return super().__call__(x)
        return _onednn(x, self._matrix, self.bias)


class _Differentiable(torch.autograd.Function):
    """oneDNN passes no gradient. This does, and keeps no second copy of the matrix for it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, linear: _Packed) -> Tensor:
        ctx.linear = linear
        return linear.product(x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ ctx.linear.matrix, None


class _Tall(Linear):
    """An unpacked matrix is read fastest as the left factor."""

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
    """Whether oneDNN's operators work here. They are private to torch, so they are tried first."""
    try:
        matrix = torch.arange(6.0).view(2, 3)
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix, 32)
        product = _onednn(torch.eye(3), packed)
        return torch.equal(product, matrix.T) and torch.equal(packed.to_dense(), matrix)
    except (AttributeError, RuntimeError):
        return False
