"""The forward pass of every family, from token ids to logits.

In the shapes, `new` counts the tokens being computed and `all` adds the ones before them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.config import Config
from headscope.models.core.heap import reuse_large_blocks
from headscope.models.core.hooks import EMPTY_KV_CACHE, NO_EDIT, Edit, KVCache
from headscope.models.core.parameters import Block, Mlp, Norm, Parameters
from headscope.models.core.pieces import Pieces, dot_products, mix, token_counts, without_last
from headscope.models.core.rotation import turns_of

QUERIES_AT_ONCE = 128  # bounds the memory for scores, and skips most of the future half
MLP_AT_ONCE = 256  # tokens; bounds the memory for the MLP's wide middle

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
}


class Activations(NamedTuple):
    """The tensors that one block computes for some tokens. Tokens are the second axis from last."""

    query: Tensor  # [batch, heads, new, key_width]
    key: Tensor  # [batch, kv_heads, new, key_width]
    value: Tensor  # [batch, kv_heads, new, value_width]
    context: Tensor  # [batch, heads, new, value_width]
    output: Tensor  # [batch, new, width]


class Transformer:
    """A causal transformer: a config, its parameters, and each step of the forward pass."""

    def __init__(self, config: Config, parameters: Parameters) -> None:
        self.config = config
        self.parameters = parameters
        self.device = parameters.token_embedding.device
        rotaries = filter(None, (config.rotary, config.local_rotary))
        self._turns = {rotary: turns_of(rotary, config, self.device) for rotary in rotaries}
        reuse_large_blocks()

    def forward(self, ids: Tensor) -> Tensor:
        """Runs the whole model, from ids [batch, tokens] to logits [batch, tokens, vocabulary]."""
        x = self.embed(ids)
        for activations in self.blocks(x):
            x = activations.output
        return self.logits(x)

    def embed(self, ids: Tensor, first: int = 0) -> Tensor:
        """Embeds the tokens from `first` on: each token's vector, plus its position's if any."""
        x = self.embed_tokens(ids[..., first:])  # [batch, new, width]
        positions = self.parameters.position_embedding
        return x if positions is None else x + positions[first : ids.shape[-1]]

    def blocks(
        self,
        x: Tensor,
        layers: range | None = None,
        edit: Edit = NO_EDIT,
        past: KVCache = EMPTY_KV_CACHE,
    ) -> Iterator[Activations]:
        """Runs the blocks in turn, each on the output of the last, and yields their activations."""
        for layer in range(self.config.n_layers) if layers is None else layers:
            activations = self.block(layer, x, edit, past)
            x = activations.output
            yield activations

    def block(
        self, layer: int, x: Tensor, edit: Edit = NO_EDIT, past: KVCache = EMPTY_KV_CACHE
    ) -> Activations:
        """Runs one block: attention, then the MLP, adds to the stream `x`, [batch, new, width]."""
        block = self.parameters.blocks[layer]
        query, key, value = self.project_qkv(block, self.normalize(x, block.norm))
        query = self.apply_rotary(layer, query, past.count)
        key = self.apply_rotary(layer, key, past.count)
        context = self.attend(layer, query, *past.join(layer, key, value), edit)

        written = self.project_out(layer, context)  # [batch, new, width]
        output = x + self.normalize(written, block.output_norm)
        if block.mlp:
            read = edit.mlp_input(layer, x if self.config.parallel else output, past.count)
            each = [self.mlp(block.mlp, some) for some in read.split(MLP_AT_ONCE, dim=-2)]
            output = output + edit.mlp_output(layer, torch.cat(each, dim=-2), past.count)
        return Activations(query, key, value, context, output)

    def embed_tokens(self, ids: Tensor) -> Tensor:
        vectors = functional.embedding(ids.to(self.device), self.parameters.token_embedding)
        return vectors.float() * self.config.embedding_scale

    def project_out(self, layer: int, context: Tensor) -> Tensor:
        """The heads' context vectors side by side, through the output projection."""
        return self.parameters.blocks[layer].output(context.transpose(-3, -2).flatten(-2))

    def project_qkv(self, block: Block, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each token's query (what I look for), key (what I am) and value (what I pass on)."""
        config = self.config
        query, key, value = block.qkv(x).split_with_sizes(config.qkv_sizes, dim=-1)
        query = query.unflatten(-1, (config.n_heads, -1)).transpose(1, 2)  # [batch, heads, new, d]
        key = key.unflatten(-1, (config.n_kv_heads, -1)).transpose(1, 2)
        value = value.unflatten(-1, (config.n_kv_heads, -1)).transpose(1, 2)
        return self.normalize(query, block.query_norm), self.normalize(key, block.key_norm), value

    def apply_rotary(self, layer: int, x: Tensor, first: int, direction: int = 1) -> Tensor:
        """Turn pairs of dimensions by angles that grow with position, if the model is rotary."""
        if (rotary := self.config.rotary_of(layer)) is None:
            return x
        (cos, sin, partner) = self._turns[rotary]
        places = slice(first, first + x.shape[-2])
        return torch.addcmul(
            x * cos[places], x.index_select(-1, partner), sin[places], value=direction
        )

    def attend(
        self, layer: int, queries: Tensor, keys: Pieces, values: Pieces, edit: Edit
    ) -> Tensor:
        """Each query's context vector: the values that it sees, mixed by its weights."""
        total = sum(token_counts(keys))
        contexts = []
        start = end = total - queries.shape[-2]
        for query in queries.split(QUERIES_AT_ONCE if self.config.causal else total, dim=-2):
            first = end
            end = end + query.shape[-2]
            weights = self.attention_weights(layer, query, without_last(keys, total - end), edit)
            seen = without_last(values, total - end)
            contexts.append(edit.mixed(layer, mix(weights, seen), first, weights, seen))
        return edit.context(layer, torch.cat(contexts, dim=-2), start)  # [batch, heads, new, d]

    def attention_weights(
        self, layer: int, query: Tensor, keys: Pieces, edit: Edit = NO_EDIT
    ) -> Tensor:
        """How the last tokens' queries spread their attention: [batch, heads, new, all]."""
        scoring = self.config.scoring(layer)
        scores = scoring.masked(scoring.scaled(dot_products(query, keys)))
        first = scores.shape[-1] - scores.shape[-2]
        return edit.weights(layer, edit.scores(layer, scores, first).softmax(dim=-1), first)

    def mlp(self, mlp: Mlp, x: Tensor) -> Tensor:
        activation = ACTIVATIONS[self.config.activation]
        hidden = mlp.up(self.normalize(x, mlp.norm))  # [batch, new, mlp_width], twice that if gated
        if self.config.gated:
            gate, hidden = hidden.chunk(2, dim=-1)
            return self.normalize(mlp.down(activation(gate) * hidden), mlp.output_norm)
        return self.normalize(mlp.down(activation(hidden)), mlp.output_norm)

    def normalize(self, x: Tensor, norm: Norm | None) -> Tensor:
        if norm is None:
            return x
        if self.config.norm == "rms":
            return functional.rms_norm(x, x.shape[-1:], norm.scale, self.config.epsilon)
        return functional.layer_norm(x, x.shape[-1:], norm.scale, norm.shift, self.config.epsilon)

    def logits(self, x: Tensor) -> Tensor:
        """Returns [..., vocab_size] from the residual stream: the final norm, then `unembed`."""
        return self.unembed(self.final_norm(x))

    def final_norm(self, x: Tensor) -> Tensor:
        return self.normalize(x, self.parameters.final_norm)

    def unembed(self, x: Tensor, rows: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """Returns the logits of every token, or of those whose `rows` of the unembedding are given.

        Every logit is made here, so a family that caps or scales its logits does so here alone.
        """
        return (rows or self.parameters.unembedding)(x)

    def output_matrices(self, layer: int) -> Tensor:
        """Returns [heads, width, value_width]: each head's part of a layer's output projection."""
        matrix = self.parameters.blocks[layer].output.matrix
        return matrix.view(len(matrix), self.config.n_heads, -1).transpose(0, 1)
