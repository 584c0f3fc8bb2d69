"""Linear layers that stay in half precision, which halves the bytes that a forward pass reads.

FBGEMM converts each number to float32 as it multiplies. It is private to torch, so it is tested
before use.
"""

import math
from functools import cache

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.heap import release_freed_memory
from headscope.models.core.memory import free_memory
from headscope.models.core.packed import FastLinear, fast_matmul, pack_float32
from headscope.models.core.parameters import Linear

HALF_DTYPES = (torch.float16, torch.bfloat16)
BLOCK = 512  # columns in one of FBGEMM's blocks
MIN_FREE_BYTES = 2_000_000_000  # bytes that must be free, to cache an unpacked copy of a matrix
SLAB = 4096  # rows in each shard of the unembedding


def keeps_16_bits(device: torch.device) -> bool:
    return device.type == "cpu" and _has_fbgemm()


def size_in_16_bits(config: Config) -> int:
    """Estimates a model's bytes in half precision. A tied embedding is held plain and packed."""
    # These rows take two more bytes a number, since they are in float32 or are held twice.
    extra_rows = config.n_layers * config.n_heads * config.d_value  # the output projections
    if not config.rotary:
        extra_rows += config.n_ctx
    if config.tied:
        extra_rows += config.vocab_size
    return config.float32_bytes // 2 + 2 * config.d_model * extra_rows


def pack_half(linear: Linear) -> Linear | None:
    """Returns the layer packed in half precision, or None if that is unsupported or too lossy."""
    if _can_stay_half(linear.stored) and (scale := _float16_scale(linear.matrix)):
        release_freed_memory()  # or the float32 scratch of each matrix adds up
        return _HalfLinear(linear, scale)
    return None


def pack_half_sharded(matrix: Tensor, *, tied: bool) -> Linear | None:
    """Returns the unembedding as shards in half precision, or None if that is unsupported."""
    return _ShardedLinear(matrix, tied) if _can_stay_half(matrix) else None


def _can_stay_half(matrix: Tensor) -> bool:
    return matrix.dtype in HALF_DTYPES and keeps_16_bits(matrix.device)


def _float16_scale(matrix: Tensor) -> float | None:
    """Returns a power of two that brings a matrix into float16's range, or None if none does.

    No row may lose more than float32 would round off its largest number.
    """
    if torch.equal(matrix.half().float(), matrix):
        return 1.0
    row_maxima = matrix.abs().amax(1)
    _, exponent = math.frexp(float(row_maxima.max()))
    scale = 2.0 ** (exponent - 15)
    row_errors = (matrix / scale).half().float().mul_(scale).sub_(matrix).abs_().amax(1)
    return scale if (row_errors <= row_maxima * 2**-24).all() else None


class _HalfLinear(FastLinear):
    """A linear layer whose matrix is divided by `scale` and packed in float16 for FBGEMM.

    FBGEMM pads the columns to whole blocks, so a short tail after the last block is not packed.
    """

    def __init__(self, linear: Linear, scale: float) -> None:
        self.bias = linear.bias
        self._dtype = linear.stored.dtype
        self._scale = scale
        n_columns = linear.stored.shape[1]
        n_blocks, remainder = divmod(n_columns, BLOCK)
        n_tail = remainder if n_blocks and remainder <= BLOCK // 2 else 0
        self._split_sizes = n_columns - n_tail, n_tail
        body, tail = linear.stored.split_with_sizes(self._split_sizes, 1)
        bias = None if linear.bias is None else linear.bias / scale
        self._packed = torch.ops.quantized.linear_prepack_fp16(body.float() / scale, bias)
        self._tail = tail.T.clone(memory_format=torch.contiguous_format)  # [n_tail, out]
        self._unpacked: Tensor | None = None

    @property
    def stored(self) -> Tensor:
        return self.matrix.to(self._dtype)

    @property
    def matrix(self) -> Tensor:
        body = torch.ops.quantized.linear_unpack_fp16(self._packed)[0].mul_(self._scale)
        return torch.cat([body, self._tail.T], dim=1)

    def input_gradient(self, grad_output: Tensor) -> Tensor:
        """FBGEMM is slow to unpack, so the first call caches a plain copy, if there is room."""
        if self._unpacked is not None:
            return fast_matmul(grad_output, self._unpacked.float())
        matrix = self.matrix
        if free_memory(matrix.device) > MIN_FREE_BYTES:
            self._unpacked = matrix.to(self._dtype)
        return fast_matmul(grad_output, matrix)

    def product(self, x: Tensor) -> Tensor:
        body, tail = x.reshape(-1, x.shape[-1]).split_with_sizes(self._split_sizes, 1)
        y: Tensor = torch.ops.quantized.linear_dynamic_fp16(body, self._packed)
        y.addmm_(tail, self._tail.float(), beta=self._scale)
        return y.view(*x.shape[:-1], y.shape[1])


class _ShardedLinear(FastLinear):
    """The unembedding in shards, so that looking up a row unpacks only one of them."""

    def __init__(self, matrix: Tensor, tied: bool) -> None:
        self.bias = None
        self._tied_matrix = matrix if tied else None  # the embedding holds it anyway
        shards = matrix.split(SLAB)
        self._shards = [pack_half(linear) or pack_float32(linear) for linear in map(Linear, shards)]
        self._mean = torch.stack([shard.float().sum(0) for shard in shards]).sum(0) / len(matrix)

    @property
    def stored(self) -> Tensor:
        if self._tied_matrix is not None:
            return self._tied_matrix
        return torch.cat([shard.stored for shard in self._shards])

    def rows(self, indices: Tensor) -> Tensor:
        if self._tied_matrix is not None:
            return super().rows(indices)
        rows = torch.empty(*indices.shape, len(self._mean))
        shard_indices = indices // SLAB
        for shard_index in shard_indices.unique().tolist():
            in_shard = shard_indices == shard_index
            rows[in_shard] = self._shards[shard_index].matrix[indices[in_shard] % SLAB]
        return rows

    def input_gradient(self, grad_output: Tensor) -> Tensor:
        grad_shards = grad_output.split(SLAB, dim=-1)
        if self._tied_matrix is not None:
            matrices = (shard.float() for shard in self._tied_matrix.split(SLAB))
            gradients = map(fast_matmul, grad_shards, matrices)
        else:
            gradients = map(_input_gradient, self._shards, grad_shards)
        return torch.stack(list(gradients)).sum(0)

    def mean_row(self) -> Tensor:
        return self._mean

    def product(self, x: Tensor) -> Tensor:
        return torch.cat([shard(x) for shard in self._shards], dim=-1)


def _input_gradient(linear: Linear, grad_output: Tensor) -> Tensor:
    if isinstance(linear, FastLinear):
        return linear.input_gradient(grad_output)
    return grad_output @ linear.matrix


@cache
def _has_fbgemm() -> bool:
    """Whether FBGEMM works here (x86 only), tested with an input that 16 bits would round."""
    try:
        matrix = torch.arange(6.0).view(2, 3)
        x = torch.eye(3) * (1 + 2**-16)
        linear = _HalfLinear(Linear(matrix.half()), scale=1.0)
        return torch.equal(linear(x), x @ matrix.T) and torch.equal(linear.matrix, matrix)
    except (AttributeError, RuntimeError):
        return False
