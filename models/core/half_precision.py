"""Keeps matrices that were saved in 16 bits that way, which halves the bytes that a pass reads.

FBGEMM widens each number as it multiplies. It is private to torch, so it is tested before use.
"""

import math
from functools import cache

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.heap import release_freed_memory
from headscope.models.core.memory import free_memory
from headscope.models.core.packed import FastLinear, multiply, packed
from headscope.models.core.parameters import Linear

HALF_DTYPES = (torch.float16, torch.bfloat16)
BLOCK = 512  # columns in one of FBGEMM's blocks
SPARE = 2_000_000_000  # bytes that must be free, before a matrix is kept a second time
SLAB = 4096  # rows in each part of an output matrix


def keeps_16_bits(device: torch.device) -> bool:
    return device.type == "cpu" and _has_fbgemm()


def size_in_16_bits(config: Config) -> int:
    """Estimates a model's bytes in 16 bits. A tied embedding is held both plain and packed."""
    wide = config.n_layers * config.n_heads * config.d_value  # the output projections
    wide += 0 if config.rotary else config.n_ctx
    return config.float32_bytes // 2 + 2 * config.d_model * (wide + config.tied * config.vocab_size)


def narrowed(plain: Linear) -> Linear | None:
    """Returns the layer with its matrix kept in 16 bits, or None if unsupported or too lossy."""
    if _can_stay(plain.stored) and (unit := _unit(plain.matrix)):
        release_freed_memory()  # or the float32 scratch of each matrix adds up
        return _HalfProduct(plain, unit)
    return None


def in_slabs(matrix: Tensor, *, tied: bool) -> Linear | None:
    return _Slabs(matrix, tied) if _can_stay(matrix) else None


def _can_stay(matrix: Tensor) -> bool:
    return matrix.dtype in HALF_DTYPES and keeps_16_bits(matrix.device)


def _unit(matrix: Tensor) -> float | None:
    """Returns a power of two that brings a matrix into float16's range, or None if none does.

    No row may lose more than float32 would round off its largest number.
    """
    if torch.equal(matrix.half().float(), matrix):
        return 1.0
    sizes = matrix.abs().amax(1)
    unit = 2.0 ** (math.frexp(float(sizes.max()))[1] - 15)
    lost = (matrix / unit).half().float().mul_(unit).sub_(matrix).abs_().amax(1)
    return unit if (lost <= sizes * 2**-24).all() else None


class _HalfProduct(FastLinear):
    """A linear layer whose matrix is packed in 16 bits for FBGEMM.

    FBGEMM pads the columns to whole blocks, so a few beyond the last block are kept apart.
    """

    def __init__(self, plain: Linear, unit: float) -> None:
        self.bias = plain.bias
        self._dtype = plain.stored.dtype
        self._unit = unit
        blocks, beyond = divmod(width := plain.stored.shape[1], BLOCK)
        apart = beyond if blocks and beyond <= BLOCK // 2 else 0
        self._widths = width - apart, apart
        most, rest = plain.stored.split_with_sizes(self._widths, 1)
        bias = None if plain.bias is None else plain.bias / unit
        self._packed = torch.ops.quantized.linear_prepack_fp16(most.float() / unit, bias)
        self._rest = rest.T.clone(memory_format=torch.contiguous_format)  # [apart, out]
        self._unpacked: Tensor | None = None

    @property
    def stored(self) -> Tensor:
        return self.matrix.to(self._dtype)

    @property
    def matrix(self) -> Tensor:
        most = torch.ops.quantized.linear_unpack_fp16(self._packed)[0].mul_(self._unit)
        return torch.cat([most, self._rest.T], dim=1)

    def gradient(self, at_output: Tensor) -> Tensor:
        """FBGEMM is slow to unpack, so the first gradient keeps a plain copy, if there is room."""
        if self._unpacked is not None:
            return multiply(at_output, self._unpacked.float())
        matrix = self.matrix
        if free_memory(matrix.device) > SPARE:
            self._unpacked = matrix.to(self._dtype)
        return multiply(at_output, matrix)

    def product(self, x: Tensor) -> Tensor:
        most, rest = x.reshape(-1, x.shape[-1]).split_with_sizes(self._widths, 1)
        y: Tensor = torch.ops.quantized.linear_dynamic_fp16(most, self._packed)
        y.addmm_(rest, self._rest.float(), beta=self._unit)
        return y.view(*x.shape[:-1], y.shape[1])


class _Slabs(FastLinear):
    """An output matrix in parts, so that looking up a row unpacks only one of them."""

    def __init__(self, matrix: Tensor, tied: bool) -> None:
        self.bias = None
        self._table = matrix if tied else None  # the embedding keeps it anyway
        slabs = matrix.split(SLAB)
        self._slabs = [narrowed(plain) or packed(plain) for plain in map(Linear, slabs)]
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

    def gradient(self, at_output: Tensor) -> Tensor:
        parts = at_output.split(SLAB, dim=-1)
        if self._table is not None:
            each = map(multiply, parts, map(Tensor.float, self._table.split(SLAB)))
        else:
            each = map(_gradient, self._slabs, parts)
        return torch.stack([*each]).sum(0)

    def mean_row(self) -> Tensor:
        return self._mean

    def product(self, x: Tensor) -> Tensor:
        return torch.cat([slab(x) for slab in self._slabs], dim=-1)


def _gradient(linear: Linear, at_output: Tensor) -> Tensor:
    return (
        linear.gradient(at_output) if isinstance(linear, FastLinear) else at_output @ linear.matrix
    )


@cache
def _has_fbgemm() -> bool:
    """Whether FBGEMM works here (x86 only), tested with an input that 16 bits would round."""
    try:
        matrix = torch.arange(6.0).view(2, 3)
        x = torch.eye(3) * (1 + 2**-16)
        narrow = _HalfProduct(Linear(matrix.half()), unit=1.0)
        return torch.equal(narrow(x), x @ matrix.T) and torch.equal(narrow.matrix, matrix)
    except (AttributeError, RuntimeError):
        return False
