"""Faster matrix products, for parameters that no longer change."""

import math
from dataclasses import replace

from torch import Tensor

from headscope.models.core.half_precision import pack_half, pack_half_sharded
from headscope.models.core.packed import pack_float32, tall_linear
from headscope.models.core.parameters import Block, Linear

# Torch's own product rounds a little less, and on long, repetitive texts the scores magnify
# rounding in q and k. So the QKV projection uses it for a single text of this many tokens or more.
QKV_FALLBACK_ROWS = 64


def pack_block(block: Block) -> Block:
    """Returns the block with its matrices packed for faster products.

    The output projection goes to float32: every analysis reads it, and 16 bits are slow to unpack.
    """
    mlp = block.mlp
    if mlp:
        mlp = replace(mlp, up=_pack_linear(mlp.up), down=_pack_linear(mlp.down))
    output = _pack_linear(Linear(block.output.matrix, block.output.bias))
    return replace(block, qkv=_pack_linear(block.qkv, QKV_FALLBACK_ROWS), output=output, mlp=mlp)


def pack_unembedding(matrix: Tensor, *, tied: bool) -> Linear:
    return pack_half_sharded(matrix, tied=tied) or tall_linear(matrix.float())


def _pack_linear(linear: Linear, fallback_rows: float = math.inf) -> Linear:
    return pack_half(linear) or pack_float32(linear, fallback_rows)
