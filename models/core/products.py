"""Quicker matrix products, for parameters that no longer change."""

import math
from dataclasses import replace

from torch import Tensor

from headscope.models.core.half_precision import in_slabs, narrowed
from headscope.models.core.packed import packed, tall
from headscope.models.core.parameters import Block, Linear

# Torch's own product rounds a little less, and on long, repetitive texts the scores magnify
# rounding in q and k.
QKV_PLAIN_FROM = 64  # rows


def quick_block(block: Block) -> Block:
    """Returns the block with its matrices packed for faster products.

    The output projection goes to float32: every analysis reads it, and 16 bits are slow to unpack.
    """
    mlp = block.mlp and replace(block.mlp, up=_quick(block.mlp.up), down=_quick(block.mlp.down))
    output = _quick(Linear(block.output.matrix, block.output.bias))
    return replace(block, qkv=_quick(block.qkv, QKV_PLAIN_FROM), output=output, mlp=mlp)


def quick_unembedding(matrix: Tensor, *, tied: bool) -> Linear:
    return in_slabs(matrix, tied=tied) or tall(matrix.float())


def _quick(plain: Linear, plain_from: float = math.inf) -> Linear:
    return narrowed(plain) or packed(plain, plain_from)
