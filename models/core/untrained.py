"""The parameters that a model might have started from, as a control for what training did."""

from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Mlp, Norm, Parameters
from headscope.models.core.products import pack_block, pack_unembedding
from headscope.models.work import Progress, Work

Part = TypeVar("Part", Block, Mlp)

INIT_STD = 0.02  # of each random weight, as in GPT-2


def untrained_parameters(config: Config, trained: Parameters, seed: int) -> Work[Parameters]:
    """Returns parameters of the same shapes: random matrices, no biases, and plain norms."""
    generator = torch.Generator().manual_seed(seed)
    device = trained.token_embedding.device

    def randn(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).mul_(INIT_STD).to(device)

    def linear(old: Linear) -> Linear:
        matrix = randn(*old.stored.shape)
        return Linear(matrix, None if old.bias is None else torch.zeros_like(old.bias))

    def norm(old: Norm | None) -> Norm | None:
        if old is None:
            return None
        shift = None if old.shift is None else torch.zeros_like(old.shift)
        return Norm(torch.ones_like(old.scale), shift)

    def reinitialized(part: Part) -> Part:
        """Returns a block or an MLP with each of its own linear layers and norms made anew."""
        new: dict[str, Any] = {}
        for name, old in vars(part).items():
            if isinstance(old, Linear):
                new[name] = linear(old)
            elif isinstance(old, Norm):
                new[name] = norm(old)
        return replace(part, **new)

    blocks = []
    for layer, block in enumerate(trained.blocks):
        yield Progress(Message("Drawing random weights"), layer / len(trained.blocks))
        # The MLP comes first, since a seed's weights depend on the order of the draws.
        mlp = reinitialized(block.mlp) if block.mlp else None
        blocks.append(pack_block(replace(reinitialized(block), mlp=mlp)))
    tokens = randn(*trained.token_embedding.shape)
    positions = None
    if trained.position_embedding is not None:
        positions = randn(*trained.position_embedding.shape)
    output_matrix = tokens if config.tied else randn(*tokens.shape)
    unembedding = pack_unembedding(output_matrix, tied=config.tied)
    return Parameters(tokens, positions, tuple(blocks), norm(trained.final_norm), unembedding)
