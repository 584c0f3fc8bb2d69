"""Quicker matrix products, for parameters that no longer change.

On a CPU, a pass over a few tokens is bound by reading the matrices. oneDNN, given them packed in
its own order, comes close to that bound; `F.linear` takes twice as long. A matrix that came in 16
bits stays so, which halves the reading again: FBGEMM widens each number as it multiplies.

Both are private to torch, so each is tried first.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.heap import release_freed_memory
from headscope.models.core.parameters import Block, Linear

NARROW = (torch.float16, torch.bfloat16)
PLAIN_FROM = 512  # rows; with this many, torch's own product is the faster
# It also rounds a little less. On long, repetitive texts the scores magnify rounding in q and k.
QKV_PLAIN_FROM = 64
BLOCK = 512  # columns, in FBGEMM
SLAB = 4096  # rows of an output matrix in 16 bits


def keeps_16_bits(device: torch.device) -> bool:
    return device.type == "cpu" and _has_fbgemm()


def size_in_16_bits(config: Config) -> int:
    """About how many bytes are held. A tied embedding is held both plain and packed."""
    wide = config.layers * config.heads * config.value_width  # the output projections
    wide += 0 if config.rotary else config.context
    return config.size // 2 + 2 * config.width * (wide + config.tied * config.vocabulary)


def quick_block(block: Block) -> Block:
    """The output projection is widened: every analysis reads it, and 16 bits are slow to unpack."""
    mlp = block.mlp and replace(block.mlp, up=_quick(block.mlp.up), down=_quick(block.mlp.down))
    output = _quick(Linear(block.output.matrix, block.output.bias))
    return replace(block, qkv=_quick(block.qkv, QKV_PLAIN_FROM), output=output, mlp=mlp)


def quick_unembedding(matrix: Tensor, *, tied: bool) -> Linear:
    if matrix.dtype in NARROW and keeps_16_bits(matrix.device):
        return _Slabs(matrix, tied)
    return _Tall(matrix.float()) if matrix.is_cpu else Linear(matrix.float())


def _quick(plain: Linear, plain_from: int = PLAIN_FROM) -> Linear:
    stored = plain.stored
    if stored.dtype in NARROW and keeps_16_bits(stored.device) and (unit := _unit(plain.matrix)):
        release_freed_memory()  # or the float32 scratch of each matrix adds up
        return _Narrow(plain, unit)
    if stored.is_cpu and _has_onednn():
        return _Packed(plain, plain_from)
    return Linear(plain.matrix, plain.bias)


class _Quick(Linear, ABC):
    """A product that torch cannot differentiate, with the gradient at its input added."""

    @abstractmethod
    def product(self, x: Tensor) -> Tensor: ...

    def __call__(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return self.product(x)
        product: Tensor = _Differentiable.apply(x, self)  # type: ignore[no-untyped-call]
        return product


class _Differentiable(torch.autograd.Function):
    """It unpacks the matrix on the way back, so that no second copy is kept."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, linear: _Quick) -> Tensor:
        ctx.linear = linear
        return linear.product(x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ ctx.linear.matrix, None


# In float32.


class _Packed(_Quick):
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
    """Its rows are looked up too, so it is not packed. It is read fastest as the left factor."""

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


# In 16 bits.


def _unit(matrix: Tensor) -> float | None:
    """A power of two that brings a matrix into float16's short range, if any does.

    No row may lose more than float32 would round off its largest number.
    """
    if torch.equal(matrix.half().float(), matrix):
        return 1.0
    sizes = matrix.abs().amax(1)
    unit = 2.0 ** (math.frexp(float(sizes.max()))[1] - 15)
    lost = (matrix / unit).half().float().mul_(unit).sub_(matrix).abs_().amax(1)
    return unit if (lost <= sizes * 2**-24).all() else None


class _Narrow(_Quick):
    """FBGEMM pads the columns to whole blocks, so a few beyond the last block are kept apart."""

    def __init__(self, plain: Linear, unit: float) -> None:
        self.bias, self._dtype, self._unit = plain.bias, plain.stored.dtype, unit
        blocks, beyond = divmod(width := plain.stored.shape[1], BLOCK)
        apart = beyond if blocks and beyond <= BLOCK // 2 else 0
        self._widths = width - apart, apart
        most, rest = plain.stored.split_with_sizes(self._widths, 1)
        bias = None if plain.bias is None else plain.bias / unit
        self._packed = torch.ops.quantized.linear_prepack_fp16(most.float() / unit, bias)
        self._rest = rest.T.clone(memory_format=torch.contiguous_format)  # [apart, out]

    @property
    def stored(self) -> Tensor:
        return self.matrix.to(self._dtype)

    @property
    def matrix(self) -> Tensor:
        most = torch.ops.quantized.linear_unpack_fp16(self._packed)[0].mul_(self._unit)
        return torch.cat([most, self._rest.T], dim=1)

    def product(self, x: Tensor) -> Tensor:
        most, rest = x.reshape(-1, x.shape[-1]).split_with_sizes(self._widths, 1)
        y: Tensor = torch.ops.quantized.linear_dynamic_fp16(most, self._packed)
        y.addmm_(rest, self._rest.float(), beta=self._unit)
        return y.view(*x.shape[:-1], y.shape[1])


class _Slabs(_Quick):
    """An output matrix in parts, so that looking up a row unpacks only one of them."""

    def __init__(self, matrix: Tensor, tied: bool) -> None:
        self.bias, self._table = None, matrix if tied else None  # the embedding keeps it anyway
        slabs = matrix.split(SLAB)
        self._slabs = [_quick(Linear(slab)) for slab in slabs]
        self._mean = torch.stack([slab.float().sum(0) for slab in slabs]).sum(0) / len(matrix)

    @property
    def stored(self) -> Tensor:
        return torch.cat([x.stored for x in self._slabs]) if self._table is None else self._table

    def rows(self, numbers: Tensor) -> Tensor:
        if self._table is not None:
            return super().rows(numbers)
        rows = torch.empty(*numbers.shape, len(self._mean))
        for slab in (numbers // SLAB).unique().tolist():
            its = numbers // SLAB == slab
            rows[its] = self._slabs[slab].matrix[numbers[its] % SLAB]
        return rows

    def mean_row(self) -> Tensor:
        return self._mean

    def product(self, x: Tensor) -> Tensor:
        return torch.cat([slab(x) for slab in self._slabs], dim=-1)


@cache
def _has_fbgemm() -> bool:
    """On x86 only. The test's input would not survive being rounded to 16 bits."""
    try:
        matrix, x = torch.arange(6.0).view(2, 3), torch.eye(3) * (1 + 2**-16)
        narrow = _Narrow(Linear(matrix.half()), unit=1.0)
        return torch.equal(narrow(x), x @ matrix.T) and torch.equal(narrow.matrix, matrix)
    except (AttributeError, RuntimeError):
        return False
