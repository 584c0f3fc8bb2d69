"""The forward pass of every family, in the words that the window uses.

In the shapes, `new` counts the tokens being computed and `all` adds the ones before them.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.config import Config, Rotary
from headscope.models.weights import Block, Linear, Mlp, Norm, Weights

QUERIES_AT_ONCE = 128  # bounds the memory for scores, and skips most of the future half

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
}


class Activations(NamedTuple):
    """What one block makes of a run of tokens. Tokens are always the last axis but one."""

    query: Tensor  # [batch, heads, new, key_width]
    key: Tensor  # [batch, kv_heads, new, key_width]
    value: Tensor  # [batch, kv_heads, new, value_width]
    context: Tensor  # [batch, heads, new, value_width]
    output: Tensor  # [batch, new, width]


class Edit:
    """A way into a block, for masks and sweeps. This one changes nothing."""

    def weights(self, weights: Tensor) -> Tensor:
        return weights  # [batch, heads, new, all]

    def context(self, context: Tensor) -> Tensor:
        return context  # [batch, heads, new, value_width]; an edit may widen a batch of one


NO_EDIT = Edit()


class Transformer:
    def __init__(self, config: Config, weights: Weights) -> None:
        self.config = config
        self.weights = weights
        self.device = weights.tokens.device
        self._unembed = Linear(weights.unembedding, pack=False)  # its rows are looked up too
        self._speeds = rotary_speeds(config.rotary).to(self.device) if config.rotary else None

    def embed(self, ids: Tensor, first: int = 0) -> Tensor:
        """What each token from `first` on is, plus where it is."""
        x = self.weights.tokens[ids[..., first:]]  # [batch, new, width]
        positions = self.weights.positions
        return x if positions is None else x + positions[first : ids.shape[-1]]

    def block(
        self, layer: int, x: Tensor, past: Sequence[Activations] = (), edit: Edit = NO_EDIT
    ) -> Activations:
        """One layer, on the tokens `x` of [batch, new, width] that follow those in `past`."""
        block = self.weights.blocks[layer]
        first = sum(page.key.shape[-2] for page in past)

        query, key, value = self.project(block, self.normalize(x, block.norm))
        query, key = self.rotate(query, first), self.rotate(key, first)
        keys = torch.cat([*(page.key for page in past), key], dim=-2)
        values = torch.cat([*(page.value for page in past), value], dim=-2)

        context = edit.context(attend(query, keys, values, edit))
        output = x + block.output(context.transpose(1, 2).flatten(2))  # [batch, new, width]
        if block.mlp:
            output = output + self.mlp(block.mlp, x if self.config.parallel else output)
        return Activations(query, key, value, context, output)

    def project(self, block: Block, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each token's query (what I look for), key (what I am) and value (what I pass on)."""
        config = self.config
        # On long, repetitive texts the scores magnify any rounding in this product.
        query, key, value = block.qkv(x, plain_from=64).split(config.qkv_widths, dim=-1)
        query = query.unflatten(-1, (config.heads, -1)).transpose(1, 2)  # [batch, heads, new, d]
        key = key.unflatten(-1, (config.kv_heads, -1)).transpose(1, 2)
        value = value.unflatten(-1, (config.kv_heads, -1)).transpose(1, 2)
        return self.normalize(query, block.query_norm), self.normalize(key, block.key_norm), value

    def rotate(self, x: Tensor, first: int, direction: int = 1) -> Tensor:
        """Turn pairs of dimensions by angles that grow with position, if the model is rotary."""
        if self._speeds is None:
            return x
        positions = torch.arange(first, first + x.shape[-2], device=x.device)
        angles = direction * positions[:, None] * self._speeds  # [new, pairs]
        cos, sin, pairs = angles.cos(), angles.sin(), len(self._speeds)
        a, b, rest = x[..., :pairs], x[..., pairs : 2 * pairs], x[..., 2 * pairs :]
        return torch.cat([a * cos - b * sin, b * cos + a * sin, rest], dim=-1)

    def mlp(self, mlp: Mlp, x: Tensor) -> Tensor:
        activation = ACTIVATIONS[self.config.activation]
        hidden = mlp.up(self.normalize(x, mlp.norm))  # [batch, new, mlp_width], twice that if gated
        if self.config.gated:
            gate, hidden = hidden.chunk(2, dim=-1)
            return mlp.down(activation(gate) * hidden)
        return mlp.down(activation(hidden))

    def normalize(self, x: Tensor, norm: Norm | None) -> Tensor:
        if norm is None:
            return x
        if self.config.norm == "rms":
            return functional.rms_norm(x, x.shape[-1:], norm.scale, self.config.epsilon)
        return functional.layer_norm(x, x.shape[-1:], norm.scale, norm.shift, self.config.epsilon)

    def final(self, x: Tensor) -> Tensor:
        """The residual stream as the output matrix reads it."""
        return self.normalize(x, self.weights.final_norm)

    def unembed(self, x: Tensor) -> Tensor:
        """A logit for every token of the vocabulary."""
        return self._unembed(x)  # [..., vocabulary]

    def outputs(self, layer: int) -> Tensor:
        """[heads, width, value_width] each head's share of a layer's output projection."""
        weight = self.weights.blocks[layer].output.weight
        return weight.view(len(weight), self.config.heads, -1).transpose(0, 1)

    @cached_property
    def mean_row(self) -> Tensor:
        """[width] the direction that gives the mean logit."""
        return self.weights.unembedding.mean(0)


def attend(queries: Tensor, keys: Tensor, values: Tensor, edit: Edit) -> Tensor:
    """Each query's context vector: the values so far, mixed by its weights."""
    contexts = []
    seen = keys.shape[-2] - queries.shape[-2]
    for query in queries.split(QUERIES_AT_ONCE, dim=-2):
        seen += query.shape[-2]
        weights = edit.weights(attention_weights(query, keys[..., :seen, :]))
        contexts.append(shared_product(weights, values[..., :seen, :]))
    return torch.cat(contexts, dim=-2)  # [batch, heads, new, value_width]


def attention_weights(query: Tensor, keys: Tensor) -> Tensor:
    """How each of the last tokens spreads its attention over itself and the tokens before it."""
    scores = shared_product(query, keys.mT)  # [batch, heads, new, all]
    return causal_softmax(scores.div_(math.sqrt(query.shape[-1])))


def causal_softmax(scores: Tensor) -> Tensor:
    """Rows that sum to 1, with exactly 0 for the future. Overwrites `scores`."""
    new, total = scores.shape[-2:]
    if new > 1:
        scores[..., total - new :] += scores.new_full((new, new), -math.inf).triu_(1)
    return scores.softmax(dim=-1)


def shared_product(own: Tensor, shared: Tensor) -> Tensor:
    """`own @ shared` for each head, where neighbouring heads may share one key or value."""
    batch, heads, new, width = own.shape
    kv_heads = shared.shape[1]
    product = own.reshape(batch, kv_heads, heads // kv_heads * new, width) @ shared
    return product.view(batch, heads, new, shared.shape[-1])


def rotary_speeds(rotary: Rotary) -> Tensor:
    """The angle that each pair of dimensions turns by from one position to the next."""
    speeds: Tensor = 1.0 / rotary.base ** (torch.arange(0, rotary.width, 2) / rotary.width)
    if rotary.ramp is None:
        return speeds / rotary.slowdown
    fast, slow = (2 * math.pi / wavelength for wavelength in rotary.ramp)
    kept = ((speeds - slow) / (fast - slow)).clamp(0, 1)
    return (1 - kept) * speeds / rotary.slowdown + kept * speeds
