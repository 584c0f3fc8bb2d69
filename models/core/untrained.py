"""The parameters that a model might have started from, as a control for what training did."""

from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Mlp, Norm, Parameters
from headscope.models.core.products import quick_block, quick_unembedding
from headscope.models.work import Progress, Work

Part = TypeVar("Part", Block, Mlp)

SPREAD = 0.02  # of each random weight, as in GPT-2


def untrained_parameters(config: Config, like: Parameters, seed: int) -> Work[Parameters]:
    """Returns parameters of the same shapes: random matrices, no biases, and plain norms."""
    generator = torch.Generator().manual_seed(seed)

    def drawn(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).mul_(SPREAD).to(like.token_embedding.device)

    def linear(old: Linear) -> Linear:
        matrix = drawn(*old.stored.shape)
        return Linear(matrix, None if old.bias is None else torch.zeros_like(old.bias))

    def norm(old: Norm | None) -> Norm | None:
        shift = None if old is None or old.shift is None else torch.zeros_like(old.shift)
        return old and Norm(torch.ones_like(old.scale), shift)

    def redrawn(part: Part) -> Part:
        """Returns a block or an MLP with each of its own linear layers and norms made anew."""
        new: dict[str, Any] = {}
        for name, old in vars(part).items():
            if isinstance(old, Linear):
                new[name] = linear(old)
            elif isinstance(old, Norm):
                new[name] = norm(old)
        return replace(part, **new)

    blocks = []
    for n, old in enumerate(like.blocks):
        yield Progress(Message("Drawing random weights"), n / len(like.blocks))
        mlp = old.mlp and redrawn(old.mlp)  # first, since a seed's weights depend on the order
        blocks.append(quick_block(replace(redrawn(old), mlp=mlp)))
    tokens = drawn(*like.token_embedding.shape)
    positions = None if like.position_embedding is None else drawn(*like.position_embedding.shape)
    output = quick_unembedding(tokens if config.tied else drawn(*tokens.shape), tied=config.tied)
    return Parameters(tokens, positions, tuple(blocks), norm(like.final_norm), output)
